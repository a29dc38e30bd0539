//! Exported admission policies. Every format can be applied as it is.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::json::Wire;

/// A Kubernetes `List`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policies {
    api_version: &'static str,
    kind: &'static str,
    /// In the order to apply them.
    items: Vec<Value>,
}

impl Wire for Policies {
    const NAME: &'static str = "policy";
}

impl Policies {
    pub fn new(items: Vec<Value>) -> Self {
        Self { api_version: "v1", kind: "List", items }
    }

    pub fn text(&self) -> String {
        self.items.iter().map(objects::manifest::to_yaml).collect::<Vec<_>>().join("---\n")
    }

    pub fn markdown(&self) -> String {
        crate::markdown::code_block("yaml", &self.text())
    }
}
