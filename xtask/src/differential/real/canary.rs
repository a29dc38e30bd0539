//! Proof that the controllers have caught up, however busy the machine.
//!
//! Each controller works through one queue, in order. Once it has acted on an edit to an idle object of ours, it has
//! taken up everything that was queued before that edit.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::Cluster;
use testbed::json::number;

use super::snapshot::collection;

const KINDS: [&str; 5] = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "PodDisruptionBudget"];

pub fn install(cluster: &Cluster) -> Result<()> {
    for kind in KINDS {
        let labels = json!({"canary": kind});
        let pod = json!({"nodeSelector": labels, "containers": [{"name": "main", "image": "none"}]});
        // The server drops the fields that a kind lacks.
        let spec = json!({
            "replicas": 0,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        });
        cluster.create(&collection(kind, "default"), &json!({"metadata": {"name": "canary"}, "spec": spec}))?;
    }
    Ok(())
}

pub fn await_controllers(cluster: &Cluster) -> Result<()> {
    let stamp = fastrand::u32(1..1_000_000);
    let edit = json!({"spec": {"minReadySeconds": stamp, "progressDeadlineSeconds": stamp + 1, "minAvailable": stamp}});
    let paths = KINDS.map(|kind| format!("{}/canary", collection(kind, "default")));
    let edited: Vec<Value> = paths.iter().map(|path| cluster.patch(path, &edit)).collect::<Result<_>>()?;
    for (path, edited) in paths.iter().zip(edited) {
        let wanted = number(&edited["metadata"]["generation"]);
        cluster.wait(path, || Ok(number(&cluster.get(path)?["status"]["observedGeneration"]) >= wanted))?;
    }
    Ok(())
}
