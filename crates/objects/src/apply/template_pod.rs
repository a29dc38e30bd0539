//! A pod as a workload's controller would send it to the API server, for a dry run.

use serde_json::{Value, json};

use super::json::{items, map_at, text};
use super::normal_template;
use crate::ObjectKey;
use crate::change::Edit;
use crate::workload::{Kind, PodNames};

/// In the place of what a controller or the API server makes up, so that every run sends the same.
const HASH: &str = "xxxxxxxxxx";
const SUFFIX: &str = "xxxxx";
const UID: &str = "00000000-0000-4000-8000-000000000000";
/// The API server cuts a `generateName` to this before it adds a suffix.
const LONGEST_PREFIX: usize = 58;

pub struct TemplatePod {
    pub workload: ObjectKey,
    pub pod: Value,
    /// The name of its owner, if there is no such object yet.
    pub absent_owner: Option<String>,
}

impl TemplatePod {
    /// `None` unless the edit brings a new template.
    pub fn of(edit: &Edit) -> Option<Self> {
        let (kind, after) = (Kind::of(&edit.key)?, edit.after.as_ref()?);
        let before = edit.before.as_ref().filter(|_| !edit.recreates);
        let template = kind.template(after);
        let is_kept =
            |before: &Value| kind.runs_once() || normal_template(kind.template(before)) == normal_template(template);
        if !template["spec"].is_object() || before.is_some_and(is_kept) {
            return None;
        }
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": template["spec"]});
        for field in ["labels", "annotations", "finalizers"] {
            if let Some(value) = template["metadata"].get(field) {
                pod["metadata"][field] = value.clone();
            }
        }
        pod["metadata"]["namespace"] = edit.key.namespace.as_str().into();
        let name = edit.key.name.as_str();
        if kind.is_bare_pod() {
            pod["metadata"]["name"] = name.into();
            return Some(Self { workload: edit.key, pod, absent_owner: None });
        }

        let (owner, owner_name, uid) = match kind.pod_names() {
            PodNames::TwoSuffixes if kind.is_scheduled() => (Kind::Job, format!("{name}-{SUFFIX}"), None),
            PodNames::TwoSuffixes => (Kind::ReplicaSet, format!("{name}-{HASH}"), None),
            _ => (kind, name.to_owned(), before.and_then(|live| live["metadata"]["uid"].as_str())),
        };
        let ordinal = kind.has_ordinals().then(|| unused_ordinal(before, after));
        let prefix = format!("{owner_name}-");
        let pod_name = match ordinal {
            Some(ordinal) => format!("{prefix}{ordinal}"),
            None => prefix.chars().take(LONGEST_PREFIX).chain(SUFFIX.chars()).collect(),
        };
        let labels = map_at(&mut pod, &["metadata", "labels"]);
        for label in kind.added_labels() {
            let value = match label.rsplit('/').next().unwrap_or_default() {
                "job-name" => owner_name.clone(),
                "controller-uid" => UID.to_owned(),
                "pod-name" => pod_name.clone(),
                "pod-index" => ordinal.unwrap_or_default().to_string(),
                _ if kind.has_ordinals() => format!("{name}-{HASH}"),
                _ => HASH.to_owned(),
            };
            labels.entry(label).or_insert(value.into());
        }
        if kind.has_ordinals() {
            give_identity(&mut pod["spec"], &pod_name, &after["spec"]);
        }
        pod["metadata"]["name"] = pod_name.into();
        pod["metadata"]["generateName"] = prefix.into();
        let api_version = if owner == Kind::ReplicaSet { "apps/v1" } else { text(&after["apiVersion"]) };
        // With `blockOwnerDeletion`, some clusters would ask for a right that only controllers have.
        pod["metadata"]["ownerReferences"] = json!([{
            "apiVersion": api_version, "kind": owner.name(), "name": owner_name, "uid": uid.unwrap_or(UID),
            "controller": true,
        }]);
        Some(Self { workload: edit.key, pod, absent_owner: uid.is_none().then_some(owner_name) })
    }
}

/// The API server does not give back a pod whose name is in use.
fn unused_ordinal(before: Option<&Value>, after: &Value) -> u64 {
    let number = |value: &Value| value.as_u64().unwrap_or_default();
    let Some(live) = before else { return number(&after["spec"]["ordinals"]["start"]) };
    let count = number(&live["spec"]["replicas"]).max(number(&live["status"]["replicas"]));
    number(&live["spec"]["ordinals"]["start"]).saturating_add(count)
}

/// A StatefulSet's pod has a host name, and a volume for each claim template.
fn give_identity(spec: &mut Value, pod_name: &str, set: &Value) {
    spec["hostname"] = pod_name.into();
    spec["subdomain"] = set["serviceName"].clone();
    let claims: Vec<_> = items(&set["volumeClaimTemplates"]).iter().map(|claim| &claim["metadata"]["name"]).collect();
    let claimed = claims.iter().map(
        |name| json!({"name": name, "persistentVolumeClaim": {"claimName": format!("{}-{pod_name}", text(name))}}),
    );
    let others = items(&spec["volumes"]).iter().filter(|volume| !claims.contains(&&volume["name"])).cloned();
    spec["volumes"] = claimed.chain(others).collect();
}
