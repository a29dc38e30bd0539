//! What may not change once an object exists.

use serde::Deserialize;
use serde_json::Value;

use super::at::At;
use super::container::amount;
use crate::apply::diff::diff;
use crate::apply::json::{items, items_mut, remove};
use crate::apply::kinds::CRD;
use crate::workload::Kind;
use crate::{FieldPath, ObjectKey, Quantity};

pub fn check(object: &At<'_>, before: &Value) {
    if let Some(kind) = Kind::of_object(before) {
        return workload(object, kind, before);
    }
    let kind = ObjectKey::of(before).qualified_kind();
    let immutable: &[&str] = match kind.as_str() {
        "Secret" => &["type"],
        "RoleBinding.rbac.authorization.k8s.io" | "ClusterRoleBinding.rbac.authorization.k8s.io" => &["roleRef"],
        "StorageClass.storage.k8s.io" => &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"],
        "PriorityClass.scheduling.k8s.io" => &["value", "preemptionPolicy"],
        "RuntimeClass.node.k8s.io" => &["handler"],
        "IngressClass.networking.k8s.io" => &["spec.controller"],
        "ResourceQuota" => &["spec.scopes"],
        _ => &[],
    };
    for path in immutable.iter() {
        object.get(path).immutable(before);
    }
    match kind.as_str() {
        "Service" => service(&object.get("spec"), before),
        "PersistentVolumeClaim" => claim(object, before),
        CRD => definition(&object.get("spec"), before),
        "ConfigMap" | "Secret" if before["immutable"] == true => {
            let frozen = ["immutable", "data", "binaryData"].map(|key| object.get(key));
            for at in frozen.iter().filter(|at| at.differs_from(before)) {
                at.forbidden("field is immutable when `immutable` is set");
            }
        }
        _ => {}
    }
}

/// What to do about a field that cannot change, to follow the API server's words.
pub fn next_step(live: &Value) -> &'static str {
    match (Kind::of_object(live), ObjectKey::of(live).qualified_kind().as_str()) {
        (Some(Kind::Job), _) | (_, CRD) => "",
        (Some(kind), _) if kind.has_ordinals() => {
            "; delete it first with `kubectl delete --cascade=orphan`, which leaves its pods and claims to the new one"
        }
        (Some(kind), _) if kind.keeps_running() => {
            "; keep the old selector, or give it a new name so that both run for a time"
        }
        (_, "PersistentVolumeClaim") => "; make a claim with a new name, and copy the data to it",
        (_, "ConfigMap" | "Secret" | "StorageClass.storage.k8s.io") => {
            "; give it a new name, and point its users to that"
        }
        _ => "; delete it first, or give it a new name",
    }
}

fn workload(object: &At<'_>, kind: Kind, before: &Value) {
    match kind {
        Kind::Deployment | Kind::DaemonSet | Kind::ReplicaSet => object.get("spec.selector").immutable(before),
        Kind::StatefulSet => stateful_set(object, before),
        Kind::Job => job(object, before),
        Kind::Pod => pod(object, before),
        _ => {}
    }
}

/// Complains at the first field of the spec that differs once `free` has taken out what may.
fn frozen_but(object: &At<'_>, before: &Value, free: impl Fn(&mut Value), complaint: &str) {
    let [before, after] = [before, object.value].map(|object| {
        let mut object = object.clone();
        remove(&mut object, "", "metadata");
        free(&mut object);
        object
    });
    if let Some(change) = diff(&before, &after).into_iter().next() {
        object.below(&change.path).complain(complaint.to_owned());
    }
}

fn without(object: &mut Value, pointer: &str, keys: &[&str]) {
    for key in keys.iter() {
        remove(object, pointer, key);
    }
}

fn stateful_set(object: &At<'_>, before: &Value) {
    const FREE: [&str; 7] = [
        "replicas",
        "ordinals",
        "template",
        "updateStrategy",
        "revisionHistoryLimit",
        "persistentVolumeClaimRetentionPolicy",
        "minReadySeconds",
    ];
    let complaint = format!(
        "Forbidden: updates to statefulset spec for fields other than '{}' and '{}' are forbidden",
        FREE[..6].join("', '"),
        FREE[6]
    );
    frozen_but(object, before, |object| without(object, "/spec", &FREE), &complaint);
}

