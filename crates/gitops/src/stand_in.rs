//! What the base renders, standing in for live objects that were not read. Each workload is taken to be healthy.

use objects::apply::json::{items, map_at, text};
use objects::apply::normal;
use objects::snapshot::Item;
use objects::workload::{Kind, REVISION_HASH_LABEL};
use objects::{ObjectKey, Snapshot, redact};
use serde_json::{Value, json};

/// In the place of a revision's hash.
const HASH: &str = "base";
const MOST_PODS: u64 = 2000;

/// `absent` are taken not to exist, unless they are among `objects`.
pub fn add(snapshot: Snapshot, objects: &[Value], absent: &[ObjectKey]) -> Snapshot {
    let mut header = snapshot.header.clone();
    let is_unread = |key: &ObjectKey| !snapshot.header.would_have(key) && snapshot.get(key).is_none();
    let mut added = Vec::new();
    for object in objects.iter().filter(|object| is_unread(&ObjectKey::of(object))) {
        let mut stored = object.clone();
        if let Some(salt) = &header.salt {
            redact::as_in_format(header.format, &mut stored, salt);
        }
        let mut stored = normal(&stored);
        let key = ObjectKey::of(object);
        if object["spec"]["replicas"].is_null()
            && Kind::of(&key).is_some_and(|kind| kind.has_replicas() && kind.has_template())
        {
            let scales_it = |other: &&Value| {
                let target = &other["spec"]["scaleTargetRef"];
                target["name"] == key.name.as_str() && other["metadata"]["namespace"] == key.namespace.as_str()
            };
            let least = objects.iter().find(scales_it).and_then(|scaler| scaler["spec"]["minReplicas"].as_u64());
            map_at(&mut stored, &["spec"]).extend(least.map(|least| ("replicas".to_owned(), least.into())));
        }
        settle(&mut stored);
        if !header.has_all_in("Pod", &key.namespace) {
            let made = lowered(&stored, objects);
            if made.is_empty() {
                added.extend(running(&mut stored));
            }
            for mut made in made {
                added.extend(running(&mut made));
                added.extend((ObjectKey::of(&made) != key).then_some(made));
            }
        }
        added.push(stored);
    }
    for key in objects.iter().map(ObjectKey::of).chain(absent.iter().copied()).filter(is_unread) {
        header
            .named
            .entry(key.qualified_kind().to_string())
            .or_default()
            .insert(format!("{}/{}", key.namespace, key.name));
    }
    let mut builder = snapshot.reopen();
    added.iter().filter_map(|object| Item::parse(&object.to_string(), None).ok()).for_each(|item| builder.add(item));
    builder.finish(Some(header))
}

/// Adds what the cluster would have, where that limits later changes.
fn settle(object: &mut Value) {
    match ObjectKey::of(object).qualified_kind().as_str() {
        "Service" if object["spec"]["type"] != "ExternalName" => {
            // From the range that is kept for documentation.
            map_at(object, &["spec"]).entry("clusterIP").or_insert("192.0.2.1".into());
        }
        "PersistentVolumeClaim" => {
            if object["spec"]["storageClassName"].is_null() {
                map_at(object, &["metadata", "annotations"])
                    .insert("volume.beta.kubernetes.io/storage-class".to_owned(), HASH.into());
            }
            map_at(object, &["spec"]).entry("volumeName").or_insert(HASH.into());
            object["status"] = json!({"phase": "Bound", "capacity": object["spec"]["resources"]["requests"]});
        }
        objects::apply::CRD => object["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]}),
        _ if Kind::of_object(object).is_some_and(Kind::runs_once) => {
            object["status"] = json!({"phase": "Succeeded", "conditions": [{"type": "Complete", "status": "True"}]});
        }
        _ => {}
    }
}

/// Its ready pods, and the ReplicaSet between.
fn running(workload: &mut Value) -> Vec<Value> {
    let Some(kind) = Kind::of_object(workload).filter(|kind| kind.keeps_running()) else { return Vec::new() };
    let key = ObjectKey::of(workload);
    let reference = |object: &Value| json!([{"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"], "controller": true}]);
    let count = workload["spec"]["replicas"].as_u64().unwrap_or(1).min(MOST_PODS);
    let mut template = kind.template(workload).clone();
    if !template["spec"].is_object() {
        return Vec::new();
    }
    let (mut all, mut owner) = (Vec::new(), reference(workload));
    if let Some(revisions) = kind.revisions() {
        map_at(&mut template, &["metadata", "labels"]).insert(revisions.pod_label.to_owned(), HASH.into());
        workload["status"] =
            json!({"currentRevision": HASH, "updateRevision": HASH, "currentPodHash": HASH, "stableRS": HASH});
        if revisions.pod_label != REVISION_HASH_LABEL {
            let metadata = json!({"name": format!("{}-{HASH}", key.name), "namespace": key.namespace, "labels": template["metadata"]["labels"], "ownerReferences": owner});
            let spec = json!({"replicas": count, "selector": workload["spec"]["selector"], "template": template});
            all.push(
                json!({"apiVersion": "apps/v1", "kind": Kind::ReplicaSet.name(), "metadata": metadata, "spec": spec}),
            );
            owner = reference(&all[0]);
        }
    }
    let first = workload["spec"]["ordinals"]["start"]
        .as_u64()
        .unwrap_or((kind == Kind::PostgresCluster).into())
        .min(u32::MAX.into());
    for ordinal in first..first + count {
        let name = format!("{}-{ordinal}", key.name);
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        let own = [
            ("name", name.as_str().into()),
            ("namespace", key.namespace.as_str().into()),
            ("ownerReferences", owner.clone()),
        ];
        map_at(&mut pod, &["metadata"]).extend(own.map(|(field, value)| (field.to_owned(), value)));
        if kind.has_ordinals() {
            let own = [
                ("statefulset.kubernetes.io/pod-name", name.clone()),
                ("apps.kubernetes.io/pod-index", ordinal.to_string()),
            ];
            map_at(&mut pod, &["metadata", "labels"])
                .extend(own.map(|(label, value)| (label.to_owned(), value.into())));
        }
        let claims =
            items(&workload["spec"]["volumeClaimTemplates"]).iter().map(|claim| text(&claim["metadata"]["name"]));
        let own = items(&workload["spec"]["instanceClaims"]).iter().map(|claim| text(&claim["metadata"]["name"]));
        let claims = claims.map(|claim| (claim.to_owned(), format!("{claim}-{name}")));
        let claims = claims.chain(own.map(|claim| (claim.replace("{pod}", "own"), claim.replace("{pod}", &name))));
        let claims =
            claims.map(|(volume, claim)| json!({"name": volume, "persistentVolumeClaim": {"claimName": claim}}));
        pod["spec"]["volumes"] = items(&template["spec"]["volumes"]).iter().cloned().chain(claims).collect();
        pod["spec"]["nodeName"] = HASH.into();
        pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        all.push(pod);
    }
    all
}

/// The workloads that an operator makes of its resource, unless that is a whole workload itself.
fn lowered(resource: &Value, objects: &[Value]) -> Vec<Value> {
    let Some(operator) = Kind::of_object(resource).and_then(Kind::operator) else { return Vec::new() };
    let source = (operator.source)(resource).and_then(|key| objects.iter().find(|other| ObjectKey::of(other) == key));
    if operator.has_template && source.is_none() {
        return Vec::new();
    }
    (operator.lower)(resource, source.unwrap_or(&Value::Null)).unwrap_or_default().iter().map(normal).collect()
}
