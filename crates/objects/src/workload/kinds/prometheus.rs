//! prometheus-operator makes a StatefulSet of an Alertmanager or a ThanosRuler, and one of each shard of a Prometheus.

use serde_json::{Value, json};

use crate::workload::entry::{Entry, Scale};
use crate::workload::operator::{
    DEFAULT_IMAGE, Operator, at, carry_over, complaint, condition, count, joined, list, or, picked, push, put,
    settings, text, unprivileged,
};

const MOST_SHARDS: u32 = 1000;
const SHARD_LABEL: &str = "operator.prometheus.io/shard";

const OPERATOR: Operator = Operator {
    name: "prometheus-operator",
    program: "prometheus-operator",
    lower,
    is_paused: |resource| resource["spec"]["paused"] == true,
    copied: &[
        ("nodeSelector", "spec.nodeSelector"),
        ("affinity", "spec.affinity"),
        ("tolerations", "spec.tolerations"),
        ("topologySpreadConstraints", "spec.topologySpreadConstraints"),
        ("priorityClassName", "spec.priorityClassName"),
        ("schedulerName", "spec.schedulerName"),
        ("serviceAccountName", "spec.serviceAccountName"),
        ("securityContext", "spec.securityContext"),
        ("hostNetwork", "spec.hostNetwork"),
        ("imagePullSecrets", "spec.imagePullSecrets"),
        ("volumes", "spec.volumes"),
    ],
    ..Operator::PLAIN
};

const COMMON: Entry = Entry {
    group: "monitoring.coreos.com",
    reshape: Some(reshape),
    scale: Scale::Delegated,
    operator: Some(OPERATOR),
    ..Entry::REPLICATED
};

pub const PROMETHEUS: Entry =
    Entry { name: "Prometheus", qualified: "Prometheus.monitoring.coreos.com", short_name: Some("prom"), ..COMMON };
pub const ALERTMANAGER: Entry =
    Entry { name: "Alertmanager", qualified: "Alertmanager.monitoring.coreos.com", short_name: Some("am"), ..COMMON };
pub const THANOS_RULER: Entry =
    Entry { name: "ThanosRuler", qualified: "ThanosRuler.monitoring.coreos.com", short_name: Some("ruler"), ..COMMON };

/// Fields that no pod template shows: they go to the StatefulSet, or to a configuration that is reloaded. So does any
/// that ends as [`RELOADED_ENDINGS`] do. Every other field is taken to restart the pods.
const RESTART_NOTHING: &str = "replicas shards paused storage minReadySeconds updateStrategy podManagementPolicy \
    persistentVolumeClaimRetentionPolicy shardRetentionPolicy alerting externalLabels remoteWrite remoteRead rules \
    scrapeInterval scrapeTimeout scrapeProtocols scrapeClasses evaluationInterval ruleQueryOffset exemplars tsdb otlp \
    additionalScrapeConfigs additionalAlertRelabelConfigs additionalAlertManagerConfigs tracingConfig \
    replicaExternalLabelName prometheusExternalLabelName enforcedNamespaceLabel excludedFromEnforcement \
    overrideHonorLabels overrideHonorTimestamps ignoreNamespaceSelectors serviceDiscoveryRole configSecret \
    alertmanagerConfigMatcherStrategy";
const RELOADED_ENDINGS: [&str; 3] = ["Selector", "Limit", "DroppedTargets"];

/// How the three kinds differ.
struct Server {
    /// Its container, and the start of its StatefulSet's name.
    name: &'static str,
    port: u16,
    grace: u32,
    memory: Option<&'static str>,
    /// The end of its volume's name.
    volume: &'static str,
    data: &'static str,
}

fn server(resource: &Value) -> Server {
    let memory = Some("200Mi");
    match text(&resource["kind"]) {
        "Alertmanager" => {
            Server { name: "alertmanager", port: 9093, grace: 120, memory, volume: "db", data: "/alertmanager" }
        }
        "ThanosRuler" => {
            Server { name: "thanos-ruler", port: 10902, grace: 120, memory, volume: "data", data: "/thanos/data" }
        }
        _ => Server { name: "prometheus", port: 9090, grace: 600, memory: None, volume: "db", data: "/prometheus" },
    }
}

