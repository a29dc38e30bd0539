//! What the kinds that an operator looks after have in common: each is *lowered* to the workloads that it stands for.

use serde_json::{Map, Value, json};

use crate::redact::digest;
use crate::source::Step;
use crate::{FieldPath, ObjectKey, Quantity};

/// On a lowered template: a digest of the settings that restart its pods, and that nothing else in it shows.
pub const SETTINGS_ANNOTATION: &str = "plimsoll.dev/operator-settings";
/// In a lowered template, where the operator chooses the image.
pub const DEFAULT_IMAGE: &str = "operator-default";

/// From a resource and its source, which is `Null` if it has none. The error says what cannot be told.
pub type Lower = fn(&Value, &Value) -> Result<Vec<Value>, String>;

/// From the resource before, if any, and after, and whether an object is known not to exist: the field at fault, and why.
pub type Refuse = fn(&Value, &Value, &dyn Fn(&ObjectKey) -> bool) -> Option<(FieldPath, String)>;

#[derive(Debug, Clone, Copy)]
pub struct Operator {
    pub name: &'static str,
    /// The name of its container, or of that container's image.
    pub program: &'static str,
    /// The resource holds a whole pod template, where a Deployment does.
    pub has_template: bool,
    /// Gives objects that are laid out as a Deployment or a StatefulSet is. One may be the resource itself.
    pub lower: Lower,
    /// The other object that its pods are made from.
    pub source: fn(&Value) -> Option<ObjectKey>,
    /// Whether the operator is told to leave it alone.
    pub is_paused: fn(&Value) -> bool,
    /// What it, or its webhook, does not accept.
    pub refusal: Refuse,
    /// The fields of a pod's `spec` that are copies, each with where the resource has it.
    pub copied: &'static [(&'static str, &'static str)],
}

impl Operator {
    /// An operator states how it differs from this.
    pub(super) const PLAIN: Self = Self {
        name: "",
        program: "",
        has_template: false,
        lower: |_, _| Ok(Vec::new()),
        source: |_| None,
        is_paused: |_| false,
        refusal: |_, _, _| None,
        copied: &[],
    };

    pub fn is_run_by(&self, container: &str, image: &str) -> bool {
        let last = image.split('@').next().and_then(|named| named.rsplit('/').next());
        container == self.program || last.and_then(|last| last.split(':').next()) == Some(self.program)
    }

    /// Where the resource has a field of what it is lowered to, if it has it as such.
    pub fn own_field(&self, lowered: &FieldPath) -> Option<FieldPath> {
        if self.has_template {
            return Some(lowered.clone());
        }
        let below = lowered.0.strip_prefix(&FieldPath::dotted("spec.template.spec").0[..])?;
        let moved = |from: FieldPath, to: &str| {
            let rest: &[Step] = below.strip_prefix(&from.0[..])?;
            Some(FieldPath([&FieldPath::dotted(to).0[..], rest].concat()))
        };
        let resources = FieldPath::dotted("containers").index(0).key("resources");
        moved(resources, "spec.resources")
            .or_else(|| self.copied.iter().find_map(|(from, to)| moved(FieldPath::dotted(from), to)))
    }

    /// A pod's `spec` with the copied fields.
    pub(super) fn pod_spec(&self, resource: &Value) -> Value {
        let mut spec = json!({});
        for (field, own) in self.copied {
            put(&mut spec, field, at(resource, own).clone());
        }
        spec
    }
}

/// `Null` where there is nothing.
pub fn at<'a>(value: &'a Value, keys: &str) -> &'a Value {
    keys.split('.').fold(value, |parent, key| &parent[key])
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn or(value: &Value, default: impl Into<Value>) -> Value {
    if value.is_null() { default.into() } else { value.clone() }
}

fn fields(value: &mut Value) -> &mut Map<String, Value> {
    if !value.is_object() {
        *value = Map::new().into();
    }
    value.as_object_mut().expect("made a map above")
}

fn place<'a>(value: &'a mut Value, keys: &str) -> &'a mut Value {
    keys.split('.').fold(value, |parent, key| fields(parent).entry(key).or_insert(Value::Null))
}

