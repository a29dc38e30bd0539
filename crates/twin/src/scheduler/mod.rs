//! kube-scheduler's default profile: filters and scores in upstream's order, with its arithmetic and its words.
//!
//! What a class needs is worked out once, as its constraints and preferences, whose selectors are already lists of
//! classes. Placing a pod then walks the nodes and the pods of those classes, never all pods.

mod context;
mod diagnosis;
mod filter;
mod plugins;
mod preemption;
mod profile;
mod profile_fields;
mod reason;
mod rules;
mod score;
mod setup;
mod sieve;
mod tally;

pub use diagnosis::{Begun, Diagnosis};
pub use plugins::inter_pod_affinity::Repulsion;
pub use plugins::node_resources::shortages;
pub use plugins::node_rules::untolerated;
pub use plugins::topology_spread::Spread;
pub use plugins::{node_ports, volume_binding};
pub use profile::Profile;
pub use reason::Reason;
pub use rules::Scheduler;
pub use setup::{Reach, Setup};
pub use sieve::Applicant;
