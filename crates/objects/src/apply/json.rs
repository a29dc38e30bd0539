//! Short ways to read and write JSON whose shape nobody has vouched for. None of them panics.

use serde_json::{Map, Value};

use crate::FieldPath;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn items_mut(value: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    value.and_then(Value::as_array_mut).into_iter().flatten()
}

/// The map at `keys`, made where something else or nothing is there.
pub fn map_at<'a>(value: &'a mut Value, keys: &[&str]) -> &'a mut Map<String, Value> {
    if !value.is_object() {
        *value = Map::new().into();
    }
    let Value::Object(fields) = value else { unreachable!("made a map above") };
    match keys {
        [] => fields,
        [first, rest @ ..] => map_at(fields.entry(*first).or_insert(Value::Null), rest),
    }
}

/// Whether an object has this label or annotation, with its value in any case.
pub fn is_marked(object: &Value, key: &str, value: &str) -> bool {
    ["labels", "annotations"].iter().any(|map| text(&object["metadata"][map][key]).eq_ignore_ascii_case(value))
}

/// Takes `key` out of the map at a JSON pointer.
pub fn remove(value: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    value.pointer_mut(pointer)?.as_object_mut()?.shift_remove(key)
}

/// Drops the nulls in maps, at any depth.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, value)| !value.is_null());
            Value::Object(kept.map(|(key, value)| (key.clone(), without_nulls(value))).collect())
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}

/// The place of each value that is neither a map nor a list.
pub fn scalars(value: &Value) -> Vec<FieldPath> {
    fn gather(value: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, field)| gather(field, path.clone().key(key), found)),
            Value::Array(items) => (0..).zip(items).for_each(|(at, item)| gather(item, path.clone().index(at), found)),
            _ => found.push(path),
        }
    }
    let mut found = Vec::new();
    gather(value, FieldPath::default(), &mut found);
    found
}

/// Where a workload keeps its pod spec, as a JSON pointer.
pub fn pod_spec_pointer(object: &Value) -> Option<&'static str> {
    let pointers = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/spec"];
    pointers.into_iter().find(|pointer| object.pointer(pointer).is_some_and(|spec| spec["containers"].is_array()))
}