fn job(object: &At<'_>, before: &Value) {
    for path in ["spec.selector", "spec.completionMode", "spec.podFailurePolicy", "spec.backoffLimitPerIndex"] {
        object.get(path).immutable(before);
    }
    if before["spec"]["completionMode"] != "Indexed" {
        object.get("spec.completions").immutable(before);
    }
    let is_queued = before["spec"]["suspend"] == true && before["status"]["startTime"].is_null();
    let free = |object: &mut Value| {
        let template = remove(object, "/spec", "template");
        object["spec"] = serde_json::json!({"template": template});
        if is_queued {
            without(object, "/spec/template/spec", &["affinity", "nodeSelector", "tolerations", "schedulingGates"]);
            without(object, "/spec/template", &["metadata"]);
        }
    };
    frozen_but(object, before, free, "Invalid value: field is immutable; delete the Job first, or give it a new name");
}

fn pod(object: &At<'_>, before: &Value) {
    let free = |pod: &mut Value| {
        // Admission puts the default tolerations back, and a gated pod's placement may be narrowed.
        without(pod, "/spec", &["activeDeadlineSeconds", "tolerations", "schedulingGates"]);
        if !before["spec"]["schedulingGates"].is_null() {
            without(pod, "/spec", &["nodeSelector", "affinity"]);
        }
        for list in ["/spec/containers", "/spec/initContainers"] {
            for container in items_mut(pod.pointer_mut(list)) {
                without(container, "", &["image"]);
            }
        }
    };
    let complaint = "Forbidden: pod updates may not change fields other than images, `activeDeadlineSeconds` and \
                     `tolerations`";
    frozen_but(object, before, free, complaint);
}

fn service(spec: &At<'_>, before: &Value) {
    let was = &before["spec"];
    let address = spec.get("clusterIP");
    if address.is_set() && !was["clusterIP"].is_null() && address.differs_from(before) {
        address.invalid("may not change once set");
    }
    if was["type"] == "LoadBalancer" && spec.value["type"] == "LoadBalancer" {
        spec.get("loadBalancerClass").immutable(before);
    }
}

fn definition(spec: &At<'_>, before: &Value) {
    let is_established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    if items(&before["status"]["conditions"]).iter().any(is_established) {
        spec.get("scope").immutable(before);
        spec.get("names.kind").immutable(before);
    }
    let versions = spec.get("versions");
    for (at, stored) in items(&before["status"]["storedVersions"]).iter().enumerate() {
        if items(versions.value).iter().all(|version| version["name"] != *stored) {
            versions.complain(format!(
                "status.storedVersions[{at}]: Invalid value: {stored}: missing from spec.versions; objects may still be \
                 stored at that version, so migrate them and take it out of status.storedVersions first"
            ));
        }
    }
}

fn claim(object: &At<'_>, before: &Value) {
    let is_bound = before["status"]["phase"] == "Bound";
    let free = |claim: &mut Value| {
        for key in ["volumeName", "storageClassName"].into_iter().filter(|key| before["spec"][key].is_null()) {
            remove(claim, "/spec", key);
        }
        if is_bound {
            remove(claim, "/spec/resources/requests", "storage");
            remove(claim, "/spec", "volumeAttributesClassName");
        }
    };
    let complaint = "Forbidden: spec is immutable after creation except resources.requests and \
                     volumeAttributesClassName for bound claims";
    frozen_but(object, before, free, complaint);
    let size = object.get("spec.resources.requests.storage");
    let held = |path: &str| Quantity::deserialize(FieldPath::dotted(path).get(before)?).ok();
    let (asked, capacity) = (held("spec.resources.requests.storage"), held("status.capacity.storage"));
    if is_bound && amount(&size) < asked && amount(&size) <= capacity {
        size.forbidden("field can not be less than status.capacity");
    }
}
