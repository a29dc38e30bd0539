//! Fixes for objects that are in no file of the user's: those of a chart, a kustomization or the cluster.

use objects::{FieldPath, ObjectKey, credentials, manifest};
use serde_json::{Value, json};

use super::Fixed;
use super::file::{CONTEXT, unified};
use crate::{Catalog, Object, Owner};

#[derive(Debug, Clone)]
pub struct Patch {
    pub object: ObjectKey,
    /// The template that it was rendered from. `None` for an object in the cluster.
    pub origin: Option<String>,
    /// RFC 6902 operations.
    pub operations: Vec<Value>,
    /// Objects to add.
    pub created: Vec<Value>,
    /// For a rendered object, the same as a diff of its YAML.
    pub diff: Option<String>,
    /// Who would undo the patch, or conflict with it, if it were made in the cluster.
    pub owner: Option<Owner>,
}

impl Patch {
    pub(super) fn new(catalog: &Catalog<'_>, object: Object<'_>, before: &Value, fixed: &Fixed) -> Self {
        let origin = catalog.locate(object, &FieldPath::default()).map(|(place, _)| place.file);
        let mut operations = Vec::new();
        compare("", before, &fixed.value, &mut operations);
        let diff = origin.as_ref().map(|origin| {
            let added = fixed.created.iter().map(|object| format!("---\n{}", manifest::to_yaml(object)));
            let [before, after] = [before, &fixed.value].map(|object| {
                let mut object = object.clone();
                credentials::hide(&mut object);
                manifest::to_yaml(&object)
            });
            let after: String = [after].into_iter().chain(added).collect();
            unified(&format!("{origin} ({}, as rendered)", object.key()), &before, &after, CONTEXT)
        });
        let owner = Owner::of(catalog, &object.key());
        Self { object: object.key(), origin, operations, created: fixed.created.clone(), diff, owner }
    }
}

fn compare(pointer: &str, before: &Value, after: &Value, operations: &mut Vec<Value>) {
    let inside = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
    match (before, after) {
        _ if before == after => {}
        (Value::Object(before), Value::Object(after)) => {
            let gone = before.keys().filter(|key| !after.contains_key(*key));
            operations.extend(gone.map(|key| json!({"op": "remove", "path": inside(key)})));
            for (key, value) in after {
                match before.get(key) {
                    Some(old) => compare(&inside(key), old, value, operations),
                    None => operations.push(json!({"op": "add", "path": inside(key), "value": value})),
                }
            }
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            for (at, (old, new)) in before.iter().zip(after).enumerate().filter(|(_, (old, new))| old != new) {
                // A container's place in its list may have changed by the time that the patch is applied.
                let item = inside(&at.to_string());
                operations.extend(
                    old.get("name").map(|name| json!({"op": "test", "path": format!("{item}/name"), "value": name})),
                );
                compare(&item, old, new, operations);
            }
        }
        _ => operations.push(json!({"op": "replace", "path": pointer, "value": after})),
    }
}
