//! What keeps the kubelet from starting a pod that is bound to its node, and how long it takes over one.

mod containers;
mod delays;
mod images;
mod mounts;
mod obstacle;
mod pod;
mod references;
mod sandbox;
mod start;

pub use delays::{seconds_allowed, seconds_to_ready, seconds_to_stop};
pub use images::{images, invalid_image, repository};
pub use pod::Pod;
pub use references::{missing_references, needed_objects};
pub use start::{doubts, refusal};
