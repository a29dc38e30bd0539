//! What an upgrade would apply.
//!
//! `upgrade --dry-run=server` gives exactly that, but needs a cluster, a release that is not pending, and every kind to
//! be served already. Otherwise `template` stands in, and the rendering says where that may differ.

use objects::change::NotChecked;
use objects::release::LargeRecord;
use objects::release::record::{History, Hook, Record, Status};
use objects::{Snapshot, manifest};
use semver::Version;
use serde_json::Value;

use super::{HelmError, Reuse, Upgrade};
use crate::Deadline;
use crate::api::{ApiError, Client};

#[derive(Debug, Clone)]
pub struct Rendering {
    /// What helm would store: the manifest, the hooks, the revision and the apply method.
    pub record: Record,
    pub is_install: bool,
    pub large_record: Option<LargeRecord>,
    pub not_checked: Vec<NotChecked>,
    pub(super) is_by_template: bool,
    /// Why `lookup` found nothing, if it did not see the cluster.
    pub(super) blind_because: Option<&'static str>,
}

/// What a template sees as `.Capabilities` when helm asks no cluster.
#[derive(Debug, Clone, Default)]
pub struct Capabilities {
    pub kubernetes: Option<String>,
    pub api_versions: Vec<String>,
}

impl Capabilities {
    /// Adds to helm's built-in versions those that the snapshot's CRDs and API services offer.
    pub fn of_snapshot(snapshot: &Snapshot) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut api_versions = std::collections::BTreeSet::new();
        for definition in snapshot.all("CustomResourceDefinition.apiextensions.k8s.io") {
            let spec = &definition.value()["spec"];
            for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true)
            {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                api_versions.extend([format!("{api_version}/{}", text(&spec["names"]["kind"])), api_version]);
            }
        }
        let services = snapshot.all("APIService.apiregistration.k8s.io").iter();
        let served = services.filter_map(|service| service.metadata.name.as_str().split_once('.'));
        api_versions
            .extend(served.filter(|(_, group)| !group.is_empty()).map(|(version, group)| format!("{group}/{version}")));
        let (minor, patch) = snapshot.header.version();
        Self { kubernetes: Some(format!("v1.{minor}.{patch}")), api_versions: api_versions.into_iter().collect() }
    }

    pub fn of_cluster(client: &Client) -> Result<Self, ApiError> {
        Ok(Self { kubernetes: Some(client.version()?), api_versions: client.api_versions()? })
    }

    /// As another version of Kubernetes would have them.
    #[must_use]
    pub fn at(mut self, (minor, patch): (u32, u32)) -> Self {
        self.api_versions.retain(|offered| {
            let with_kind = offered.rsplit_once('/').filter(|(_, last)| last.starts_with(char::is_uppercase));
            let (api_version, kind) = with_kind.unwrap_or((offered, ""));
            objects::apply::removal(&serde_json::json!({"apiVersion": api_version, "kind": kind}), minor).is_none()
        });
        Self { kubernetes: Some(format!("v1.{minor}.{patch}")), ..self }
    }

    pub fn args(&self) -> Vec<String> {
        let versions = self.api_versions.iter().map(|version| format!("--api-versions={version}"));
        self.kubernetes.iter().map(|version| format!("--kube-version={version}")).chain(versions).collect()
    }
}

impl Upgrade {
    /// Renders against the live cluster. Objects that another release owns are rendered, not refused.
    pub fn render(&self, client: &Client, history: &History, deadline: &Deadline) -> Result<Rendering, HelmError> {
        self.render_live(client, history, false, deadline)
    }

    /// `helm template` is the only way while the release is pending.
    pub(super) fn render_live(
        &self,
        client: &Client,
        history: &History,
        prefers_template: bool,
        deadline: &Deadline,
    ) -> Result<Rendering, HelmError> {
        let adopting = (self.helm.version >= Version::new(3, 17, 0)).then(|| "--take-ownership".to_owned());
        let mut on_server: Vec<String> = ["--dry-run=server".to_owned()].into_iter().chain(adopting).collect();
        let rendered = if prefers_template || history.pending().is_some() {
            on_server.extend((!self.helm.is_v4()).then(|| "--validate".to_owned()));
            self.template(on_server, history, deadline)
        } else {
            on_server.push("--output=json".to_owned());
            self.dry_run(&on_server, history, deadline)
        };
        match rendered {
            Err(HelmError::Failed(said)) if said.contains("no matches for kind") => {
                let rendering = self.template(Capabilities::of_cluster(client)?.args(), history, deadline)?;
                Ok(Rendering {
                    blind_because: Some("the chart has kinds that the cluster does not serve yet"),
                    ..rendering
                })
            }
            rendered => rendered,
        }
    }

    pub(super) fn render_offline(
        &self,
        capabilities: &Capabilities,
        history: Option<&History>,
        deadline: &Deadline,
    ) -> Result<Rendering, HelmError> {
        let unknown = History::new(vec![Record { revision: 1, status: Status::Deployed, ..Record::default() }]);
        let rendering = self.template(capabilities.args(), history.unwrap_or(&unknown), deadline)?;
        Ok(Rendering { blind_because: Some("rendered without a cluster, so lookup finds nothing"), ..rendering })
    }

