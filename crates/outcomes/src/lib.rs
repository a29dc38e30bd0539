//! What the commands that reach a cluster have to tell: their events and how they ended. Plain data, which `live`
//! makes and `report` words, so that neither knows the other.

pub mod deploy;
pub mod review;
mod saved;

pub use saved::Saved;
