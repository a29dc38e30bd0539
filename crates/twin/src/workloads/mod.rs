//! Workloads and their controllers. A controller is a rule over a workload's own pods, and knows nothing of what else
//! the nodes hold.
//!
//! A [`Workload`] is what is specified, and a [`PodSet`] is its pods at one moment of a run. Each kind is a module under
//! `kinds`, which builds a workload from its object and implements `Controller` for it.

mod allowance;
mod builder;
mod doubts;
mod history;
mod kinds;
mod like_for_like;
pub mod live;
mod outsiders;
mod pod_set;
mod replica;
mod workload;

pub use allowance::Allowance;
pub use builder::{Built, Order, same_template, template_of, template_path};
pub use kinds::declared::build as build_declared;
pub use kinds::{as_it_stands, build, is_simulated};
pub use live::{health, ordinal};
pub use outsiders::{bystanders, moving_pods, outsiders, refused_in};
pub use pod_set::{Lifetime, PodSet};
pub use replica::{NewPod, PodState, Replica, Slot};
pub use workload::{Decision, Start, Workload};
