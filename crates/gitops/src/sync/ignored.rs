//! An Application's `ignoreDifferences`.

use objects::apply::json::{entries, items, map_at, text};
use objects::source::Step;
use objects::{FieldPath, ObjectKey};
use serde_json::Value;

use crate::values::{given, glob_matches, words};

/// The fields of an object that the rules cover, and whether some rule could not be read.
pub fn fields(rules: &Value, object: &Value, live: &Value) -> (Vec<FieldPath>, bool) {
    let key = ObjectKey::of(object);
    let applies = |rule: &&Value| {
        glob_matches(text(&rule["group"]), &key.group, true)
            && glob_matches(text(&rule["kind"]), &key.kind, true)
            && given(&rule["name"]).is_none_or(|name| key.name == name)
            && given(&rule["namespace"]).is_none_or(|namespace| key.namespace == namespace)
    };
    let (mut found, mut is_in_doubt) = (Vec::new(), false);
    for rule in items(rules).iter().filter(applies) {
        for pointer in words(&rule["jsonPointers"]) {
            let parts: Vec<_> =
                pointer.split('/').skip(1).map(|part| part.replace("~1", "/").replace("~0", "~")).collect();
            follow(&parts, object, FieldPath::default(), &mut found);
        }
        for expression in words(&rule["jqPathExpressions"]) {
            is_in_doubt |= expression.contains(['|', '(']);
            if !expression.contains(['|', '(']) {
                follow(&jq_parts(expression), object, FieldPath::default(), &mut found);
            }
        }
        for manager in words(&rule["managedFieldsManagers"]) {
            let all = items(&live["metadata"]["managedFields"]);
            all.iter()
                .filter(|entry| entry["manager"] == manager)
                .for_each(|entry| owned(&entry["fieldsV1"], FieldPath::default(), &mut found));
            found.extend(
                (all.is_empty() && manager == "kube-controller-manager").then(|| FieldPath::dotted("spec.replicas")),
            );
        }
    }
    (found, is_in_doubt)
}

/// Reads `.a["b.c"][]?.d`, with `*` for every item.
fn jq_parts(expression: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for (at, piece) in expression.split('"').enumerate() {
        if at % 2 == 1 {
            parts.push(piece.to_owned());
        } else {
            parts.extend(
                piece
                    .replace("[]", ".*")
                    .split(['.', '[', ']', '?', ' '])
                    .filter(|part| !part.is_empty())
                    .map(str::to_owned),
            );
        }
    }
    parts
}

fn follow(parts: &[String], value: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    let Some((first, rest)) = parts.split_first() else { return found.push(path) };
    if !value.is_array() {
        return follow(rest, &value[first], path.key(first), found);
    }
    for (at, item) in items(value).iter().enumerate().filter(|(at, _)| first == "*" || first.parse() == Ok(*at)) {
        follow(rest, item, path.clone().index(at), found);
    }
}

fn owned(set: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    if entries(set).next().is_none() && !path.0.is_empty() {
        return found.push(path);
    }
    for (key, below) in entries(set).filter_map(|(key, below)| Some((key.strip_prefix("f:")?, below))) {
        owned(below, path.clone().key(key), found);
    }
}

/// The manifest with the live object's values in these fields.
pub fn keeping(manifest: &Value, live: &Value, fields: &[FieldPath]) -> Value {
    let mut kept = manifest.clone();
    for field in fields {
        let Some((last, above)) = field.0.split_last() else { continue };
        match (FieldPath(above.to_vec()).get_mut(&mut kept), last, field.get(live)) {
            (Some(parent @ Value::Object(_)), Step::Key(key), Some(value)) => {
                drop(map_at(parent, &[]).insert(key.clone(), value.clone()))
            }
            (Some(Value::Object(parent)), Step::Key(key), None) => drop(parent.shift_remove(key)),
            (Some(Value::Array(list)), Step::Index(at), Some(value)) if *at < list.len() => list[*at] = value.clone(),
            _ => {}
        }
    }
    kept
}
