//! One item of a snapshot, parsed without building a tree of values.

use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{self, Meta, Node, POD, Pod};
use crate::key::{group_of, qualify};
use crate::{Name, ObjectKey, name};

/// An object kept as JSON text, to be parsed by whoever needs more than its metadata.
#[derive(Debug, Clone)]
pub struct Stored {
    pub api_version: Name,
    pub kind: Name,
    pub metadata: Meta,
    json: Box<str>,
    /// Why a view of it could not be read, once one has failed.
    fault: OnceLock<Box<str>>,
}

impl Stored {
    pub fn key(&self) -> ObjectKey {
        let group = name(group_of(&self.api_version));
        ObjectKey { group, kind: self.kind, namespace: self.metadata.namespace, name: self.metadata.name }
    }

    pub fn qualified_kind(&self) -> Name {
        qualify(&self.kind, group_of(&self.api_version))
    }

    /// The whole object, with the `apiVersion` and `kind` that items of a typed list leave out.
    pub fn value(&self) -> Value {
        let mut value: Value = serde_json::from_str(&self.json).unwrap_or_default();
        if let Some(fields) = value.as_object_mut() {
            fields.entry("apiVersion").or_insert_with(|| self.api_version.as_str().into());
            fields.entry("kind").or_insert_with(|| self.kind.as_str().into());
        }
        value
    }

    /// Whether its JSON holds this text, which is far quicker to ask than to parse it.
    pub fn mentions(&self, text: &str) -> bool {
        self.json.contains(text)
    }

    /// Reads a typed view. The error names the object and the field.
    pub fn view<T: DeserializeOwned>(&self) -> Result<T, String> {
        let read = view_of(&self.json).map_err(|cause| self.describe(&cause));
        if let Err(cause) = &read {
            self.fault.get_or_init(|| cause.as_str().into());
        }
        read
    }

    pub(super) fn fault(&self) -> Option<&str> {
        self.fault.get().map(|cause| &**cause)
    }

    /// Names the object before what is wrong with it.
    pub fn describe(&self, cause: &str) -> String {
        let Meta { namespace, name, .. } = &self.metadata;
        let slash = if namespace.is_empty() { "" } else { "/" };
        format!("{} {namespace}{slash}{name}: {cause}", self.kind)
    }

    pub fn from_value(value: &Value) -> Result<Self, String> {
        let json = value.to_string();
        let head: Head = view_of(&json)?;
        Ok(Self {
            api_version: head.api_version,
            kind: head.kind,
            metadata: head.metadata,
            json: json.into(),
            fault: OnceLock::new(),
        })
    }
}

/// What one item adds to a snapshot. Parsing is apart from adding so that it can use every core.
#[derive(Debug, Default)]
pub struct Item {
    pub(super) pod: Option<Pod>,
    pub(super) node: Option<Box<Node>>,
    pub(super) stored: Option<Stored>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: Name,
    kind: Name,
    metadata: Meta,
}

impl Item {
    /// `listed_as` is the `apiVersion` and `kind` of the typed list that the item came from, if any.
    pub fn parse(json: &str, listed_as: Option<(&str, &str)>) -> Result<Self, String> {
        if leading_type(json).or(listed_as) == Some(("v1", POD))
            && let Ok(pod) = serde_json::from_str::<Pod>(json)
            && pod.metadata.controller.is_some()
        {
            return Ok(Self { pod: Some(pod), ..Self::default() });
        }
        let mut head: Head = view_of(json)?;
        if let (true, Some((api_version, kind))) = (head.kind.is_empty(), listed_as) {
            (head.api_version, head.kind) = (name(api_version), name(kind));
        }
        if head.kind.is_empty() || head.api_version.is_empty() || head.metadata.name.is_empty() {
            return Err("an item needs apiVersion, kind and metadata.name".to_owned());
        }
        let stored = Stored {
            api_version: head.api_version,
            kind: head.kind,
            metadata: head.metadata,
            json: json.into(),
            fault: OnceLock::new(),
        };
        let is_core = |kind: &str| stored.api_version == "v1" && stored.kind == kind;
        let pod: Option<Pod> = is_core(POD).then(|| stored.view()).transpose()?;
        let node = is_core("Node").then(|| stored.view()).transpose()?;
        // Nobody applies a controller's pod, so its full JSON is never needed.
        let keep = pod.as_ref().is_none_or(|pod| pod.metadata.controller.is_none());
        Ok(Self { pod, node, stored: keep.then_some(stored) })
    }
}

/// `apiVersion` and `kind`, when they are the first two keys, as every Kubernetes tool writes them.
fn leading_type(json: &str) -> Option<(&str, &str)> {
    let mut strings = json.split('"').skip(1).step_by(2);
    match [strings.next()?, strings.next()?, strings.next()?, strings.next()?] {
        ["apiVersion", api_version, "kind", kind] | ["kind", kind, "apiVersion", api_version] => {
            Some((api_version, kind))
        }
        _ => None,
    }
}

fn view_of<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).or_else(|_| api::view(&serde_json::from_str(json).map_err(|error| error.to_string())?))
}
