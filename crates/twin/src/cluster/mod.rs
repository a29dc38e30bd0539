//! The compact model of a cluster. It owns its data, and knows nothing of the scheduler.
//!
//! Nodes are numbered, and pods that differ in nothing but their names form a *class*. A [`Cluster`] is built once from
//! a snapshot and never changes. Each question lays an [`Overlay`] on it, which adds the objects and classes of a change,
//! and moves pods on a [`Placement`], which it undoes afterwards. So a question costs what it touches.

mod cache;
mod census;
mod class;
mod classes;
mod demand;
mod disruption;
mod endpoints;
mod fit_cache;
mod ids;
mod makers;
mod model;
mod nodes;
mod operated_budgets;
mod operators;
mod overlay;
mod placement;
pub mod storage;
mod store;
mod tallies;
mod templates;
mod topology;

pub use cache::{ClassCache, SharedCache, locked};
pub use class::Class;
pub use demand::{Amounts, Demand, PODS, RESOURCE_NAMES, is_scalar, pod_total};
pub use fit_cache::Fit;
pub use ids::{ClassId, NodeId, PodId, WorkloadId};
pub use makers::is_custom;
pub use model::{Cluster, Loan};
pub use nodes::{AddedNode, Nodes};
pub use operators::Presence;
pub use overlay::{Overlay, View};
pub use placement::{Binding, NodeState, Placement, Recording, Resident, Status};
pub use store::{Assumption, Store};
pub use tallies::Counting;
pub use topology::{PerDomain, Topology};
