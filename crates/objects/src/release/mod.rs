//! Helm's release records, and what an upgrade of a release would write.

mod drift;
mod hooks;
mod inventory;
mod operation;
pub mod record;

pub use inventory::Inventory;
pub use operation::{Kind, Operation};
