//! The twin: a model that behaves as the API server's admission, the scheduler and the workload controllers do.
//! It does no I/O and never reads the clock, so the same input always gives the same answer.

pub mod admission;
pub mod answer;
mod autoscale;
mod choice;
mod cluster;
pub mod drill;
mod explain;
mod explore;
pub mod fit;
#[cfg(feature = "oracle")]
pub mod fixtures;
mod kubelet;
mod lowering;
mod node_shape;
#[cfg(feature = "oracle")]
pub mod oracle;
pub mod plan;
mod progress;
mod refusal;
mod remedies;
mod scheduler;
mod sim;
pub mod spread;
mod state_loss;
pub mod stuck;
mod traffic;
mod twin;
pub mod what_if;
mod words;
mod workloads;

pub use kubelet::needed_objects;
pub use node_shape::NodeShape;
pub use progress::Progress;
pub use scheduler::Profile;
pub use twin::Twin;
