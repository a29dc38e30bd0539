//! Node objects for tests.

use serde_json::{Value, json};

use crate::json::now;
use crate::{HOST, ZONE};

/// A Ready Linux node with 4 CPUs, 16 GiB and room for 110 pods, until told otherwise.
#[derive(Clone, Debug)]
pub struct Node(Value);

impl Node {
    pub fn new(name: &str) -> Self {
        let room = json!({"cpu": "4", "memory": "16Gi", "pods": "110", "ephemeral-storage": "100Gi"});
        Self(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": {HOST: name, "kubernetes.io/os": "linux"},
                "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
            },
            "spec": {"taints": []},
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now()}],
            },
        }))
    }

    pub fn zone(self, zone: &str) -> Self {
        self.label(ZONE, zone)
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn cpu(self, quantity: &str) -> Self {
        self.resource("cpu", quantity)
    }

    pub fn memory(self, quantity: &str) -> Self {
        self.resource("memory", quantity)
    }

    pub fn resource(mut self, name: &str, quantity: &str) -> Self {
        self.0["status"]["capacity"][name] = quantity.into();
        self.0["status"]["allocatable"][name] = quantity.into();
        self
    }

    pub fn taint(mut self, key: &str, value: &str, effect: &str) -> Self {
        if let Some(taints) = self.0["spec"]["taints"].as_array_mut() {
            taints.push(json!({"key": key, "value": value, "effect": effect}));
        }
        self
    }

    pub fn cordoned(mut self) -> Self {
        self.0["spec"]["unschedulable"] = true.into();
        self
    }
}

impl From<Node> for Value {
    fn from(node: Node) -> Value {
        node.0
    }
}
