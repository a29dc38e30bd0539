//! Helm's hooks: each runs alone, in order of weight and name, on the state that the ones before it left.

use serde_json::Value;

use super::inventory::HookObject;
use super::{Inventory, Operation, finalizers};
use crate::apply::normal;
use crate::apply::writer::{Method, Writer};
use crate::change::Baseline;
use crate::workload::Kind;
use crate::{FieldPath, ObjectKey};

pub fn run(writer: &mut Writer<'_>, operation: &Operation<'_>, inventory: &Inventory, event: &str) {
    let hooks = inventory.hooks_at(event);
    for object in &hooks {
        let (key, document) = (ObjectKey::of(&object.document.value), &object.document);
        // Helm never deletes a CRD for a hook, as every object of its kind would go too.
        let anew = key.kind != "CustomResourceDefinition"
            && (object.hook.delete_policies.is_empty() || object.has_policy("before-hook-creation"));
        let is_server_side = operation.target.server_side;
        writer.begin(Some(event));
        if !anew && !is_server_side && writer.live(&key).is_some() {
            let message = format!(
                "the {event} hook {key} already exists; add before-hook-creation to its helm.sh/hook-delete-policy"
            );
            writer.reject(document, &FieldPath::dotted("metadata.name"), message);
            continue;
        }
        if anew && !finalizers::check(writer, operation, document, event) {
            continue;
        }
        if writer.write(document, Method { applier: operation.unforced_applier(), previous: &Value::Null, anew }) {
            writer.kinds.learn(&document.value);
            if let Some(step) = writer.change.steps.last_mut() {
                step.is_cleared = object.has_policy("hook-succeeded");
            }
            let earlier =
                predecessor(object, inventory).map(|earlier| normal(&writer.as_stored(&earlier.document.value)));
            let baseline = if operation.history.is_some() {
                Baseline::Earlier(earlier.unwrap_or_default())
            } else {
                Baseline::Unknown
            };
            writer.change.baselines.insert(key, baseline);
        }
    }
    // A Job or a pod that has succeeded takes no room, so its going needs no edit.
    writer.begin(Some(event));
    for object in hooks.iter().filter(|object| object.has_policy("hook-succeeded")) {
        let key = ObjectKey::of(&object.document.value);
        let runs_once = Kind::of(&key).is_some_and(Kind::runs_once);
        if !runs_once && key.kind != "CustomResourceDefinition" && writer.live(&key).is_some() {
            writer.delete(&object.document);
        }
    }
}

/// The same hook in the last revision: by name, or else as the one of its kind from its template.
fn predecessor<'a>(object: &HookObject, inventory: &'a Inventory) -> Option<&'a HookObject> {
    let alike = || inventory.base_hooks.iter().filter(|earlier| earlier.hook.kind == object.hook.kind);
    let is_gone = |earlier: &HookObject| !inventory.hooks.iter().any(|now| now.hook.name == earlier.hook.name);
    alike()
        .find(|earlier| earlier.hook.name == object.hook.name)
        .or_else(|| alike().find(|earlier| earlier.hook.path == object.hook.path && is_gone(earlier)))
}

impl HookObject {
    fn has_policy(&self, policy: &str) -> bool {
        self.hook.delete_policies.iter().any(|given| given == policy)
    }
}
