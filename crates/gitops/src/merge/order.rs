//! The order in which apps are written, and which must wait for which.

use std::collections::BTreeSet;

use objects::ObjectKey;
use objects::apply::CRD;
use objects::apply::json::{items, text};
use serde_json::Value;

use super::entry::Entry;
use crate::apps::AppKind;
use crate::repo::Side;
use crate::sync;
use crate::values::{given, words};

/// Each list holds places in the entries.
#[derive(Default, Clone)]
pub struct Links {
    /// By `dependsOn` or `needs`.
    pub needs: Vec<usize>,
    /// Those that delete an object which this one then creates.
    pub takes_from: Vec<usize>,
    /// Those that create a namespace or a CRD which it uses.
    pub builds_on: Vec<usize>,
    pub parents: Vec<usize>,
    pub children: Vec<usize>,
}

fn needed(entry: &Entry<'_>, other: &ObjectKey) -> bool {
    let (key, spec) = (entry.node.key, &entry.definition.value["spec"]);
    let depends = |on: &Value| {
        on["name"] == other.name.as_str()
            && given(&on["namespace"]).unwrap_or(&key.namespace) == other.namespace.as_str()
    };
    let needs = |id: &str| {
        let mut parts = id.rsplit('/');
        parts.next() == Some(&other.name)
            && parts.next().is_none_or(|namespace| namespace.is_empty() || other.namespace == namespace)
    };
    other.kind == key.kind
        && *other != key
        && (items(&spec["dependsOn"]).iter().any(depends) || words(&spec["needs"]).any(needs))
}

/// The names of the namespaces that it newly makes, and the kinds, each after a slash.
fn provided(entry: &Entry<'_>) -> BTreeSet<String> {
    let (definition, before) = (&entry.definition.value, entry.keys(Side::Base));
    let spec = &definition["spec"];
    let creates = sync::option(&Value::Null, spec, "CreateNamespace") == Some("true")
        || spec["install"]["createNamespace"] == true
        || spec["createNamespace"] == true;
    let new = entry.documents[1]
        .iter()
        .map(|document| (ObjectKey::of(&document.value), &document.value))
        .filter(|(key, _)| !before.contains(key));
    let named = new.filter_map(|(key, object)| match key.qualified_kind().as_str() {
        "Namespace" => Some(key.name.to_string()),
        CRD => Some(format!("/{}", text(&object["spec"]["names"]["kind"]))),
        _ => None,
    });
    named.chain((creates && before.is_empty()).then(|| entry.node.kind.namespace(definition).to_owned())).collect()
}

pub fn links(entries: &[Entry<'_>]) -> Vec<Links> {
    let mut all = vec![Links::default(); entries.len()];
    let differing: Vec<_> = (0..entries.len()).filter(|at| entries[*at].differs).collect();
    let dropped = |entry: &Entry<'_>| &entry.keys(Side::Base) - &entry.keys(Side::Head);
    let facts: Vec<_> = differing.iter().map(|at| (*at, dropped(&entries[*at]), provided(&entries[*at]))).collect();
    for (at, entry) in entries.iter().enumerate() {
        let parents: BTreeSet<_> = entry.node.versions.iter().flatten().filter_map(|version| version.parent).collect();
        all[at].parents =
            parents.iter().filter_map(|parent| entries.binary_search_by_key(parent, |other| other.at).ok()).collect();
        all[at].parents.clone().into_iter().for_each(|parent| all[parent].children.push(at));
        if entry.node.kind != AppKind::Application {
            all[at].needs = (0..entries.len()).filter(|other| needed(entry, &entries[*other].node.key)).collect();
        }
        let keys = entry.keys(Side::Head);
        for (other, dropped, provided) in facts.iter().filter(|(other, ..)| entry.differs && *other != at) {
            all[at].takes_from.extend((!dropped.is_disjoint(&keys)).then_some(*other));
            let uses = |key: &ObjectKey| {
                provided.contains(key.namespace.as_str()) || provided.contains(&format!("/{}", key.kind))
            };
            all[at].builds_on.extend((!provided.is_empty() && keys.iter().any(uses)).then_some(*other));
        }
    }
    all
}

/// Each after those that it is linked to, as far as there is no cycle.
pub fn sorted(links: &[Links]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; links.len()];
    // A stack, for a chain of `needs` may be long. The flag says that its links have been pushed.
    let mut open: Vec<_> = (0..links.len()).rev().map(|at| (at, false)).collect();
    while let Some((at, is_expanded)) = open.pop() {
        if is_expanded {
            order.push(at);
        } else if !std::mem::replace(&mut is_seen[at], true) {
            open.push((at, true));
            let Links { needs, takes_from, builds_on, parents, .. } = &links[at];
            let below = needs.iter().flat_map(|need| &links[*need].children);
            open.extend(
                builds_on
                    .iter()
                    .chain(takes_from)
                    .chain(below)
                    .chain(needs)
                    .chain(parents)
                    .map(|other| (*other, false)),
            );
        }
    }
    order
}
