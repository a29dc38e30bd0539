//! helm's own flags, for the commands that take `RELEASE CHART`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::ensure;
use live::Deadline;
use live::api::{Client, Overrides};
use live::deploy::Wait;
use live::helm::{self, Flags, Helm, Release, Reuse, Upgrade, Values};

use crate::cluster::ConnectionArgs;

/// Which helm, and how it reaches the cluster.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Helm")]
pub struct HelmProgramArgs {
    /// The helm program [default: $HELM_BIN, or helm on the path]
    #[arg(long, value_name = "FILE")]
    helm: Option<PathBuf>,
    /// Refuse any helm whose version does not match, such as "~3.19" or ">=4.1, <5"; a bare version means just that one
    #[arg(long, value_name = "REQ", value_parser = requirement)]
    helm_version: Option<semver::VersionReq>,
    #[arg(long, hide = true)]
    kube_apiserver: Option<String>,
    #[arg(long, hide = true)]
    kube_token: Option<String>,
    #[arg(long, hide = true)]
    kube_ca_file: Option<PathBuf>,
    #[arg(long, hide = true)]
    kube_tls_server_name: Option<String>,
    #[arg(long, hide = true)]
    kube_insecure_skip_tls_verify: bool,
    #[arg(long, hide = true)]
    kube_as_user: Option<String>,
    #[arg(long, hide = true)]
    kube_as_group: Vec<String>,
    #[arg(long, hide = true)]
    burst_limit: Option<String>,
    #[arg(long, hide = true)]
    qps: Option<String>,
    #[arg(long, hide = true)]
    registry_config: Option<String>,
    #[arg(long, hide = true)]
    repository_cache: Option<String>,
    #[arg(long, hide = true)]
    repository_config: Option<String>,
    #[arg(long, hide = true)]
    content_cache: Option<String>,
    /// Of helm's own output, which is not shown.
    #[arg(long = "color", hide = true, alias = "colour")]
    _color: Option<String>,
}

impl HelmProgramArgs {
    /// The cluster that helm would choose: by these flags, and then by its `HELM_KUBE*` variables.
    pub fn overrides(&self, connection: &ConnectionArgs) -> Overrides {
        let given = self.clone();
        helm::with_environment(Overrides {
            server: given.kube_apiserver,
            token: given.kube_token,
            ca_file: given.kube_ca_file,
            tls_server_name: given.kube_tls_server_name,
            insecure: given.kube_insecure_skip_tls_verify,
            as_user: given.kube_as_user,
            as_groups: given.kube_as_group,
            ..connection.overrides()
        })
    }

    pub fn find(&self, client: Option<&Client>, deadline: &Deadline) -> anyhow::Result<Helm> {
        let helm = Helm::find(self.helm.clone(), client.map(Client::target), deadline)?;
        if let Some(wanted) = &self.helm_version {
            ensure!(wanted.matches(&helm.version), "helm is {}, and --helm-version asks for {wanted}", helm.version);
        }
        let content_cache = self.content_cache.clone().filter(|_| helm.is_v4());
        Ok(helm.with_globals(valued(&[
            ("burst-limit", &self.burst_limit),
            ("qps", &self.qps),
            ("registry-config", &self.registry_config),
            ("repository-cache", &self.repository_cache),
            ("repository-config", &self.repository_config),
            ("content-cache", &content_cache),
        ])))
    }
}

