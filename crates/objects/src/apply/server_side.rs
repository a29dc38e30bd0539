//! Server-side apply: the merge, what is let go, and conflicts, all by `managedFields`.

use rustc_hash::FxHashSet;
use serde_json::{Map, Value};

use super::applier::{Absorb, Applier};
use super::json::{entries, items, text, without_nulls};
use super::merge::covers;
use super::normal::comparable_part;
use super::validate::Fault;
use crate::FieldPath;
use crate::redact::LAST_APPLIED;
use crate::schema::{Field, Type};

/// The part of one manager's field set that lies at some place of the object.
#[derive(Clone, Copy)]
struct Owner<'a> {
    entry: &'a Value,
    set: &'a Value,
    /// The applier, or a manager that it absorbs.
    is_applier: bool,
    /// To change one of its fields is a conflict.
    is_rival: bool,
}

impl Owner<'_> {
    fn holds_this(self) -> bool {
        self.set.get(".").is_some() || entries(self.set).next().is_none()
    }
}

fn owners(live: &Value, applier: Applier) -> Vec<Owner<'_>> {
    let owner = |entry| {
        let (is_own, is_absorbed) = (is_own(entry, applier), is_absorbed(entry, applier));
        // The API server lets the manager `kubectl`, and no other, change what was applied from the client's side.
        let is_excused = is_absorbed && applier.manager == Applier::KUBECTL_SERVER_SIDE.manager;
        Owner { entry, set: &entry["fieldsV1"], is_applier: is_own || is_absorbed, is_rival: !is_own && !is_excused }
    };
    items(&live["metadata"]["managedFields"]).iter().map(owner).collect()
}

/// An applier takes over what it wrote from the client's side when it first applies on the server's.
fn is_own(entry: &Value, applier: Applier) -> bool {
    entry["manager"] == applier.manager && entry["subresource"].is_null()
}

fn is_absorbed(entry: &Value, applier: Applier) -> bool {
    let manager = text(&entry["manager"]);
    let holds_last_applied =
        || entry["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{LAST_APPLIED}")].is_object();
    entry["subresource"].is_null()
        && match applier.absorb {
            Absorb::Nothing => false,
            Absorb::ClientSide => entry["operation"] == "Update" && holds_last_applied(),
            Absorb::Kubectl => manager.starts_with("kubectl") || manager == "before-first-apply",
        }
}

/// Whether the applier first rewrites who owns what, which a dry run does not show.
pub fn absorbs_any(live: &Value, applier: Applier) -> bool {
    items(&live["metadata"]["managedFields"]).iter().any(|entry| is_absorbed(entry, applier))
}

pub fn has_owners(live: &Value) -> bool {
    !items(&live["metadata"]["managedFields"]).is_empty()
}

fn below<'a>(owners: &[Owner<'a>], is_it: impl Fn(&str) -> bool) -> Vec<Owner<'a>> {
    let step = |owner: &Owner<'a>| Some(Owner { set: entries(owner.set).find(|(key, _)| is_it(key))?.1, ..*owner });
    owners.iter().filter_map(step).collect()
}

fn of_field<'a>(owners: &[Owner<'a>], name: &str) -> Vec<Owner<'a>> {
    below(owners, |key| key.strip_prefix("f:") == Some(name))
}

fn of_item<'a>(owners: &[Owner<'a>], identity: &Value) -> Vec<Owner<'a>> {
    let prefix = if identity.is_object() { "k:" } else { "v:" };
    below(owners, |key| {
        key.strip_prefix(prefix).is_some_and(|key| key.parse::<Value>().is_ok_and(|key| key == *identity))
    })
}

fn identity(item: &Value, list: &'static Field) -> Value {
    let Some(keys) = list.list_keys.filter(|keys| !keys.is_empty()) else { return item.clone() };
    let part = |key: &str| {
        let given = item.get(key).filter(|value| !value.is_null()).cloned();
        Some((key.to_owned(), given.or(list.item().child(key).default.map(Value::from))?))
    };
    Value::Object(keys.split('|').filter_map(part).collect())
}

/// The merged object, and each field that another manager owns and this would change.
pub fn apply(applier: Applier, wanted: &Value, live: &Value, root: &'static Field) -> (Value, Vec<Fault>) {
    let mut conflicts = Vec::new();
    let merged =
        merge(&without_nulls(wanted), live, root, &owners(live, applier), &FieldPath::default(), &mut conflicts);
    (merged, conflicts)
}

