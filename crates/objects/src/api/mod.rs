//! Slim, typed views of API objects: only the fields that some answer depends on.
//!
//! They are read from what the API server stores, so they assume its validation but not its defaults.

mod event;
mod kubelet_spec;
mod map;
mod meta;
mod network;
mod node;
mod pod;
mod pod_spec;
mod policy;
mod selector;
mod status;
mod storage;
mod workload;

pub use event::*;
pub use kubelet_spec::*;
pub use map::{Labels, Map, ResourceList, Resources};
pub use meta::{ARGO_ANNOTATION, Condition, IntOrPercent, Meta, OwnerReference, Present, Time};
pub use network::*;
pub use node::*;
pub use pod::*;
pub use pod_spec::*;
pub use policy::*;
pub use selector::*;
pub use status::*;
pub use storage::*;
pub use workload::*;

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::FieldPath;

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const LEGACY_ZONE_LABEL: &str = "failure-domain.beta.kubernetes.io/zone";
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

/// A field that is not what its view takes it for.
#[derive(Debug, Clone)]
pub struct BadField {
    pub path: FieldPath,
    pub cause: String,
}

impl fmt::Display for BadField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.0.is_empty() { f.write_str(&self.cause) } else { write!(f, "{}: {}", self.path, self.cause) }
    }
}

/// Reads a view from full JSON. As in the API server, `null` means absent.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, BadField> {
    if let Ok(view) = T::deserialize(value) {
        return Ok(view);
    }
    let mut value = value.clone();
    drop_nulls(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().iter().fold(FieldPath::default(), |path, segment| match segment {
            Segment::Seq { index } => path.index(*index),
            Segment::Map { key } | Segment::Enum { variant: key } => path.key(key),
            Segment::Unknown => path,
        });
        BadField { path, cause: error.inner().to_string() }
    })
}

/// As [`read`], with the error in words.
pub fn view<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    read(value).map_err(|bad| bad.to_string())
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Declares a view: camelCase on the wire, every field optional, comparable and hashable so that equal ones can be
/// shared.
macro_rules! views {
    ($($(#[$about:meta])* pub struct $name:ident $(<$held:ident = $usually:ty>)? { $($body:tt)* })*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $(#[$about])*
        pub struct $name $(<$held = $usually>)? { $($body)* }
    )*};
}
pub(crate) use views;
