//! What keeps a node Ready in the eyes of the node-lifecycle controller.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::World;
use crate::json::{is_ready, name, now};
use crate::mirror::NODES;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

pub(super) fn run(world: &World) {
    while !world.shared().stopped {
        for node in world.mirror.all(NODES) {
            if !world.shared().silent.contains(name(&node)) {
                // The next beat makes up for a failed one.
                let _ = beat(world, &node);
            }
        }
        thread::sleep(Duration::from_secs(1));
    }
}

fn beat(world: &World, node: &Value) -> Result<()> {
    let name = name(node);
    let lease = json!({
        "metadata": {"name": name},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", jiff::Timestamp::now())},
    });
    if world.api.call("PATCH", &format!("{LEASES}/{name}"), Some(&lease))?.0 == 404 {
        world.api.create(LEASES, &lease)?;
    }
    if !is_ready(node) {
        let ready = json!({
            "type": "Ready",
            "status": "True",
            "reason": "KubeletReady",
            "lastHeartbeatTime": now(),
            "lastTransitionTime": now(),
        });
        world.api.patch(&format!("{NODES}/{name}/status"), &json!({"status": {"conditions": [ready]}}))?;
    }
    Ok(())
}
