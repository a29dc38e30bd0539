//! Operators' resources that `[[kind]]` describes. Where one owns a workload, what it says is written to that, whose
//! template and strategy give the rest.

use objects::FieldPath;
use objects::apply::json::{entries, items, map_at};
use objects::apply::normal;
use objects::change::{Change, Edit, NotChecked};
use objects::config::{Config, KindSettings};
use serde_json::{Value, json};

use super::custom;
use super::write::{self, Write};
use crate::cluster::Cluster;

/// Marks in the change each resource that is accounted for, and gives the writes to the workloads that they own. One
/// whose change the settings do not describe is left as it is, and so is unknown.
pub fn lower(cluster: &Cluster, change: &mut Change, config: &Config) -> Vec<Write> {
    let mut writes = Vec::new();
    for step in 0..change.steps.len() {
        for at in 0..change.steps[step].edits.len() {
            let edit = &change.steps[step].edits[at];
            let Some(kind) = config.kind_of(&edit.key) else { continue };
            let edit = custom::as_last_released(change, edit).unwrap_or_else(|| edit.clone());
            let (key, owned) = (edit.key, cluster.owned_workloads(&edit.key));
            if !kind.has_pods {
                change.followed.insert(key);
                continue;
            }
            let both = edit.before.as_ref().zip(edit.after.as_ref());
            if both.is_some_and(|(before, after)| before["spec"] == after["spec"]) {
                continue;
            }
            let left = match (&edit.before, &edit.after) {
                (Some(before), Some(after)) => kind.undescribed(before, after),
                // Of a new one, only what would take room counts.
                (None, Some(after)) => {
                    let asks = |field: &FieldPath| field.get(after).is_some_and(|value| value["requests"].is_object());
                    kind.undescribed(&Value::Null, after).into_iter().filter(asks).collect()
                }
                (_, None) => Vec::new(),
            };
            let wants_pods = |object: &Value| kind.replicas_of(object) != Ok(Some(0));
            let obstacle = if !left.is_empty() {
                Some(format!("its [[kind]] says nothing of {}", crate::words::list(left)))
            } else if owned.len() > 1 && edit.after.is_some() {
                Some(format!("it owns {}, and a [[kind]] describes one workload", crate::words::list(&owned)))
            } else if owned.is_empty()
                && cluster.pods_of(&key).is_empty()
                && edit.before.as_ref().is_some_and(wants_pods)
            {
                Some("it should have some already, and no pod or workload names it as its owner".to_owned())
            } else {
                edit.after.as_ref().and_then(|after| kind.replicas_of(after).err())
            };
            if let Some(reason) = obstacle {
                change.undescribed.insert(key, reason.clone());
                change.not_checked.push(NotChecked { check: format!("the pods of {key}"), reason });
                continue;
            }
            if edit.before.is_none() && (!owned.is_empty() || !cluster.pods_of(&key).is_empty()) {
                let reason =
                    "the live one was not read, so only those that its [[kind]] names are compared with its pods";
                change
                    .not_checked
                    .push(NotChecked { check: format!("the other fields of {key}"), reason: reason.to_owned() });
            }
            if owned.is_empty() {
                change.declared.insert(key, kind.clone());
                change.steps[step].edits[at] = edit;
                continue;
            }
            change.followed.insert(key);
            for workload in owned.iter().filter_map(|key| cluster.snapshot.get(key)) {
                let live = normal(&workload.value());
                let after = edit.after.as_ref().map(|after| reconciled(kind, edit.before.as_ref(), after, &live));
                let edit = Edit::new(workload.key(), Some(live), after);
                writes.push(Write { step, edit, why: format!("through {key}") });
            }
        }
    }
    writes
}

/// The live workload as the operator will leave it.
fn reconciled(kind: &KindSettings, before: Option<&Value>, after: &Value, live: &Value) -> Value {
    let mut workload = live.clone();
    let replicas = kind.replicas_of(after).ok().flatten();
    let is_rescaled = before.is_none_or(|before| kind.replicas_of(before).ok().flatten() != replicas);
    if let Some(replicas) = replicas.filter(|_| is_rescaled && !live["spec"]["replicas"].is_null()) {
        map_at(&mut workload, &["spec"]).insert("replicas".to_owned(), replicas.into());
    }
    let old = before.map(|before| kind.template_of(before)).unwrap_or_default();
    if let Some(template) = workload.pointer_mut("/spec/template") {
        carry_over(template, &old, &kind.template_of(after));
    }
    if before.is_some_and(|before| kind.is_restarted(before, after)) {
        write::restart(&mut workload);
    }
    normal(&workload)
}

/// Makes in `live` the edits that lead from `old` to `new`, and keeps what the operator has added.
fn carry_over(live: &mut Value, old: &Value, new: &Value) {
    match (&mut *live, new) {
        _ if old == new => {}
        (Value::Object(fields), Value::Object(_)) => {
            for (key, _) in entries(old).filter(|(key, _)| new.get(key).is_none()) {
                match fields.get_mut(key) {
                    Some(held @ Value::Object(_)) => carry_over(held, &old[key], &json!({})),
                    Some(held @ Value::Array(_)) => carry_over(held, &old[key], &json!([])),
                    _ => drop(fields.shift_remove(key)),
                }
            }
            for (key, value) in
                entries(new).filter(|(key, value)| old[*key] != **value && (*key != "name" || *value != ""))
            {
                carry_over(fields.entry(key).or_insert(Value::Null), &old[key], value);
            }
        }
        (Value::Array(held), Value::Array(stated))
            if stated.iter().chain(items(old)).all(|item| item["name"].is_string()) =>
        {
            let is_in = |list: &[Value], item: &Value| list.iter().any(|other| other["name"] == item["name"]);
            held.retain(|item| !is_in(items(old), item) || is_in(stated, item));
            for item in stated {
                let was = items(old).iter().find(|was| was["name"] == item["name"]).unwrap_or(&Value::Null);
                match held.iter_mut().find(|own| item["name"] == "" || own["name"] == item["name"]) {
                    Some(own) => carry_over(own, was, item),
                    None => held.push(item.clone()),
                }
            }
        }
        (Value::Array(held), Value::Array(stated)) if stated.iter().chain(items(old)).all(is_toleration) => {
            held.retain(|item| !items(old).contains(item) || stated.contains(item));
            let added: Vec<_> = stated.iter().filter(|item| !held.contains(item)).cloned().collect();
            held.extend(added);
        }
        _ => *live = new.clone(),
    }
}

fn is_toleration(item: &Value) -> bool {
    item.is_object()
        && entries(item)
            .all(|(key, _)| ["key", "operator", "value", "effect", "tolerationSeconds"].contains(&key.as_str()))
}
