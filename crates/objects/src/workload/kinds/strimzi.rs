//! Strimzi makes a StrimziPodSet of each KafkaNodePool, from that pool and its Kafka. The set owns the pods.

use serde_json::{Value, json};

use crate::workload::entry::{Entry, Replacement, Scale};
use crate::workload::operator::{
    DEFAULT_IMAGE, Operator, at, complaint, condition, count, joined, list, or, picked, push, put, settings, shrinks,
    text, unprivileged,
};
use crate::{FieldPath, ObjectKey};

const CLUSTER_LABEL: &str = "strimzi.io/cluster";
const POOL_LABEL: &str = "strimzi.io/pool-name";
/// What a pool takes from its Kafka, unless it has its own.
const INHERITED: [&str; 3] = ["resources", "template", "jvmOptions"];

const OPERATOR: Operator = Operator { name: "Strimzi", program: "strimzi-cluster-operator", ..Operator::PLAIN };

const POOL_OPERATOR: Operator = Operator {
    lower,
    source,
    refusal,
    copied: &[
        ("affinity", "spec.template.pod.affinity"),
        ("tolerations", "spec.template.pod.tolerations"),
        ("topologySpreadConstraints", "spec.template.pod.topologySpreadConstraints"),
        ("priorityClassName", "spec.template.pod.priorityClassName"),
        ("schedulerName", "spec.template.pod.schedulerName"),
        ("securityContext", "spec.template.pod.securityContext"),
        ("volumes", "spec.template.pod.volumes"),
    ],
    ..OPERATOR
};

pub const KAFKA: Entry = Entry {
    name: "Kafka",
    group: "kafka.strimzi.io",
    qualified: "Kafka.kafka.strimzi.io",
    reshape: Some(reshape_kafka),
    scale: Scale::Delegated,
    // Its pools say how many.
    wanted: |_| 0,
    operator: Some(Operator { is_paused, ..OPERATOR }),
    ..Entry::REPLICATED
};

pub const NODE_POOL: Entry = Entry {
    name: "KafkaNodePool",
    group: "kafka.strimzi.io",
    qualified: "KafkaNodePool.kafka.strimzi.io",
    short_name: Some("knp"),
    reshape: Some(reshape_pool),
    scale: Scale::Delegated,
    operator: Some(POOL_OPERATOR),
    ..Entry::REPLICATED
};

pub const POD_SET: Entry = Entry {
    name: "StrimziPodSet",
    group: "core.strimzi.io",
    qualified: "StrimziPodSet.core.strimzi.io",
    short_name: Some("sps"),
    reshape: Some(reshape_set),
    added_labels: &["strimzi.io/pod-name"],
    replacement: Replacement::WhenGone,
    operator: Some(Operator { lower: |set, _| Ok(vec![with_template(set)]), ..OPERATOR }),
    ..Entry::REPLICATED
};

fn is_paused(kafka: &Value) -> bool {
    kafka["metadata"]["annotations"]["strimzi.io/pause-reconciliation"] == "true"
}

fn source(pool: &Value) -> Option<ObjectKey> {
    let metadata = &pool["metadata"];
    Some(ObjectKey::new(KAFKA.qualified, text(&metadata["namespace"]), metadata["labels"][CLUSTER_LABEL].as_str()?))
}

/// The operator keeps the storage that it has, and says so only in a condition.
fn refusal(before: &Value, after: &Value, _: &dyn Fn(&ObjectKey) -> bool) -> Option<(FieldPath, String)> {
    let [old, new] = [before, after].map(|pool| at(pool, "spec.storage"));
    let same_volumes = list(&old["volumes"])
        .iter()
        .filter_map(|old| Some((old, list(&new["volumes"]).iter().find(|new| new["id"] == old["id"])?)));
    let mut pairs =
        [(old, new)].into_iter().chain(same_volumes).filter(|(old, new)| old.is_object() && new.is_object());
    let why = pairs.find_map(|(old, new)| match old["type"] == new["type"] {
        true => shrinks(&old["size"], &new["size"]).then_some("storage cannot shrink"),
        false => Some("the type of storage cannot change"),
    })?;
    Some((FieldPath::dotted("spec.storage"), format!("{why}; make a new pool, and move the partitions to it")))
}

