//! YAML and JSON to API objects, the snapshot format, and what the API server does to an object that is applied.
//! Knows nothing of the network or of scheduling.

pub mod addons;
pub mod api;
pub mod apply;
pub mod change;
pub mod config;
pub mod credentials;
pub mod error;
pub mod gates;
mod intern;
pub mod key;
pub mod manifest;
pub mod quantity;
pub mod redact;
pub mod release;
pub mod reloader;
mod schema;
pub mod snapshot;
pub mod source;
mod template;
pub mod trace;
pub mod tracking;
mod uid;
pub mod workload;

pub use error::InputError;
pub use intern::{Name, name};
pub use key::ObjectKey;
pub use quantity::Quantity;
pub use schema::has_group as is_built_in_group;
pub use snapshot::Snapshot;
pub use source::{Document, FieldPath, Location};
pub use template::Template;
pub use uid::Uid;
