//! `kubectl apply --prune`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::writer::{LIVE_NOT_READ, Writer};
use crate::redact::LAST_APPLIED;
use crate::{Document, ObjectKey};

/// Deletes what was once applied from the client's side and is not now, in the namespaces that the manifests reach.
pub fn prune(writer: &mut Writer<'_>, documents: &[Document], kinds: &[String], selects: impl Fn(&Value) -> bool) {
    if !writer.change.rejections.is_empty() {
        return;
    }
    let applied: BTreeSet<_> = documents.iter().map(|document| ObjectKey::of(&document.value)).collect();
    let namespaces: BTreeSet<_> = applied.iter().map(|key| key.namespace).filter(|name| !name.is_empty()).collect();
    let snapshot = writer.snapshot;
    for kind in kinds {
        if !namespaces.iter().all(|namespace| snapshot.header.has_all_in(kind, namespace)) {
            writer.skip(format!("which {} objects are pruned", kind.split('.').next().unwrap_or(kind)), LIVE_NOT_READ);
        }
        for stored in snapshot.all(kind).iter().filter(|stored| stored.mentions(LAST_APPLIED)) {
            let (key, value) = (stored.key(), stored.value());
            let is_reached = key.namespace.is_empty() || namespaces.contains(&key.namespace);
            let was_applied = value["metadata"]["annotations"][LAST_APPLIED].is_string();
            if is_reached && was_applied && selects(&value) && !applied.contains(&key) {
                writer.prune(&Document { value, source: Default::default() }, "kubectl", "not in the manifests");
            }
        }
    }
}