fn lower(pool: &Value, kafka: &Value) -> Result<Vec<Value>, String> {
    let key = source(pool).ok_or(format!("which Kafka it belongs to, since it has no label {CLUSTER_LABEL}"))?;
    if kafka.is_null() {
        return Err(format!("its pods, since {key} was not found"));
    }
    let (metadata, common) = (&pool["metadata"], &kafka["spec"]["kafka"]);
    let whole = json!({"spec": joined([&picked(common, |field| INHERITED.contains(&field)), &pool["spec"]])});
    let spec = &whole["spec"];
    let has_role = |role: &str| list(&spec["roles"]).iter().any(|own| own == role).to_string();
    let selector = json!({
        CLUSTER_LABEL: key.name, POOL_LABEL: text(&metadata["name"]), "strimzi.io/kind": "Kafka",
        "strimzi.io/name": format!("{}-kafka", key.name),
    });
    let others = json!({
        "strimzi.io/component-type": "kafka", "strimzi.io/broker-role": has_role("broker"),
        "strimzi.io/controller-role": has_role("controller"), "app.kubernetes.io/name": "kafka",
        "app.kubernetes.io/instance": key.name,
    });

    let mut pod = POOL_OPERATOR.pod_spec(&whole);
    pod["terminationGracePeriodSeconds"] = or(at(spec, "template.pod.terminationGracePeriodSeconds"), 30);
    // The operator can be set to meet Pod Security, and no resource shows whether it is.
    let restricted = json!({"runAsNonRoot": true, "runAsUser": 1001, "seccompProfile": {"type": "RuntimeDefault"}});
    pod["securityContext"] = joined([&restricted, &pod["securityContext"]]);
    pod["containers"] = json!([{
        "name": "kafka",
        "image": or(&common["image"], DEFAULT_IMAGE),
        "resources": or(&spec["resources"], json!({})),
        "securityContext": or(at(spec, "template.kafkaContainer.securityContext"), unprivileged()),
    }]);
    let claims = storage(&spec["storage"], &mut pod);
    let restarts = json!([
        picked(common, |field| !INHERITED.contains(&field) && !["replicas", "storage", "logging"].contains(&field)),
        picked(spec, |field| !["replicas", "storage"].contains(&field)),
        claims.iter().map(|claim| &claim["metadata"]["name"]).collect::<Vec<_>>(),
    ]);
    let own = at(spec, "template.pod.metadata");
    let pod_metadata =
        json!({"labels": joined([&own["labels"], &others, &selector]), "annotations": settings(&restarts)});
    Ok(vec![json!({
        "apiVersion": "core.strimzi.io/v1",
        "kind": POD_SET.name,
        "metadata": {
            "name": format!("{}-{}", key.name, text(&metadata["name"])), "namespace": metadata["namespace"],
            "annotations": picked(&metadata["annotations"], |key| key.starts_with("plimsoll.dev/")),
        },
        "spec": {
            "replicas": count(pool, "spec.replicas", 1)?,
            "selector": {"matchLabels": selector},
            "template": {"metadata": pod_metadata, "spec": pod},
            "instanceClaims": claims,
        },
    })])
}

/// Gives the claims of each pod. `{pod}` in a name stands for the pod's.
fn storage(storage: &Value, pod: &mut Value) -> Vec<Value> {
    let volumes = if storage["type"] == "jbod" { list(&storage["volumes"]) } else { std::slice::from_ref(storage) };
    let mut claims = Vec::new();
    for volume in volumes {
        let name = volume["id"].as_u64().map_or("data".to_owned(), |id| format!("data-{id}"));
        if volume["type"] != "persistent-claim" {
            push(pod, "volumes", json!({"name": name, "emptyDir": {}}));
            continue;
        }
        let mut spec = json!({"accessModes": ["ReadWriteOnce"]});
        put(&mut spec, "storageClassName", volume["class"].clone());
        put(&mut spec, "resources.requests.storage", volume["size"].clone());
        let metadata = json!({"name": format!("{name}-{{pod}}")});
        claims.push(json!({"metadata": metadata, "spec": spec, "isKept": volume["deleteClaim"] != true}));
    }
    claims
}

/// A live set lists its pods in full, and the first stands for all.
fn with_template(set: &Value) -> Value {
    let Some(pods) = set["spec"]["pods"].as_array() else { return set.clone() };
    let mut whole = set.clone();
    let first = &set["spec"]["pods"][0];
    let is_shared =
        |key: &str| pods.iter().all(|pod| pod["metadata"]["labels"][key] == first["metadata"]["labels"][key]);
    let mut spec = first["spec"].clone();
    if let Some(volumes) = spec.get_mut("volumes").and_then(Value::as_array_mut) {
        for volume in volumes.iter_mut().filter(|volume| volume["persistentVolumeClaim"].is_object()) {
            *volume = json!({"name": volume["name"]});
        }
    }
    put(&mut whole, "spec.replicas", pods.len().into());
    let labels = picked(&first["metadata"]["labels"], is_shared);
    put(&mut whole, "spec.template", json!({"metadata": {"labels": labels}, "spec": spec}));
    whole
}

fn reshape_set(set: Value) -> Value {
    let mut whole = with_template(&set);
    let status = &set["status"];
    let is_settled = status["currentPods"] == status["pods"];
    put(&mut whole, "status", json!({"observedGeneration": status["observedGeneration"], "isSettled": is_settled}));
    whole
}

fn reshape_kafka(kafka: Value) -> Value {
    let name = text(&kafka["metadata"]["name"]);
    let (unready, is_paused) = (condition(&kafka, "NotReady"), is_paused(&kafka));
    json!({
        "metadata": kafka["metadata"],
        "spec": {"selector": {"matchLabels": {CLUSTER_LABEL: name, "strimzi.io/name": format!("{name}-kafka")}}},
        "status": {
            "observedGeneration": at(&kafka, if is_paused { "metadata.generation" } else { "status.observedGeneration" }),
            "conditions": Vec::from_iter((unready["status"] == "True").then(|| complaint(unready))),
            "isSettled": is_paused || condition(&kafka, "Ready")["status"] == "True",
            "waitsFor": is_paused.then_some("a person"),
        },
    })
}

fn reshape_pool(pool: Value) -> Value {
    let metadata = &pool["metadata"];
    let selector =
        json!({CLUSTER_LABEL: text(&metadata["labels"][CLUSTER_LABEL]), POOL_LABEL: text(&metadata["name"])});
    let observed = &pool["status"]["observedGeneration"];
    json!({
        "metadata": metadata,
        "spec": {"replicas": pool["spec"]["replicas"], "selector": {"matchLabels": selector}},
        "status": {"observedGeneration": observed, "isSettled": !observed.is_null()},
    })
}
