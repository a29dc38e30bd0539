//! What differs between two states of an object, field by field.

use serde_json::Value;

use super::json::{entries, remove};
use super::merge::{identity, places};
use super::normal::comparable_part;
use crate::FieldPath;
use crate::credentials::MASK;
use crate::redact::LAST_APPLIED;
use crate::schema::{self, Field, Type};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldChange {
    /// A list item's index is the one that it has afterwards, or had before if it goes.
    pub path: FieldPath,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// Compares two objects (or `Null` for none) as they are given; pass them through [`super::normal`] first unless
/// they come from an [`crate::change::Edit`]. Status and what the API server sets in metadata are left out, a
/// Secret's values read [`MASK`], and a hash from a snapshot stays a hash.
pub fn diff(before: &Value, after: &Value) -> Vec<FieldChange> {
    let either = if after.is_null() { before } else { after };
    let mut changes = Vec::new();
    compare(&FieldPath::default(), &authored(before), &authored(after), schema::root_of(either), &mut changes);
    if either["kind"] == "Secret" {
        let is_open = |path: &FieldPath| {
            let path = path.to_string();
            !["data", "stringData", "metadata.annotations"].iter().any(|secret| path.starts_with(secret))
        };
        for change in changes.iter_mut().filter(|change| !is_open(&change.path)) {
            change.before.iter_mut().chain(&mut change.after).for_each(mask);
        }
    }
    changes
}

/// The two pod templates' differences, with paths from the template down.
pub fn diff_templates(before: &Value, after: &Value) -> Vec<FieldChange> {
    let (before, after) = (super::normal_template(before), super::normal_template(after));
    let mut changes = Vec::new();
    compare(&FieldPath::default(), &before, &after, &schema::POD_TEMPLATE, &mut changes);
    changes
}

/// Whether a field is one that every new version of a chart changes on every object.
pub fn is_version_label(field: &str) -> bool {
    ["labels[helm.sh/chart]", "labels[app.kubernetes.io/version]", "labels.chart"]
        .iter()
        .any(|end| field.strip_prefix("metadata.") == Some(end))
}

fn mask(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(mask),
        _ => *value = MASK.into(),
    }
}

/// An object less what the cluster writes into it.
pub(crate) fn authored(object: &Value) -> Value {
    const SERVER_SET: [&str; 8] = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "managedFields",
        "selfLink",
    ];
    const BOOKKEEPING: [&str; 3] =
        [LAST_APPLIED, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];
    let kept = entries(object).filter(|(key, _)| !matches!(key.as_str(), "status" | "apiVersion" | "kind"));
    let mut object = Value::Object(kept.map(|(key, value)| (key.clone(), value.clone())).collect());
    SERVER_SET.iter().for_each(|key| drop(remove(&mut object, "/metadata", key)));
    BOOKKEEPING.iter().for_each(|key| drop(remove(&mut object, "/metadata/annotations", key)));
    if entries(&object["metadata"]["annotations"]).next().is_none() {
        remove(&mut object, "/metadata", "annotations");
    }
    object
}

fn compare(path: &FieldPath, before: &Value, after: &Value, field: &'static Field, changes: &mut Vec<FieldChange>) {
    // An absent map or keyed list is an empty one, so that each entry is a change of its own.
    let opens = field.inline || field.merge_key.is_some() || matches!(field.ty, Type::Map(_)) || path.0.len() <= 1;
    let both = |is: fn(&Value) -> bool| [before, after].iter().all(|side| is(side) || (opens && side.is_null()));
    if before == after {
        return;
    }
    if both(Value::is_object) {
        let gone = entries(before).filter(|(key, _)| after.get(key).is_none());
        // The API server keeps this old spelling equal to serviceAccountName.
        let is_alias = |key: &str| key == "serviceAccount" && field.struct_name() == "core.PodSpec";
        for (key, _) in entries(after).chain(gone).filter(|(key, _)| !is_alias(key)) {
            compare(&path.clone().key(key), &before[key], &after[key], field.child(key), changes);
        }
    } else if both(Value::is_array) && field.merge_key.is_some() {
        compare_keyed(path, super::json::items(before), super::json::items(after), field, changes);
    } else if let (Some(old), Some(new)) = (before.as_array(), after.as_array())
        && old.len() == new.len()
        && old.iter().chain(new).all(Value::is_object)
    {
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            compare(&path.clone().index(index), old, new, field.item(), changes);
        }
    } else if !matches!(field.ty, Type::Quantity) || comparable_part(before, field) != comparable_part(after, field) {
        let given = |value: &Value| Some(value.clone()).filter(|value| !value.is_null());
        changes.push(FieldChange { path: path.clone(), before: given(before), after: given(after) });
    }
}

fn compare_keyed(
    path: &FieldPath,
    before: &[Value],
    after: &[Value],
    field: &'static Field,
    changes: &mut Vec<FieldChange>,
) {
    let mut unmatched = places(before, field);
    unmatched.values_mut().for_each(|places| places.reverse());
    let mut order = Vec::new();
    for (index, item) in after.iter().enumerate() {
        let place = unmatched.get_mut(&identity(item, field)).and_then(Vec::pop);
        order.extend(place);
        compare(&path.clone().index(index), place.map_or(&Value::Null, |at| &before[at]), item, field.item(), changes);
    }
    let mut gone: Vec<_> = unmatched.into_values().flatten().collect();
    gone.sort_unstable();
    changes.extend(gone.into_iter().map(|at| FieldChange {
        path: path.clone().index(at),
        before: Some(before[at].clone()),
        after: None,
    }));
    // A new order alone makes a new pod template.
    if !order.is_sorted() {
        let key = field.merge_key.unwrap_or_default();
        let keys = |list: &[Value]| Some(list.iter().map(|item| item.get(key).unwrap_or(item).clone()).collect());
        changes.push(FieldChange { path: path.clone(), before: keys(before), after: keys(after) });
    }
}
