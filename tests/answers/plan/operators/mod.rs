//! Operators' resources, and what each operator makes of them.

mod instances;
mod live;
mod prometheus;
mod rollouts;

use serde_json::{Value, json};

use crate::support::*;

fn rollout(replicas: u32, strategy: Value) -> Value {
    let shape = deployment("web", replicas).with("/apiVersion", "argoproj.io/v1alpha1").with("/kind", "Rollout");
    shape.with("/spec/strategy", strategy)
}

fn cpu(quantity: &str) -> Value {
    json!({"requests": {"cpu": quantity}})
}

fn prometheus(replicas: u32) -> Value {
    let spec = json!({"replicas": replicas, "image": "prometheus:v1", "resources": cpu("1")});
    object("monitoring.coreos.com/v1", "Prometheus", "main", spec)
}

/// The StatefulSet of [`prometheus`].
fn prometheus_set(replicas: u32) -> Value {
    let labels = json!({"app.kubernetes.io/name": "prometheus", "prometheus": "main"});
    let reloader = json!({"name": "config-reloader", "image": "reloader:v1", "resources": cpu("10m")});
    let containers = json!([{"name": "prometheus", "image": "prometheus:v1", "resources": cpu("1")}, reloader]);
    stateful_set("prometheus-main", replicas)
        .with("/spec/selector/matchLabels", labels.clone())
        .with("/spec/template/metadata/labels", labels)
        .with("/spec/podManagementPolicy", "Parallel")
        .with_pod("containers", containers)
}

fn postgres(instances: u32) -> Value {
    let spec = json!({"instances": instances, "imageName": "postgresql:17.1", "resources": cpu("1")});
    object("postgresql.cnpg.io/v1", "Cluster", "pg", spec)
}

fn pod(name: &str, labels: Value, container: &str, resources: &Value) -> Value {
    let containers = json!([{"name": container, "image": "postgresql:17.1", "resources": resources}]);
    object("v1", "Pod", name, json!({"containers": containers})).with("/metadata/labels", labels)
}

/// The first is the primary.
fn postgres_pod(number: usize, resources: &Value) -> Value {
    let (name, role) = (format!("pg-{number}"), if number == 1 { "primary" } else { "replica" });
    let labels = json!({"cnpg.io/cluster": "pg", "cnpg.io/podRole": "instance", "cnpg.io/instanceRole": role, "cnpg.io/instanceName": name});
    pod(&name, labels, "postgres", resources)
}

fn kafka() -> Value {
    object("kafka.strimzi.io/v1", "Kafka", "queue", json!({"kafka": {"version": "4.0.0"}}))
}

fn node_pool(replicas: u32) -> Value {
    let spec =
        json!({"replicas": replicas, "roles": ["broker"], "resources": cpu("1"), "storage": {"type": "ephemeral"}});
    object("kafka.strimzi.io/v1", "KafkaNodePool", "brokers", spec)
        .with("/metadata/labels/strimzi.io~1cluster", "queue")
}

fn pod_set(replicas: usize) -> Value {
    let pods: Vec<_> = (0..replicas).map(|number| kafka_pod(number, &cpu("1"))).collect();
    object("core.strimzi.io/v1", "StrimziPodSet", "queue-brokers", json!({"pods": pods}))
}

fn kafka_pod(number: usize, resources: &Value) -> Value {
    let name = format!("queue-brokers-{number}");
    let labels = json!({"strimzi.io/cluster": "queue", "strimzi.io/pool-name": "brokers", "strimzi.io/pod-name": name});
    pod(&name, labels, "kafka", resources)
}

/// The plan's only row.
#[track_caller]
fn row(plan: &Value) -> &Value {
    assert!(plan["workloads"][0].is_object() && plan["workloads"][1].is_null(), "{plan:#}");
    &plan["workloads"][0]
}

#[track_caller]
fn assert_plan(plan: &Value, verdict: &str, removed: u32) {
    assert_eq!((&plan["verdict"], &row(plan)["pods_removed"]["max"]), (&json!(verdict), &json!(removed)), "{plan:#}");
}
