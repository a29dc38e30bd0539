//! An app that no other renders.

use objects::Document;
use serde_json::{Value, json};

use crate::repo::Side;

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
}

pub fn document(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Document {
    let value = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec});
    Document { value, source: Default::default() }
}