/// Sets a field, whatever is in the way. `Null` sets nothing.
pub fn put(value: &mut Value, keys: &str, new: Value) {
    if !new.is_null() {
        *place(value, keys) = new;
    }
}

pub fn push(value: &mut Value, keys: &str, item: Value) {
    let held = place(value, keys);
    *held = list(held).iter().cloned().chain([item]).collect();
}

/// The entries of all these maps. A later one wins.
pub fn joined<'a>(maps: impl IntoIterator<Item = &'a Value>) -> Value {
    let entries = maps.into_iter().filter_map(Value::as_object).flatten();
    Value::Object(entries.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// A count, or `default` where it is left out.
pub fn count(resource: &Value, keys: &str, default: u32) -> Result<u32, String> {
    match at(resource, keys) {
        Value::Null => Ok(default),
        given => given.as_u64().and_then(|count| u32::try_from(count).ok()).ok_or(format!("{keys}, which is no count")),
    }
}

/// For [`SETTINGS_ANNOTATION`]. The order of keys, and fields that are null, do not count.
pub fn settings(all: &Value) -> Value {
    fn sorted(value: &Value) -> Value {
        match value {
            Value::Object(fields) => {
                let mut entries: Vec<_> = fields.iter().filter(|(_, value)| !value.is_null()).collect();
                entries.sort_by_key(|(key, _)| *key);
                Value::Object(entries.into_iter().map(|(key, value)| (key.clone(), sorted(value))).collect())
            }
            Value::Array(items) => items.iter().map(sorted).collect(),
            other => other.clone(),
        }
    }
    json!({SETTINGS_ANNOTATION: digest("", &sorted(all).to_string())})
}

/// The fields of a map whose keys pass.
pub fn picked(map: &Value, is_wanted: impl Fn(&str) -> bool) -> Value {
    let entries = map.as_object().into_iter().flatten().filter(|(key, _)| is_wanted(key));
    Value::Object(entries.map(|(key, value)| (key.clone(), value.clone())).collect())
}

pub fn shrinks(before: &Value, after: &Value) -> bool {
    let size = |size| crate::api::view::<Quantity>(size).ok();
    size(before).zip(size(after)).is_some_and(|(before, after)| after < before)
}

/// What the `restricted` level of Pod Security asks of a container.
pub fn unprivileged() -> Value {
    json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}})
}

/// The condition of this type, or `Null`.
pub fn condition<'a>(resource: &'a Value, kind: &str) -> &'a Value {
    let mut all = list(&resource["status"]["conditions"]).iter();
    all.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// An operator's complaint, as a Deployment's status would have it.
pub fn complaint(condition: &Value) -> Value {
    joined([condition, &json!({"type": "ReplicaFailure", "status": "True"})])
}

/// `live` with the changes that lead from `old` to `new`, so that what its operator has added stays. Lists of things
/// with names are matched by name.
pub fn carry_over(live: &Value, old: &Value, new: &Value) -> Value {
    let is_named = |value: &Value| list(value).iter().all(|item| item["name"].is_string());
    match (live, new) {
        _ if old == new => live.clone(),
        (Value::Object(held), Value::Object(wanted)) => {
            let keys = held.keys().chain(wanted.keys().filter(|key| !held.contains_key(*key)));
            let merged = keys.map(|key| (key.clone(), carry_over(&live[key], &old[key], &new[key])));
            Value::Object(merged.filter(|(_, value)| !value.is_null()).collect())
        }
        (Value::Array(held), Value::Array(_) | Value::Null) if is_named(live) && is_named(old) && is_named(new) => {
            let find = |all, name: &Value| list(all).iter().find(|item| item["name"] == *name).unwrap_or(&Value::Null);
            let added = list(new).iter().filter(|item| find(live, &item["name"]).is_null()).cloned();
            let kept = held.iter().map(|item| carry_over(item, find(old, &item["name"]), find(new, &item["name"])));
            kept.filter(|item| !item.is_null()).chain(added).collect()
        }
        _ => new.clone(),
    }
}
