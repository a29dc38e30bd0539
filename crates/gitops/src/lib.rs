//! From a repository to apps, and from the apps that differ to one change.
//!
//! Every app is defined by an object: an Application, a Kustomization, a HelmRelease, or one of plimsoll's own kinds.
//! `find` gives the first ones, `apps` turns each into a recipe, `render` carries that out, and `walk` goes on to the apps
//! among what was rendered. `sync` then writes each app's objects as its tool would.
//!
//! The repository's files are not trusted. A program sees only copies of the files that its recipe lists.

mod apps;
mod cluster;
mod failure;
mod find;
mod merge;
mod recipe;
mod render;
mod repo;
mod stand_in;
mod sync;
mod trace;
mod values;
mod walk;

pub use cluster::{Cluster, Clusters, HOME};
pub use find::Settings;
pub use merge::Merge;
pub use render::{Tools, substitute};
pub use repo::Repository;
pub use walk::Survey;