/// The flags of `helm upgrade` that bear on what is applied, but for `-f`, which `plan` shares with its other form.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Helm")]
pub struct HelmArgs {
    /// Set values, as in helm; so do --set-string, --set-file, --set-json and --set-literal
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[arg(long, hide = true)]
    set_string: Vec<String>,
    #[arg(long, hide = true)]
    set_file: Vec<String>,
    #[arg(long, hide = true)]
    set_json: Vec<String>,
    #[arg(long, hide = true)]
    set_literal: Vec<String>,
    /// Start from the release's values; --reset-values and --reset-then-reuse-values work too
    #[arg(long)]
    reuse_values: bool,
    #[arg(long, hide = true)]
    reset_values: bool,
    #[arg(long, hide = true)]
    reset_then_reuse_values: bool,
    /// The chart's version. helm's other flags for fetching, rendering and applying work too
    #[arg(long = "version", value_name = "VERSION")]
    chart_version: Option<String>,
    #[arg(long, hide = true)]
    repo: Option<String>,
    #[arg(long, hide = true)]
    username: Option<String>,
    #[arg(long, hide = true)]
    password: Option<String>,
    #[arg(long, hide = true)]
    ca_file: Option<String>,
    #[arg(long, hide = true)]
    cert_file: Option<String>,
    #[arg(long, hide = true)]
    key_file: Option<String>,
    #[arg(long, hide = true)]
    keyring: Option<String>,
    #[arg(long, hide = true)]
    devel: bool,
    #[arg(long, hide = true)]
    verify: bool,
    #[arg(long, hide = true)]
    insecure_skip_tls_verify: bool,
    #[arg(long, hide = true)]
    pass_credentials: bool,
    #[arg(long, hide = true)]
    plain_http: bool,
    #[arg(long, hide = true)]
    post_renderer: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    post_renderer_args: Vec<String>,
    #[arg(long, hide = true)]
    enable_dns: bool,
    #[arg(long, hide = true)]
    skip_schema_validation: bool,
    #[arg(long, hide = true)]
    disable_openapi_validation: bool,
    #[arg(long, hide = true)]
    dependency_update: bool,
    #[arg(long, hide = true)]
    create_namespace: bool,
    #[arg(long, hide = true)]
    no_hooks: bool,
    #[arg(long, hide = true)]
    skip_crds: bool,
    #[arg(long, hide = true)]
    take_ownership: bool,
    #[arg(long, hide = true, alias = "force")]
    force_replace: bool,
    /// With server-side apply, take over the fields that other managers own
    #[arg(long, help_heading = "Change")]
    force_conflicts: bool,
    /// Apply on the server's side, as kubectl or Helm 4 does
    #[arg(
        long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true",
        value_parser = ["true", "false", "auto"], hide_possible_values = true, help_heading = "Change"
    )]
    server_side: Option<String>,
    #[command(flatten)]
    pub program: HelmProgramArgs,
}

impl HelmArgs {
    /// Finds helm, and resolves the chart and the values. Without a client, helm is kept from every cluster.
    pub fn upgrade(
        &self,
        client: Option<&Client>,
        release: Release,
        chart: &str,
        value_files: &[String],
        deadline: &Deadline,
    ) -> anyhow::Result<Upgrade> {
        let helm = self.program.find(client, deadline)?;
        Ok(Upgrade::new(helm, release, chart, self.flags(value_files), deadline)?)
    }

    pub fn flags(&self, value_files: &[String]) -> Flags {
        let given = self.clone();
        // helm's own order of precedence.
        let reuse = match (self.reset_values, self.reuse_values, self.reset_then_reuse_values) {
            (true, _, _) => Reuse::Reset,
            (_, true, _) => Reuse::Reuse,
            (_, _, true) => Reuse::ResetThenReuse,
            _ => Reuse::IfNoneGiven,
        };
        let Self { set, set_string, set_file, set_json, set_literal, .. } = given;
        Flags {
            values: Values { files: value_files.to_vec(), set, set_string, set_file, set_json, set_literal, reuse },
            source: self.source(),
            rendering: self.rendering(),
            dependency_update: self.dependency_update,
            create_namespace: self.create_namespace,
            no_hooks: self.no_hooks,
            skip_crds: self.skip_crds,
            take_ownership: self.take_ownership,
            force_replace: self.force_replace,
            force_conflicts: self.force_conflicts,
            server_side: self.server_side.as_ref().and_then(|method| method.parse().ok()),
        }
    }

