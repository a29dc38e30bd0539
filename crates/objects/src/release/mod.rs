//! Helm's release records, and what an upgrade of a release would write.

mod chart;
mod command;
mod crds;
mod drift;
mod finalizers;
mod hooks;
mod inventory;
mod operation;
pub mod record;
mod size;
mod templates;
mod varying;

pub use chart::ChartFile;
pub use command::{Kind, Operation};
pub use inventory::{Inventory, mark_as_owned};
pub use size::LargeRecord;
pub use templates::{Rendered, Templates};
pub use varying::counterpart;

/// The first few, and how many more there are.
fn listed(fields: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 4;
    let more = fields.len().saturating_sub(SHOWN);
    let shown = fields.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
