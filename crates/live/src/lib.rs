//! Everything with an effect: the API client, child processes, helm, the lease, the sweep. Reports progress as typed
//! events and knows nothing of how they are printed.

pub mod api;
pub mod collect;
mod deadline;
pub mod deploy;
pub mod helm;
pub mod process;
pub mod prometheus;
pub mod slack;
pub mod volumes;

pub use deadline::Deadline;
