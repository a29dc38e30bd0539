//! Rules that find fragile and over-privileged set-ups, their fixes, RBAC evaluation and policy export.
//! Knows nothing of the network or of output formats.
//!
//! A [`Catalog`] lays manifests over a cluster. The `World` relates its objects to each other once, and each rule
//! reads that.

mod built_in;
mod catalog;
mod finding;
pub mod fix;
mod options;
pub mod policy;
pub mod rbac;
pub mod rules;
mod run;

mod words;
mod world;

pub use catalog::{Catalog, Object};
pub use finding::{Finding, Owner};
pub use objects::Template;
pub use objects::config::audit::Severity;
pub use options::Options;
pub use run::{Audit, Ignored, audit};
