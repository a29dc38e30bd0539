//! The user's own helm, 3 or 4: finding it, rendering with it, and the records that it keeps.

mod chart;
mod examine;
mod flags;
mod folder;
mod records;
mod render;
mod upgrade;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use semver::Version;

pub use chart::archived_files;
pub use examine::{Against, Examined};
pub use flags::{Flags, Reuse, Values};
pub use folder::Folder;
pub use records::{Driver, Release};
pub use render::{Capabilities, Rendering};
pub use upgrade::Upgrade;

use crate::Deadline;
use crate::api::{ApiError, Overrides, Target};
use crate::process::{self, ProcessError};

/// The first with `--dry-run=server` and `--labels`.
const OLDEST: Version = Version::new(3, 13, 0);

#[derive(Debug, thiserror::Error)]
pub enum HelmError {
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error(transparent)]
    Api(#[from] ApiError),
    /// helm ran and said no, in these words.
    #[error("helm: {0}")]
    Failed(String),
    /// A helm, a flag, a file or a record that cannot be used.
    #[error("{0}")]
    Unusable(String),
}

#[derive(Clone)]
pub struct Helm {
    program: PathBuf,
    pub version: Version,
    /// `None` keeps helm away from every cluster.
    target: Option<Overrides>,
    /// Flags that every helm command takes, such as `--registry-config`.
    globals: Vec<String>,
}

impl Helm {
    /// Finds `program`, or else `$HELM_BIN`, or else `helm` on the path, and ties it to a cluster or to none.
    pub fn find(program: Option<PathBuf>, target: Option<&Target>, deadline: &Deadline) -> Result<Self, HelmError> {
        let program = program.or_else(|| variable("HELM_BIN").map(PathBuf::from)).unwrap_or_else(|| "helm".into());
        let target = target.map(|target| target.pinned().clone());
        let mut helm = Self { program, version: OLDEST, target, globals: Vec::new() };
        let said =
            helm.output(["version", "--template", "{{.Version}}"], b"", deadline).map_err(|error| match error {
                HelmError::Process(ProcessError::Start { .. }) => {
                    HelmError::Unusable(format!("{error}; install helm, or name it with --helm or HELM_BIN"))
                }
                error => error,
            })?;
        let unusable = |what: &str| HelmError::Unusable(format!("{} {what}", helm.program.display()));
        let version = parse_version(&said).ok_or_else(|| unusable("does not answer `version` as helm does"))?;
        if version < OLDEST {
            return Err(unusable(&format!("is helm {version}; plimsoll needs {OLDEST} or later")));
        }
        helm.version = version;
        Ok(helm)
    }

    #[must_use]
    pub fn with_globals(self, globals: Vec<String>) -> Self {
        Self { globals, ..self }
    }

    pub fn program(&self) -> &std::path::Path {
        &self.program
    }

    pub fn is_v4(&self) -> bool {
        self.version.major >= 4
    }

    /// A helm command that can reach the pinned cluster and no other. A token goes by the environment, which other
    /// users cannot read.
    pub(crate) fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(&self.program);
        let nowhere = Overrides { kubeconfig: Some("/dev/null".into()), ..Overrides::default() };
        let target = self.target.as_ref().unwrap_or(&nowhere);
        let groups = Some(target.as_groups.join(",")).filter(|groups| !groups.is_empty());
        let variables = [
            ("HELM_NAMESPACE", target.namespace.clone()),
            ("HELM_KUBECONTEXT", target.context.clone()),
            ("HELM_KUBEAPISERVER", target.server.clone()),
            ("HELM_KUBETOKEN", target.token.clone()),
            ("HELM_KUBECAFILE", target.ca_file.as_ref().map(|path| path.display().to_string())),
            ("HELM_KUBETLS_SERVER_NAME", target.tls_server_name.clone()),
            ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", target.insecure.then(|| "true".to_owned())),
            ("HELM_KUBEASUSER", target.as_user.clone()),
            ("HELM_KUBEASGROUPS", groups),
            // Debug output holds whole manifests, Secrets included.
            ("HELM_DEBUG", None),
        ];
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.envs(target.kubeconfig.iter().map(|path| ("KUBECONFIG", path))).args(&self.globals).args(args);
        command
    }

    /// What it prints, or its complaint.
    pub fn output(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
        deadline: &Deadline,
    ) -> Result<String, HelmError> {
        let mut command = self.command(args);
        // On a large release, helm otherwise spends much of a dry run collecting garbage.
        command.env("GOGC", std::env::var_os("GOGC").unwrap_or_else(|| "400".into()));
        let output = process::run(&mut command, input, deadline)?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(HelmError::Failed(complaint(&output))),
        }
    }
}

/// Why helm failed: its error, without the warnings before it.
pub(crate) fn complaint(output: &process::Output) -> String {
    let said = format!("\n{}", output.stderr);
    let error = said.split_once("\nError: ").map_or(said.as_str(), |(_, error)| error);
    match error.split("\n\nUse --debug flag").next().unwrap_or_default().trim() {
        "" => format!("it ended with {}", output.status),
        error => error.to_owned(),
    }
}

/// Fills in what the flags left open from helm's own variables, which is how a plugin is told its cluster.
pub fn with_environment(flags: Overrides) -> Overrides {
    let groups = || variable("HELM_KUBEASGROUPS").iter().flat_map(|all| all.split(',')).map(str::to_owned).collect();
    Overrides {
        kubeconfig: flags.kubeconfig,
        context: flags.context.or_else(|| variable("HELM_KUBECONTEXT")),
        namespace: flags.namespace.or_else(|| variable("HELM_NAMESPACE")),
        server: flags.server.or_else(|| variable("HELM_KUBEAPISERVER")),
        token: flags.token.or_else(|| variable("HELM_KUBETOKEN")),
        ca_file: flags.ca_file.or_else(|| variable("HELM_KUBECAFILE").map(PathBuf::from)),
        tls_server_name: flags.tls_server_name.or_else(|| variable("HELM_KUBETLS_SERVER_NAME")),
        insecure: flags.insecure
            || variable("HELM_KUBEINSECURE_SKIP_TLS_VERIFY")
                .is_some_and(|set| ["1", "t", "true"].contains(&set.to_lowercase().as_str())),
        as_user: flags.as_user.or_else(|| variable("HELM_KUBEASUSER")),
        as_groups: if flags.as_groups.is_empty() { groups() } else { flags.as_groups },
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads `v3.19.0`, `v4.2` or `v3.17.1+4.el9`.
fn parse_version(said: &str) -> Option<Version> {
    let mut numbers = said.trim().trim_start_matches('v').split(['.', '+', '-']).map(|part| part.parse().ok());
    Some(Version::new(numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_versions_that_distributions_print() {
        assert_eq!(parse_version("v3.17.1+4.el9"), Some(Version::new(3, 17, 1)));
        assert_eq!(parse_version("v4.2\n"), Some(Version::new(4, 2, 0)));
        assert_eq!(parse_version("usage: helm"), None);
    }
}
