//! An app that no other renders.

use objects::{Document, FieldPath, ObjectKey, manifest};
use serde_json::{Value, json};

use crate::apps::AppKind;
use crate::failure::Failure;
use crate::repo::{Place, Side};

#[derive(Clone)]
pub struct Root {
    /// The cluster where its tool runs.
    pub home: String,
    /// By [`Side`].
    pub definitions: [Option<Document>; 2],
}

impl Root {
    pub fn on(&self, side: Side) -> Option<&Document> {
        self.definitions[side as usize].as_ref()
    }

    /// Why it is not found after the merge, if that is a mistake in its file and no deletion.
    pub fn fault(&self, head: &Place) -> Option<Failure> {
        let base = self.on(Side::Base).filter(|_| self.on(Side::Head).is_none())?;
        let file = head.file(base.source.file()?)?;
        let documents = match file.read().and_then(|bytes| Ok(manifest::parse(&file.path, &bytes)?)) {
            Ok(documents) => documents,
            Err(failure) => return Some(failure),
        };
        let key = ObjectKey::of(&base.value);
        let is_spoilt = |other: &&Document| match ObjectKey::of(&other.value) {
            own if AppKind::of(&own).is_some() => {
                (own.kind, own.name) == (key.kind, key.name) && !is_whole(&other.value)
            }
            own => own.name == key.name && other.value["spec"] == base.value["spec"],
        };
        let spoilt = documents.iter().find(is_spoilt)?;
        let why = format!("it is no longer a whole {}; its apiVersion, its kind or a key may be misspelt", key.kind);
        Some(Failure::Broken(why, spoilt.source.locate(&FieldPath::dotted("metadata.name"))))
    }
}

/// Whether a definition is more than a patch of one.
pub fn is_whole(definition: &Value) -> bool {
    let spec = &definition["spec"];
    ["destination", "generators", "sourceRef", "chartRef"].iter().any(|field| !spec[field].is_null())
        || spec["chart"]["spec"]["sourceRef"].is_object()
}

pub fn document(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Document {
    let value = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec});
    Document { value, source: Default::default() }
}