/// `wanted` is null inside a field that the applier lets go of and that another manager still has a part of.
fn merge(
    wanted: &Value,
    live: &Value,
    field: &'static Field,
    owners: &[Owner<'_>],
    path: &FieldPath,
    conflicts: &mut Vec<Fault>,
) -> Value {
    match live {
        Value::Object(held) if !field.is_atomic() && (wanted.is_object() || wanted.is_null()) => {
            let mut merged = Map::new();
            for (key, value) in held {
                let owners = of_field(owners, key);
                let is_let_go = !owners.is_empty() && owners.iter().all(|owner| owner.is_applier);
                if wanted.get(key).is_some() || !is_let_go {
                    let value =
                        merge(&wanted[key], value, field.child(key), &owners, &path.clone().key(key), conflicts);
                    merged.insert(key.clone(), value);
                }
            }
            merged.extend(
                entries(wanted)
                    .filter(|(key, _)| !held.contains_key(*key))
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
            merged.into()
        }
        Value::Array(held) if field.list_keys.is_some() => list(items(wanted), held, field, owners, path, conflicts),
        _ if wanted.is_null() || (field.is_any() && covers(live, wanted)) => live.clone(),
        _ => {
            let others = owners.iter().filter(|owner| owner.is_rival && owner.holds_this());
            for owner in others.filter(|_| comparable_part(wanted, field) != comparable_part(live, field)) {
                let through = owner.entry["subresource"].as_str().map(|name| format!(" with subresource {name:?}"));
                let complaint =
                    format!("conflict with {:?}{}", text(&owner.entry["manager"]), through.unwrap_or_default());
                conflicts.push(Fault { path: path.clone(), complaint });
            }
            wanted.clone()
        }
    }
}

fn list(
    wanted: &[Value],
    live: &[Value],
    field: &'static Field,
    owners: &[Owner<'_>],
    path: &FieldPath,
    conflicts: &mut Vec<Fault>,
) -> Value {
    let [named, held] = [wanted, live].map(|list| list.iter().map(|item| identity(item, field)).collect::<Vec<_>>());
    let mut extras = Vec::new();
    for (place, id) in held.iter().enumerate().filter(|(_, id)| !named.contains(id)) {
        let owners = of_item(owners, id);
        let is_anothers = owners.iter().any(|owner| !owner.is_applier && owner.holds_this());
        if is_anothers || !owners.iter().any(|owner| owner.is_applier) {
            extras.push((place, merge(&Value::Null, &live[place], field.item(), &owners, path, conflicts)));
        }
    }
    // An item that is another's stays ahead of the first of the applier's that it was ahead of.
    let (mut extras, mut merged) = (extras.into_iter().peekable(), Vec::new());
    let places: Vec<_> = named.iter().map(|id| held.iter().position(|other| other == id)).collect();
    for (index, (item, id)) in wanted.iter().zip(&named).enumerate() {
        let next_shared = places[index..].iter().flatten().next();
        while let Some((_, extra)) = extras.next_if(|(at, _)| next_shared.is_none_or(|place| at < place)) {
            merged.push(extra);
        }
        merged.push(match places[index] {
            Some(place) => {
                merge(item, &live[place], field.item(), &of_item(owners, id), &path.clone().index(index), conflicts)
            }
            None => item.clone(),
        });
    }
    merged.extend(extras.map(|(_, extra)| extra));
    merged.into()
}

/// Server-side apply refuses a list in which two items have one key, which a client-side patch lets through.
pub fn repeated_key(value: &Value, field: &'static Field, path: &FieldPath) -> Option<Fault> {
    match (&field.ty, value) {
        (Type::Struct(_), _) => {
            entries(value).find_map(|(key, value)| repeated_key(value, field.child(key), &path.clone().key(key)))
        }
        (Type::List(_), Value::Array(items)) => {
            let mut seen = FxHashSet::default();
            items.iter().enumerate().find_map(|(index, item)| {
                let path = path.clone().index(index);
                match field.list_keys.and_then(|_| seen.replace(identity(item, field).to_string())) {
                    Some(key) => Some(Fault { path, complaint: format!("duplicate entries for key {key}") }),
                    None => repeated_key(item, field.item(), &path),
                }
            })
        }
        _ => None,
    }
}