    fn dry_run(&self, flags: &[String], history: &History, deadline: &Deadline) -> Result<Rendering, HelmError> {
        let printed = self.output(self.upgrade_args(flags)?, deadline)?;
        let payload = printed.lines().rev().find_map(|line| serde_json::from_str(line).ok().filter(Value::is_object));
        let large_record = payload.as_ref().and_then(LargeRecord::of_payload);
        let record = Record::from_payload(payload.unwrap_or_default());
        let record = record.map_err(|cause| HelmError::Unusable(format!("cannot read helm's dry run: {cause}")))?;
        Ok(Rendering { large_record, ..self.rendering(record, history) })
    }

    /// For `helm template`, which knows no release.
    pub(super) fn with_reused_values(&self, base: Option<&Record>) -> Result<Self, HelmError> {
        let mut upgrade = self.clone();
        if let Some(base) = base.filter(|_| self.flags.values.reuses()) {
            let defaults = (self.flags.values.reuse == Reuse::Reuse).then_some(&base.chart_values);
            for layer in [&base.values].into_iter().chain(defaults).filter(|layer| layer.is_object()) {
                upgrade.start_from(layer)?;
            }
        }
        Ok(upgrade)
    }

    fn template(&self, flags: Vec<String>, history: &History, deadline: &Deadline) -> Result<Rendering, HelmError> {
        let values = &self.flags.values;
        let reused = history.base().filter(|_| values.reuses());
        let upgrade = self.with_reused_values(reused)?;
        let mut args = [vec!["template".to_owned()], flags].concat();
        args.extend((!history.is_absent()).then(|| "--is-upgrade".to_owned()));
        let mut record = Record::default();
        for document in documents(&upgrade.output(upgrade.with_inputs(args), deadline)?) {
            match hook(&document) {
                Some(hook) => record.hooks.push(hook),
                None => record.manifest += &format!("---\n{document}"),
            }
        }
        let mut rendering = Rendering { is_by_template: true, ..self.rendering(record, history) };
        match reused {
            Some(base) if base.values.is_null() && (base.has_values || base.name.is_empty()) => rendering.skips(
                "values that the upgrade would reuse",
                "a snapshot does not hold them; pass them with -f or --set, or else pass --reset-values",
            ),
            Some(_) if values.reuse == Reuse::Reuse => rendering.skips(
                "defaults that are new in this chart",
                "they were used in this rendering, but --reuse-values will leave them out",
            ),
            _ => {}
        }
        Ok(rendering)
    }

    fn rendering(&self, mut record: Record, history: &History) -> Rendering {
        let is_install = history.is_absent();
        let inherited = is_install || history.latest().is_some_and(|latest| latest.server_side);
        record.server_side = self.helm.is_v4() && self.flags.chosen_method().unwrap_or(inherited);
        record.status = if is_install { Status::PendingInstall } else { Status::PendingUpgrade };
        (record.name, record.namespace) = (self.release.name.clone(), self.release.namespace.clone());
        record.revision = history.next_revision();
        if self.flags.no_hooks {
            record.hooks.clear();
        }
        Rendering {
            record,
            is_install,
            large_record: None,
            not_checked: Vec::new(),
            is_by_template: false,
            blind_because: None,
        }
    }

    /// `template --include-crds` follows subchart conditions, which `show crds` does not.
    pub(super) fn crds(
        &self,
        capabilities: &Capabilities,
        rendered: &Record,
        deadline: &Deadline,
    ) -> Result<String, HelmError> {
        let args =
            [vec!["template".to_owned(), "--include-crds".to_owned(), "--no-hooks".to_owned()], capabilities.args()];
        let printed = match self.helm.output(self.with_inputs(args.concat()), b"", deadline) {
            // A chart that insists on `lookup` does not render this way.
            Err(HelmError::Failed(_)) => {
                self.helm.output(["show", "crds", "--", &self.resolved_chart], b"", deadline)?
            }
            printed => printed?,
        };
        let name = |document: &String| {
            let object = document.contains("CustomResourceDefinition").then(|| object_in(document))??;
            (object["kind"] == "CustomResourceDefinition").then(|| object["metadata"]["name"].clone())
        };
        let templated: Vec<Value> = documents(&rendered.manifest).iter().filter_map(name).collect();
        let own = documents(&printed)
            .into_iter()
            .filter(|document| name(document).is_some_and(|name| !templated.contains(&name)));
        Ok(own.map(|document| format!("---\n{document}")).collect())
    }
}

impl Rendering {
    pub(super) fn skips(&mut self, check: &str, reason: &str) {
        self.not_checked.push(NotChecked { check: check.to_owned(), reason: reason.to_owned() });
    }
}

fn documents(printed: &str) -> Vec<String> {
    let lines: Vec<&str> = printed.split_inclusive('\n').collect();
    let documents = lines.split(|line| line.trim_end() == "---").map(<[&str]>::concat);
    documents.filter(|document| !document.trim().is_empty()).collect()
}

fn object_in(document: &str) -> Option<Value> {
    manifest::parse_values("", document.as_bytes()).ok()?.into_iter().next()
}

fn hook(document: &str) -> Option<Hook> {
    let object = document.contains("helm.sh/hook").then(|| object_in(document))??;
    let (path, manifest) =
        document.strip_prefix("# Source: ").and_then(|rest| rest.split_once('\n')).unwrap_or(("", document));
    Hook::of(&object, path, manifest)
}
