//! Proof: what holds in every run, shown by counting and without running any.

mod capacity;
mod competitors;
mod verdicts;
mod views;
mod worth;

pub use capacity::{Appraisals, Count, Room, has_chancy_disks};
pub use competitors::{Competitors, Lot};
#[cfg(feature = "oracle")]
pub use verdicts::Fate;
pub use verdicts::{Proof, prove};
pub use views::is_within_quota;
