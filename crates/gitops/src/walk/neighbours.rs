//! Apps that the merge leaves alone, but whose objects have to do with one that it changes. Their files mention it.

use std::collections::{BTreeMap, BTreeSet};

use objects::apply::is_version_label;
use objects::apply::json::{entries, items, text};
use objects::workload::Kind;
use objects::{FieldPath, ObjectKey};
use serde_json::Value;

use super::node::Node;
use crate::repo::Side;

/// Words that are all in one file.
pub type Mention = Vec<String>;

pub fn has_one(node: &Node, mentions: &BTreeSet<Mention>) -> bool {
    node.latest().inputs().iter().any(|file| {
        let text = file.text();
        mentions.iter().any(|words| words.iter().all(|word| text.contains(word)))
    })
}

/// A cluster shows what stands beside an app's objects. With none, only the other apps' renderings do.
pub fn mentions(node: &Node, has_cluster: bool) -> Vec<Mention> {
    if node.kind.only_lists() || node.versions.iter().flatten().any(|version| version.rendered().is_none()) {
        return Vec::new();
    }
    let objects = |side| -> BTreeMap<_, _> {
        let documents = node.on(side).and_then(|version| version.rendered()).into_iter().flat_map(|all| &all.documents);
        documents.map(|document| (ObjectKey::of(&document.value), &document.value)).collect()
    };
    let (base, head) = (objects(Side::Base), objects(Side::Head));
    let mut all = Vec::new();
    for key in base.keys().chain(head.keys()).collect::<BTreeSet<_>>() {
        let [old, new] = [&base, &head].map(|objects| objects.get(key).copied().unwrap_or(&Value::Null));
        if old.is_null() {
            all.push(definition_of(key));
        }
        if old != new && !has_cluster {
            match Kind::of(key) {
                Some(kind) => all.extend(of_pods(*key, kind.template(old), kind.template(new))),
                None if key.kind == "Service" => all.extend(of_service(key, &old["spec"], &new["spec"])),
                None if is_setting(key) && !old.is_null() => all.push(vec![key.name.to_string()]),
                None => {}
            }
        }
    }
    all
}

fn is_setting(key: &ObjectKey) -> bool {
    matches!(key.qualified_kind().as_str(), "ConfigMap" | "Secret")
}

fn definition_of(key: &ObjectKey) -> Mention {
    vec![format!("kind: {}", key.kind), key.name.to_string()]
}

/// The Services that selected them, and what they newly need.
fn of_pods(key: ObjectKey, old: &Value, new: &Value) -> Vec<Mention> {
    let ports = |template: &Value| {
        Value::from_iter(items(&template["spec"]["containers"]).iter().map(|one| one["ports"].clone()))
    };
    let mut all = Vec::new();
    for (label, value) in entries(&old["metadata"]["labels"])
        .filter(|(label, _)| !is_version_label(&FieldPath::dotted("metadata.labels").key(label.as_str()).to_string()))
    {
        if new["metadata"]["labels"][label] != *value || ports(old) != ports(new) {
            all.push(vec!["kind: Service".to_owned(), label.clone(), text(value).to_owned()]);
        }
    }
    let known = twin::needed_objects(key, old);
    let added = twin::needed_objects(key, new).into_iter().filter(|needed| !known.contains(needed));
    all.extend(added.map(|needed| vec![needed.kind.to_string(), needed.name.to_string()]));
    all
}

/// The routes that lead to it, and the pods that it selects.
fn of_service(key: &ObjectKey, old: &Value, new: &Value) -> Vec<Mention> {
    let mut all = Vec::new();
    if old.is_null() || (old["ports"] == new["ports"] && old["selector"] == new["selector"]) {
        return all;
    }
    all.extend(["kind: Ingress", "backendRefs"].map(|route| vec![route.to_owned(), key.name.to_string()]));
    for selector in [&old["selector"], &new["selector"]] {
        let labels = entries(selector).flat_map(|(label, value)| [label.clone(), text(value).to_owned()]);
        all.push(labels.chain(["containers".to_owned()]).collect());
    }
    all.retain(|words| words.len() > 1);
    all
}
