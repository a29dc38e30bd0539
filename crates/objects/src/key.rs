//! An object's identity.

use std::fmt;

use serde_json::Value;

use crate::{Name, name};

/// Identifies an object whatever API version it is read at. The core group and a cluster-scoped object's namespace
/// are empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectKey {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
    pub group: Name,
}

impl ObjectKey {
    /// `qualified_kind` is spelt as in a snapshot's header: `Pod`, `Deployment.apps`.
    pub fn new(qualified_kind: &str, namespace: &str, object_name: &str) -> Self {
        let (kind, group) = qualified_kind.split_once('.').unwrap_or((qualified_kind, ""));
        Self { group: name(group), kind: name(kind), namespace: name(namespace), name: name(object_name) }
    }

    /// The key that an object states for itself; what it leaves out is empty.
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| name(value.as_str().unwrap_or_default());
        Self {
            group: name(group_of(object["apiVersion"].as_str().unwrap_or_default())),
            kind: text(&object["kind"]),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]),
        }
    }

    /// `Pod`, `Deployment.apps`.
    pub fn qualified_kind(&self) -> Name {
        qualify(&self.kind, &self.group)
    }
}

/// `Deployment/api`.
impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The group of an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn qualify(kind: &str, group: &str) -> Name {
    if group.is_empty() { name(kind) } else { name(&format!("{kind}.{group}")) }
}
