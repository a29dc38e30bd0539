use objects::apply::removal;
use objects::ObjectKey;

use super::shared::releases;
use super::{Findings, Needs};
use crate::words;
use crate::world::World;

rule! {
    /// A Helm release's record holds an API version that the Kubernetes of `--kube-version` does not serve.
    ///
    /// **Harm.** Helm reads the last manifest to work out an upgrade. Once the cluster is at that version, every upgrade
    /// of the release fails, even to a chart that is mended. The rule runs only with `--kube-version`.
    ///
    /// **Fix.** Before the cluster's upgrade, deploy a version of the chart that uses the newer API. After it, the
    /// helm-mapkubeapis plugin rewrites the record.
    "release-api-removed", Error, Needs::Cluster(&[])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    let Some((minor, _)) = world.catalog.cluster.and_then(|cluster| cluster.header.assumed) else { return };
    for (key, history) in releases(world, findings) {
        let Some(record) = history.base() else { continue };
        let Ok(documents) = record.documents() else {
            findings.skip(format!("the manifest of {} cannot be read", words::in_full(&key)));
            continue;
        };
        let mut removed = Vec::new();
        for object in documents.iter().map(|document| &document.value) {
            let api_version = object["apiVersion"].as_str().unwrap_or_default();
            removed.extend(removal(object, minor).map(|why| format!("{} is {api_version}: {why}", ObjectKey::of(object))));
        }
        if !removed.is_empty() {
            let objects = words::count(removed.len(), "object");
            let why = format!("revision {} has {objects} of a removed API", record.revision);
            let message = format!("on Kubernetes 1.{minor}, helm cannot upgrade it: {why}");
            findings.add(key, message).details(removed);
        }
    }
}
