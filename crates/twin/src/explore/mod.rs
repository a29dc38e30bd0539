//! The explorer: what can come of a simulation, found in the cheapest way that is sure.
//!
//! Counting proves most verdicts. A search of every order gives the endings and the other verdicts, when it fits the
//! budget. Otherwise seeded samples stand in, aimed at the workloads that are left. None of it knows one kind of workload
//! from another.

mod components;
mod effort;
mod endings;
mod explorer;
mod findings;
mod guide;
pub mod proof;
mod sample;
mod sampler;
mod search;
mod split;
mod survey;
mod symmetry;
mod timing;
mod union_find;
mod victims;

pub use effort::Effort;
pub use endings::endings;
#[cfg(feature = "oracle")]
pub use explorer::plain_search;
pub use explorer::{Aim, explore};
pub use findings::{Findings, WorkloadFindings};
pub use guide::Guide;
pub use split::{Group, split};
pub use survey::Survey;
pub use victims::Victims;
