//! An object as the API server would store it: defaulted, with canonical quantities, less what means nothing.

use base64::Engine;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::json::{map_at, remove, text};
use super::{defaults, schemas};
use crate::Quantity;
use crate::schema::{self, Field, Type};

/// Defaults an object, and drops nulls, empty lists and the zeros that the API server does not keep. Of a custom
/// kind, only the nulls.
pub fn normal(object: &Value) -> Value {
    settle(object, Spelling::Canonical)
}

/// A pod template in a form where `==` is the Deployment controller's equality. As there, `affinity: {}` differs
/// from no affinity, and `1Gi` equals `1073741824`.
pub fn normal_template(template: &Value) -> Value {
    let mut template = template.clone();
    remove(&mut template, "/metadata/labels", "pod-template-hash");
    remove(&mut template, "/metadata/labels", "rollouts-pod-template-hash");
    remove(&mut template, "/metadata", "creationTimestamp");
    remove(&mut template, "", "$patch");
    map_at(&mut template, &[]);
    walk(&mut template, &schema::POD_TEMPLATE, Spelling::ByAmount);
    template
}

/// As [`normal`], with equal quantities spelt the same.
pub(crate) fn comparable(object: &Value) -> Value {
    settle(object, Spelling::ByAmount)
}

/// Part of an object, as [`comparable`] would leave it.
pub(crate) fn comparable_part(value: &Value, field: &'static Field) -> Value {
    let mut value = value.clone();
    walk(&mut value, field, Spelling::ByAmount);
    value
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Canonical,
    ByAmount,
}

fn settle(object: &Value, spelling: Spelling) -> Value {
    let mut object = at_stored_version(object);
    let root = schema::root_of(&object);
    if let Some(metadata) = object.get_mut("metadata")
        && root.is_any()
    {
        walk(metadata, &schema::METADATA, spelling);
    }
    if root.struct_name() == "core.Secret"
        && let Some(Value::Object(plain)) = remove(&mut object, "", "stringData")
    {
        let encode =
            |(key, value): (String, Value)| (key, base64::prelude::BASE64_STANDARD.encode(text(&value)).into());
        map_at(&mut object, &["data"]).extend(plain.into_iter().map(encode));
    }
    walk(&mut object, root, spelling);
    object
}

/// An autoscaler written as `autoscaling/v1`, in the form that the API server lists it in.
pub(crate) fn at_stored_version(object: &Value) -> Value {
    let mut object = object.clone();
    if object["kind"] == "HorizontalPodAutoscaler" && object["apiVersion"] == "autoscaling/v1" {
        object["apiVersion"] = "autoscaling/v2".into();
        if let Some(target) = remove(&mut object, "/spec", "targetCPUUtilizationPercentage").filter(Value::is_number) {
            object["spec"]["metrics"] = json!([defaults::cpu_metric(target)]);
        }
    }
    object
}

fn walk(value: &mut Value, field: &'static Field, spelling: Spelling) {
    match (&field.ty, value) {
        (Type::Struct(name), Value::Object(fields)) => walk_struct(name, fields, field, spelling),
        (Type::Map(inner), Value::Object(entries)) => {
            entries.values_mut().for_each(|value| held(value, inner, spelling))
        }
        (Type::List(inner), Value::Array(items)) => {
            for value in items.iter_mut() {
                held(value, inner, spelling);
            }
        }
        (Type::Quantity, value) => respell(value, field, spelling),
        (Type::Bytes, Value::String(encoded)) => encoded.retain(|c| c != '\n' && c != '\r'),
        (Type::Any, value @ (Value::Object(_) | Value::Array(_))) => *value = super::json::without_nulls(value),
        _ => {}
    }
}

/// In a map or a list, the API server reads null as the type's zero.
fn held(value: &mut Value, field: &'static Field, spelling: Spelling) {
    if value.is_null() {
        *value = match field.ty {
            Type::Text | Type::Bytes => "".into(),
            Type::Int32 | Type::Int64 | Type::Quantity => 0.into(),
            Type::List(_) => json!([]),
            _ => json!({}),
        };
    }
    walk(value, field, spelling);
}

fn walk_struct(name: &str, fields: &mut Map<String, Value>, field: &'static Field, spelling: Spelling) {
    fields.retain(|key, value| !key.starts_with('$') && !is_unset(name, key, value, field.child(key)));
    for child in field.fields().iter().filter(|child| child.inline || child.default.is_some()) {
        fields.entry(child.name).or_insert_with(|| child.default.map_or_else(|| json!({}), Value::from));
    }
    defaults::fill(name, fields);
    fields.retain(|key, value| {
        let child = field.child(key);
        if child.name == "volumeClaimTemplates" {
            for claim in super::json::items_mut(Some(value)) {
                for key in ["apiVersion", "kind", "status"].iter() {
                    remove(claim, "", key);
                }
            }
        }
        walk(value, child, spelling);
        if child.name == "openAPIV3Schema" {
            schemas::settle(value, spelling == Spelling::Canonical);
        }
        !(child.inline && value.as_object().is_some_and(Map::is_empty))
    });
}

/// Whether the API server stores this just as it stores no value. OpenAPI does not say which scalars it holds by
/// pointer, where zero differs from absent, so those are listed here.
fn is_unset(owner: &str, key: &str, value: &Value, field: &Field) -> bool {
    match value {
        Value::Null => true,
        _ if field.is_any() => false,
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty() && matches!(field.ty, Type::Map(_)),
        Value::String(text) if text.is_empty() => match key {
            "storageClassName" => owner != "core.PersistentVolumeClaimSpec",
            "value" => owner != "core.PodDNSConfigOption",
            "fsType" => owner != "core.CSIVolumeSource",
            _ => !matches!(
                key,
                "runtimeClassName" | "ingressClassName" | "volumeAttributesClassName" | "whenUnsatisfiable"
            ),
        },
        Value::Bool(false) => match key {
            "readOnly" => owner != "core.CSIVolumeSource",
            "deprecated" | "preserveUnknownFields" => owner.starts_with("apiextensions."),
            "hostNetwork" | "hostPID" | "hostIPC" | "stdin" | "stdinOnce" | "tty" | "paused" | "unschedulable" => true,
            _ => matches!(key, "publishNotReadyAddresses" | "globalDefault" | "chapAuthDiscovery" | "chapAuthSession"),
        },
        _ if *value == 0 => match key {
            "partition" => owner.starts_with("core."),
            "priority" => owner.starts_with("apiextensions."),
            "terminationGracePeriodSeconds" => false,
            "hostPort" | "nodePort" | "healthCheckNodePort" | "targetPort" | "minReadySeconds" | "number" => true,
            _ => owner == "core.Probe",
        },
        _ => false,
    }
}

fn respell(value: &mut Value, field: &Field, spelling: Spelling) {
    let Ok(mut quantity) = Quantity::deserialize(&*value) else { return };
    // Only the values of a resource list have no name, and only those are rounded.
    if field.name.is_empty() {
        quantity = quantity.rounded_to_milli();
    }
    let mut spelt = quantity.to_string();
    if spelling == Spelling::ByAmount && Quantity::from_milli(quantity.milli()) == quantity {
        let decimal = Quantity::from_milli(quantity.milli()).to_string();
        let binary =
            format!("{}Ki", quantity.units() / 1024).parse::<Quantity>().ok().filter(|binary| *binary == quantity);
        spelt =
            binary.map(|binary| binary.to_string()).filter(|binary| binary.len() < decimal.len()).unwrap_or(decimal);
    }
    *value = spelt.into();
}
