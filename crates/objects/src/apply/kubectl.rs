//! `kubectl apply`.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::json::{remove, text};
use super::writer::{Merge, Method, Writer};
use super::{ApiServer, Offline};
use crate::change::{Change, Origin};
use crate::redact::LAST_APPLIED;
use crate::{Document, FieldPath, ObjectKey, Snapshot};

/// What `kubectl apply` would write. Objects that name no namespace go to `namespace`.
pub fn kubectl(documents: &[Document], snapshot: &Snapshot, namespace: &str) -> Change {
    kubectl_on(&Offline, documents, snapshot, namespace)
}

/// As [`kubectl`], with a live API server to ask.
pub fn kubectl_on(server: &dyn ApiServer, documents: &[Document], snapshot: &Snapshot, namespace: &str) -> Change {
    let mut documents = super::in_namespace(documents, snapshot, server, namespace);
    let mut writer = Writer::new(snapshot, server);
    let mut applied = FxHashMap::<ObjectKey, Value>::default();
    writer.begin(None);
    for document in &mut documents {
        remove(&mut document.value, "/metadata/annotations", LAST_APPLIED);
        let (key, name) = (ObjectKey::of(&document.value), FieldPath::dotted("metadata.name"));
        if key.name.is_empty() {
            writer.reject(document, &name, "cannot use generate name with apply".to_owned());
            continue;
        }
        let earlier = applied.insert(key, document.value.clone());
        if earlier.is_some() {
            let message = "it is given more than once, and the last one wins".to_owned();
            writer.note("duplicate-object", document, &name, message, Origin::Introduced);
        }
        let mut previous = earlier.unwrap_or_else(|| last_applied(&writer.live(&key).unwrap_or_default()));
        // kubectl always sends its own annotation, so it never deletes the map that holds it.
        for manifest in [&mut previous, &mut document.value] {
            if manifest["metadata"].is_object() && manifest["metadata"]["annotations"].is_null() {
                manifest["metadata"]["annotations"] = serde_json::json!({});
            }
        }
        if writer.write(document, Method { merge: Merge::Kubectl, previous: &previous, strict: true, anew: false }) {
            writer.kinds.learn(&document.value);
        }
    }
    writer.finish(&documents)
}

fn last_applied(live: &Value) -> Value {
    text(&live["metadata"]["annotations"][LAST_APPLIED]).parse().ok().filter(Value::is_object).unwrap_or_default()
}