/// The labels of the pods of every shard.
fn labels(resource: &Value) -> Value {
    let (server, name) = (server(resource).name, text(&resource["metadata"]["name"]));
    let mut labels = json!({
        "app.kubernetes.io/name": server, "app.kubernetes.io/managed-by": OPERATOR.name,
        "app.kubernetes.io/instance": name, server: name,
    });
    if server == "prometheus" {
        labels["operator.prometheus.io/name"] = name.into();
    }
    labels
}

fn lower(resource: &Value, _: &Value) -> Result<Vec<Value>, String> {
    let shards = count(resource, "spec.shards", 1)?.max(1);
    if shards > MOST_SHARDS {
        return Err(format!("more than {MOST_SHARDS} shards, which are not simulated"));
    }
    let replicas = count(resource, "spec.replicas", 1)?;
    Ok((0..shards).map(|shard| stateful_set(resource, shard, replicas)).collect())
}

fn stateful_set(resource: &Value, shard: u32, replicas: u32) -> Value {
    let (spec, metadata, server) = (&resource["spec"], &resource["metadata"], server(resource));
    let stem = format!("{}-{}", server.name, text(&metadata["name"]));
    let mut selector = labels(resource);
    if server.name == "prometheus" {
        selector[SHARD_LABEL] = shard.to_string().into();
    }

    let mut pod = OPERATOR.pod_spec(resource);
    pod["terminationGracePeriodSeconds"] = or(&spec["terminationGracePeriodSeconds"], server.grace);
    for constraint in pod.get_mut("topologySpreadConstraints").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(scope) = constraint.as_object_mut().and_then(|own| own.shift_remove("additionalLabelSelectors"))
        else {
            continue;
        };
        let added = if scope == "OnShard" { selector.clone() } else { labels(resource) };
        let all = joined([&constraint["labelSelector"]["matchLabels"], &added]);
        put(constraint, "labelSelector.matchLabels", all);
    }
    let mut mounts = list(&spec["volumeMounts"]).to_vec();
    for (field, kind, name_field) in [("secrets", "secret", "secretName"), ("configMaps", "configMap", "name")] {
        for name in list(&spec[field]) {
            let volume = format!("{}-{}", kind.to_lowercase(), text(name));
            let path = format!("/etc/{}/{}/{}", server.name, field.to_lowercase(), text(name));
            mounts.push(json!({"name": volume, "mountPath": path, "readOnly": true}));
            push(&mut pod, "volumes", json!({"name": volume, kind: {name_field: name}}));
        }
    }
    let (volume, claims) = storage(&spec["storage"], format!("{stem}-{}", server.volume), &mut pod);
    add_containers(spec, &server, &volume, mounts, &mut pod);

    let restarts = |key: &str| {
        !RESTART_NOTHING.split_whitespace().any(|field| field == key)
            && !RELOADED_ENDINGS.iter().any(|ending| key.ends_with(ending))
    };
    let pod_metadata = json!({
        "labels": joined([&spec["podMetadata"]["labels"], &selector]),
        "annotations": joined([&spec["podMetadata"]["annotations"], &settings(&picked(spec, restarts))]),
    });
    let owner = json!({"apiVersion": resource["apiVersion"], "kind": resource["kind"], "name": metadata["name"], "controller": true});
    let name = if shard == 0 { stem } else { format!("{stem}-shard-{shard}") };
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {
            "name": name, "namespace": metadata["namespace"], "ownerReferences": [owner],
            "annotations": picked(&metadata["annotations"], |key| key.starts_with("plimsoll.dev/")),
        },
        "spec": {
            "replicas": replicas,
            "serviceName": or(&spec["serviceName"], format!("{}-operated", server.name)),
            "selector": {"matchLabels": selector},
            "podManagementPolicy": or(&spec["podManagementPolicy"], "Parallel"),
            "updateStrategy": or(&spec["updateStrategy"], json!({"type": "RollingUpdate"})),
            "minReadySeconds": or(&spec["minReadySeconds"], 0),
            "template": {"metadata": pod_metadata, "spec": pod},
            "volumeClaimTemplates": claims,
        },
    })
}