    fn source(&self) -> Vec<String> {
        let values = valued(&[
            ("version", &self.chart_version),
            ("repo", &self.repo),
            ("username", &self.username),
            ("password", &self.password),
            ("ca-file", &self.ca_file),
            ("cert-file", &self.cert_file),
            ("key-file", &self.key_file),
            ("keyring", &self.keyring),
        ]);
        let switches = switched(&[
            ("devel", self.devel),
            ("verify", self.verify),
            ("insecure-skip-tls-verify", self.insecure_skip_tls_verify),
            ("pass-credentials", self.pass_credentials),
            ("plain-http", self.plain_http),
        ]);
        [values, switches].concat()
    }

    fn rendering(&self) -> Vec<String> {
        let arguments = self.post_renderer_args.iter().map(|argument| format!("--post-renderer-args={argument}"));
        let switches = switched(&[
            ("enable-dns", self.enable_dns),
            ("skip-schema-validation", self.skip_schema_validation),
            ("disable-openapi-validation", self.disable_openapi_validation),
        ]);
        [valued(&[("post-renderer", &self.post_renderer)]), arguments.collect(), switches].concat()
    }
}

/// Whether helm waits for the workloads.
#[derive(Debug, clap::Args)]
pub struct WaitArgs {
    /// As helm's: post hooks wait until workloads are complete and claims are bound
    #[arg(
        long, value_name = "STRATEGY", num_args = 0..=1, require_equals = true, default_missing_value = "true",
        value_parser = ["true", "false", "watcher", "legacy", "hookOnly"], hide_possible_values = true,
        help_heading = "Helm"
    )]
    wait: Option<String>,
    /// Rolling back is plimsoll's job, so all that is left of this flag is the wait that it implies.
    #[arg(long, hide = true, alias = "rollback-on-failure")]
    atomic: bool,
}

impl WaitArgs {
    pub fn strategy(&self) -> Option<Wait> {
        match self.wait.as_deref() {
            Some("true" | "watcher") => Some(Wait::Watcher),
            Some("legacy") => Some(Wait::Legacy),
            _ => self.atomic.then_some(Wait::Watcher),
        }
    }
}

pub fn valued(flags: &[(&str, &Option<String>)]) -> Vec<String> {
    flags.iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?))).collect()
}

pub fn switched(flags: &[(&str, bool)]) -> Vec<String> {
    flags.iter().filter(|(_, on)| *on).map(|(flag, _)| format!("--{flag}")).collect()
}

/// Cargo reads a bare `3.19.0` as "any 3 from there on", which is not what someone who pins helm means.
fn requirement(text: &str) -> Result<semver::VersionReq, semver::Error> {
    let bare = text.trim_start_matches('v');
    let is_bare = bare.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_bare { format!("={bare}").parse() } else { text.parse() }
}

/// helm and kubectl take a switch as `--atomic=true` or `--atomic=false` too, which suits a pipeline's variables.
pub fn with_plain_switches(cli: &clap::Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let arguments: Vec<OsString> = arguments.collect();
    let Some(command) = arguments.get(1).and_then(|name| cli.find_subcommand(name)) else { return arguments };
    let is_switch = |name: &str| {
        let mut switches = command.get_arguments().filter(|flag| !flag.get_action().takes_values());
        switches.any(|flag| flag.get_long() == Some(name) || flag.get_all_aliases().unwrap_or_default().contains(&name))
    };
    let plain = |argument: &OsString| match argument.to_str().and_then(|text| text.strip_prefix("--")?.split_once('='))
    {
        Some((name, "true")) if is_switch(name) => Some(format!("--{name}").into()),
        Some((name, "false")) if is_switch(name) => None,
        _ => Some(argument.clone()),
    };
    arguments.iter().filter_map(plain).collect()
}
