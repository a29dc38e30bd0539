//! A CloudNativePG Cluster owns its pods: one for each numbered instance, with claims of its own.

use serde_json::{Value, json};

use crate::workload::entry::{Entry, Replacement};
use crate::workload::operator::{
    DEFAULT_IMAGE, Operator, at, condition, count, joined, list, or, picked, push, put, settings, shrinks, text,
    unprivileged,
};
use crate::{FieldPath, ObjectKey};

const CLUSTER_LABEL: &str = "cnpg.io/cluster";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// The fields that go into a pod, beside those that the template shows. PostgreSQL's own settings are applied in place.
const RESTART_PODS: &str = "imageCatalogRef imagePullPolicy plugins probes projectedVolumeTemplate \
    ephemeralVolumeSource ephemeralVolumesSizeLimit startDelay livenessProbeTimeout";

const OPERATOR: Operator = Operator {
    name: "CloudNativePG",
    program: "cloudnative-pg",
    lower: |cluster, _| Ok(vec![with_template(cluster, count(cluster, "spec.instances", 1)?)]),
    is_paused: |cluster| cluster["metadata"]["annotations"]["cnpg.io/reconciliationLoop"] == "disabled",
    refusal,
    copied: &[
        ("nodeSelector", "spec.affinity.nodeSelector"),
        ("tolerations", "spec.affinity.tolerations"),
        ("affinity.nodeAffinity", "spec.affinity.nodeAffinity"),
        ("affinity.podAffinity", "spec.affinity.additionalPodAffinity"),
        ("topologySpreadConstraints", "spec.topologySpreadConstraints"),
        ("priorityClassName", "spec.priorityClassName"),
        ("schedulerName", "spec.schedulerName"),
    ],
    ..Operator::PLAIN
};

pub const ENTRY: Entry = Entry {
    name: "Cluster",
    group: "postgresql.cnpg.io",
    qualified: "Cluster.postgresql.cnpg.io",
    reshape: Some(reshape),
    added_labels: &["cnpg.io/instanceName", "cnpg.io/instanceRole"],
    replacement: Replacement::WhenGone,
    updates: |cluster, _| cluster.status.waits_for.is_none(),
    operator: Some(OPERATOR),
    ..Entry::REPLICATED
};

fn refusal(before: &Value, after: &Value, _: &dyn Fn(&ObjectKey) -> bool) -> Option<(FieldPath, String)> {
    let field = ["spec.storage.size", "spec.walStorage.size"]
        .into_iter()
        .find(|size| shrinks(at(before, size), at(after, size)))?;
    Some((
        FieldPath::dotted(field),
        format!("storage cannot shrink, from {} to {}", text(at(before, field)), text(at(after, field))),
    ))
}

/// The Cluster, with what a StatefulSet would have besides. `{pod}` in a claim's name stands for its pod's.
fn with_template(cluster: &Value, instances: u32) -> Value {
    let (spec, metadata) = (&cluster["spec"], &cluster["metadata"]);
    let selector = json!({CLUSTER_LABEL: text(&metadata["name"]), "cnpg.io/podRole": "instance"});
    let mut pod = OPERATOR.pod_spec(cluster);
    put(&mut pod, "affinity.podAntiAffinity", at(spec, "affinity.additionalPodAntiAffinity").clone());
    if at(spec, "affinity.enablePodAntiAffinity") != false {
        let key = Some(text(at(spec, "affinity.topologyKey"))).filter(|key| !key.is_empty());
        let term =
            json!({"topologyKey": key.unwrap_or("kubernetes.io/hostname"), "labelSelector": {"matchLabels": selector}});
        let (rules, rule) = match text(at(spec, "affinity.podAntiAffinityType")) {
            "required" => (REQUIRED, term),
            _ => (PREFERRED, json!({"weight": 100, "podAffinityTerm": term})),
        };
        push(&mut pod, &format!("affinity.podAntiAffinity.{rules}"), rule);
    }
    pod["terminationGracePeriodSeconds"] = or(&spec["stopDelay"], 1800);
    let profile = or(&spec["seccompProfile"], json!({"type": "RuntimeDefault"}));
    let context = json!({"runAsNonRoot": true, "runAsUser": or(&spec["postgresUID"], 26), "seccompProfile": profile});
    pod["securityContext"] = joined([&context, &spec["podSecurityContext"]]);
    pod["containers"] = json!([{
        "name": "postgres",
        "image": or(&spec["imageName"], DEFAULT_IMAGE),
        "resources": or(&spec["resources"], json!({})),
        "ports": [{"name": "postgresql", "containerPort": 5432}, {"name": "metrics", "containerPort": 9187}],
        "securityContext": joined([&unprivileged(), &spec["securityContext"]]),
    }]);

    for field in ["env", "envFrom"] {
        put(&mut pod["containers"][0], field, spec[field].clone());
    }

    let bootstrap = picked(&pod["containers"][0], |key| key == "resources" || key == "securityContext");
    pod["initContainers"] =
        json!([joined([&json!({"name": "bootstrap-controller", "image": DEFAULT_IMAGE}), &bootstrap])]);

    let mut disks = vec![("{pod}".to_owned(), &spec["storage"]), ("{pod}-wal".to_owned(), &spec["walStorage"])];
    for space in list(&spec["tablespaces"]) {
        disks.push((
            format!("{{pod}}-tbs-{}", text(&space["name"]).to_lowercase().replace('_', "-")),
            &space["storage"],
        ));
    }
    disks.retain(|(_, storage)| storage.is_object());
    let restarts = json!([
        picked(spec, |key| RESTART_PODS.split_whitespace().any(|field| field == key)),
        metadata["annotations"]["kubectl.kubernetes.io/restartedAt"],
        disks.iter().map(|(name, _)| name).collect::<Vec<_>>(),
    ]);

    let mut whole = cluster.clone();
    let is_asleep = metadata["annotations"]["cnpg.io/hibernation"] == "on";
    put(&mut whole, "spec.replicas", if is_asleep { 0 } else { instances }.into());
    put(&mut whole, "spec.selector", json!({"matchLabels": selector}));
    let pod_metadata = json!({"labels": selector, "annotations": settings(&restarts)});
    put(&mut whole, "spec.template", json!({"metadata": pod_metadata, "spec": pod}));
    put(
        &mut whole,
        "spec.instanceClaims",
        disks.iter().map(|(name, storage)| claim(name, storage, is_asleep)).collect(),
    );
    whole
}

/// One that hibernates has no pod, and keeps its claims.
fn claim(name: &str, storage: &Value, is_kept: bool) -> Value {
    let mut spec = joined([&json!({"accessModes": ["ReadWriteOnce"]}), &storage["pvcTemplate"]]);
    put(&mut spec, "storageClassName", storage["storageClass"].clone());
    put(&mut spec, "resources.requests.storage", storage["size"].clone());
    json!({"metadata": {"name": name}, "spec": spec, "isKept": is_kept})
}

/// Its status does not say which generation it is about.
fn reshape(cluster: Value) -> Value {
    let mut whole = with_template(&cluster, count(&cluster, "spec.instances", 1).unwrap_or(1));
    let is_held = cluster["status"]["phase"] == "Waiting for user action" || (OPERATOR.is_paused)(&cluster);
    let is_settled = is_held || whole["spec"]["replicas"] == 0 || condition(&cluster, "Ready")["status"] == "True";
    put(&mut whole, "status", json!({"isSettled": is_settled, "waitsFor": is_held.then_some("a person")}));
    whole
}