/// Gives the name of the data volume, and the claim templates.
fn storage(storage: &Value, usual_name: String, pod: &mut Value) -> (Value, Vec<Value>) {
    let template = &storage["volumeClaimTemplate"];
    if storage["emptyDir"].is_null() && storage["ephemeral"].is_null() && template.is_object() {
        let name = or(&template["metadata"]["name"], usual_name);
        let mut claim = template.clone();
        put(&mut claim, "metadata.name", name.clone());
        put(&mut claim, "spec.accessModes", or(&template["spec"]["accessModes"], json!(["ReadWriteOnce"])));
        return (name, vec![claim]);
    }
    let source =
        if storage["emptyDir"].is_null() && !storage["ephemeral"].is_null() { "ephemeral" } else { "emptyDir" };
    push(pod, "volumes", json!({"name": usual_name, source: or(&storage[source], json!({}))}));
    (usual_name.into(), Vec::new())
}

fn add_containers(spec: &Value, server: &Server, volume: &Value, mounts: Vec<Value>, pod: &mut Value) {
    let container = |name: &str, image: &Value, resources: &Value, ports: Value| {
        json!({
            "name": name, "image": or(image, DEFAULT_IMAGE), "resources": or(resources, json!({})), "ports": ports,
            "securityContext": unprivileged(),
        })
    };
    let port = |name: Value, number: u16| json!({"name": name, "containerPort": number});
    let mut ports = vec![port(or(&spec["portName"], "web"), server.port)];
    match server.name {
        "alertmanager" => ports.extend([
            port("mesh-tcp".into(), 9094),
            json!({"name": "mesh-udp", "containerPort": 9094, "protocol": "UDP"}),
        ]),
        "thanos-ruler" => ports.push(port("grpc".into(), 10901)),
        _ => {}
    }
    let mut main = container(server.name, &spec["image"], &spec["resources"], ports.into());
    let memory = or(at(spec, "resources.requests.memory"), server.memory);
    put(&mut main, "resources.requests.memory", memory);
    main["volumeMounts"] = [json!({"name": volume, "mountPath": server.data})].into_iter().chain(mounts).collect();

    let share = json!({"cpu": "10m", "memory": "50Mi"});
    let small = json!({"requests": share, "limits": share});
    let reloader = container("config-reloader", &Value::Null, &small, json!([port("reloader-web".into(), 8080)]));
    let mut containers = vec![main, reloader];
    let thanos = &spec["thanos"];
    if thanos.is_object() {
        let ports = json!([port("http".into(), 10902), port("grpc".into(), 10901)]);
        containers.push(container("thanos-sidecar", &thanos["image"], &thanos["resources"], ports));
    }
    let mut first = Vec::new();
    if server.name != "thanos-ruler" {
        first.push(container("init-config-reloader", &Value::Null, &small, json!([])));
    }

    let volumes: Vec<_> = list(&pod["volumes"]).iter().map(|own| own["name"].clone()).chain([volume.clone()]).collect();
    for (field, own) in [("containers", containers), ("initContainers", first)] {
        let mut merged = carry_over(&own.into(), &Value::Null, &spec[field]);
        // The operator adds volumes of its own, which a container of the user's may mount.
        for container in merged.as_array_mut().into_iter().flatten() {
            if let Some(mounts) = container.get_mut("volumeMounts").and_then(Value::as_array_mut) {
                mounts.retain(|mount| volumes.contains(&mount["name"]));
            }
        }
        pod[field] = merged;
    }
}

fn reshape(resource: Value) -> Value {
    let number = |keys, default| count(&resource, keys, default).unwrap_or(default);
    let wanted = number("spec.replicas", 1).saturating_mul(number("spec.shards", 1).max(1));
    let reconciled = condition(&resource, "Reconciled");
    let done = number("status.updatedReplicas", 0).min(number("status.availableReplicas", 0));
    let is_paused = (OPERATOR.is_paused)(&resource);
    let selector = picked(&labels(&resource), |key| key == server(&resource).name || key == "app.kubernetes.io/name");
    json!({
        "metadata": resource["metadata"],
        "spec": {"replicas": wanted, "selector": {"matchLabels": selector}},
        "status": {
            "observedGeneration": if is_paused { &resource["metadata"]["generation"] } else { &reconciled["observedGeneration"] },
            "conditions": Vec::from_iter((reconciled["status"] == "False").then(|| complaint(reconciled))),
            "isSettled": is_paused || (reconciled["status"] == "True" && done >= wanted),
            "waitsFor": is_paused.then_some("a person"),
        },
    })
}
