//! Claims that a controller deletes with the pods that a change takes away for good.

use objects::ObjectKey;
use objects::apply::json::{items, text};
use objects::change::Edit;
use serde_json::Value;

use crate::cluster::Cluster;
use crate::workloads::{self, Workload};

pub fn of(cluster: &Cluster, edit: &Edit, workload: &Workload) -> Vec<ObjectKey> {
    let Some(spec) = edit.after.as_ref().or(edit.before.as_ref()).map(|object| &object["spec"]) else {
        return Vec::new();
    };
    let name = |claim: &Value| text(&claim["metadata"]["name"]).to_owned();
    let mut patterns: Vec<_> =
        items(&spec["instanceClaims"]).iter().filter(|claim| claim["isKept"] != true).map(name).collect();
    let when = if edit.after.is_some() { "whenScaled" } else { "whenDeleted" };
    if spec["persistentVolumeClaimRetentionPolicy"][when] == "Delete" {
        patterns.extend(items(&spec["volumeClaimTemplates"]).iter().map(|claim| name(claim) + "-{pod}"));
    }
    let mut lost = Vec::new();
    for (_, pod) in cluster.live_pods_of(&edit.key).filter(|_| !patterns.is_empty()) {
        let slot = workloads::ordinal(pod.name());
        if !workload.revisions.iter().any(|revision| revision.by_slot.contains_key(&slot)) {
            let names = patterns.iter().map(|pattern| pattern.replace("{pod}", pod.name()));
            lost.extend(names.map(|name| ObjectKey::new("PersistentVolumeClaim", &edit.key.namespace, &name)));
        }
    }
    lost
}
