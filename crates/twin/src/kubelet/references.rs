//! The ConfigMaps and Secrets without which the kubelet does not start a pod.

use objects::{FieldPath, ObjectKey};
use serde_json::Value;

use crate::cluster::Store;
use crate::refusal::Refusal;

struct Reference<'a> {
    kind: &'static str,
    name: &'a str,
    keys: Vec<&'a str>,
    /// The volume that it fills; `None` for the environment.
    volume: Option<&'a str>,
    field: FieldPath,
}

fn items<'a>(
    value: &'a Value,
    field: &FieldPath,
    list: &str,
) -> impl Iterator<Item = (&'a Value, FieldPath)> + use<'a> {
    let field = field.clone().key(list);
    value[list]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(move |(index, item)| (item, field.clone().index(index)))
}

/// The references that are not optional.
fn required(spec: &Value) -> Vec<Reference<'_>> {
    fn read<'a>(
        source: &'a Value,
        kind: &'static str,
        volume: Option<&'a str>,
        field: FieldPath,
    ) -> Option<Reference<'a>> {
        let name = source["name"].as_str().or(source["secretName"].as_str()).filter(|_| source["optional"] != true)?;
        let listed = source["items"].as_array().into_iter().flatten().chain([source]);
        Some(Reference { kind, name, keys: listed.filter_map(|item| item["key"].as_str()).collect(), volume, field })
    }
    let root = FieldPath::dotted("spec");
    let containers = || items(spec, &root, "initContainers").chain(items(spec, &root, "containers"));
    let mut found = Vec::new();
    for (kind, stem) in [("ConfigMap", "configMap"), ("Secret", "secret")] {
        for (volume, field) in items(spec, &root, "volumes") {
            // The kubelet sets up only the volumes that some container mounts.
            let mut mounts = containers().flat_map(|(container, field)| items(container, &field, "volumeMounts"));
            if mounts.any(|(mount, _)| mount["name"] == volume["name"]) {
                let projected = items(&volume["projected"], &field.clone().key("projected"), "sources");
                let sources = [(volume, field)].into_iter().chain(projected);
                found.extend(
                    sources.filter_map(|(source, at)| read(&source[stem], kind, volume["name"].as_str(), at.key(stem))),
                );
            }
        }
        let (whole, single) = (format!("{stem}Ref"), format!("{stem}KeyRef"));
        for (container, field) in containers() {
            found.extend(
                items(container, &field, "envFrom")
                    .filter_map(|(from, at)| read(&from[&whole], kind, None, at.key(&whole))),
            );
            let variables = container["env"].as_array().into_iter().flatten().enumerate();
            for (index, source) in variables.filter_map(|(at, one)| Some((at, one.get("valueFrom")?.get(&single)?))) {
                found.extend(read(
                    source,
                    kind,
                    None,
                    field.clone().key("env").index(index).key("valueFrom").key(&single),
                ));
            }
        }
    }
    found
}

/// What a pod of `owner` made from this template would wait for in vain.
pub fn missing_references(store: &Store<'_>, owner: ObjectKey, template: &Value) -> Vec<Refusal> {
    let check = |Reference { kind, name, keys, volume, field }| {
        let (key, lower) = (ObjectKey::new(kind, &owner.namespace, name), kind.to_lowercase());
        let fault = match store.value(&key) {
            // A controller publishes it in every namespace.
            None if name == "kube-root-ca.crt" => return None,
            None if store.lacks(&format!("{kind} references"), &key) => format!("{lower} {name:?} not found"),
            None => return None,
            // The token controller fills it in.
            Some(secret) if secret["type"] == "kubernetes.io/service-account-token" => return None,
            Some(object) => {
                let has =
                    |key: &&&str| ["data", "binaryData", "stringData"].iter().any(|map| object[map].get(key).is_some());
                match (keys.iter().find(|key| !has(key))?, volume, kind) {
                    (absent, None, _) => format!("couldn't find key {absent} in {kind} {}/{name}", key.namespace),
                    (absent, Some(_), "Secret") => format!("references non-existent secret key: {absent}"),
                    (absent, Some(_), _) => format!("configmap references non-existent config key: {absent}"),
                }
            }
        };
        let message =
            volume.map_or(fault.clone(), |volume| format!("MountVolume.SetUp failed for volume {volume:?} : {fault}"));
        (!store.may_yet_appear(&key, owner)).then_some(Refusal::at(message, field, Some(key)))
    };
    required(&template["spec"]).into_iter().filter_map(check).collect()
}

/// Every ConfigMap and Secret that a pod made from this template needs.
pub fn needed_objects(owner: ObjectKey, template: &Value) -> Vec<ObjectKey> {
    required(&template["spec"])
        .iter()
        .map(|reference| ObjectKey::new(reference.kind, &owner.namespace, reference.name))
        .collect()
}
