//! What `hpa replay` and `hpa tune` print.

mod chart;
mod overloads;
mod page;
mod plot;
mod replay;
mod tune;
mod wire;
mod words;

use hpa::{Autoscaler, Replay, Setting};

pub use replay::Replays;
pub use tune::Tuned;

/// One autoscaler, replayed.
#[derive(Debug, Clone)]
pub struct Case {
    /// Unlike any other in the same report.
    pub name: String,
    pub autoscaler: Autoscaler,
    pub setting: Setting,
    pub replay: Replay,
}

/// The forms that both answers take.
pub trait Report {
    fn text(&self) -> String;
    fn markdown(&self) -> String;
    fn json(&self) -> String;
    fn html(&self) -> String;
    fn csv(&self) -> String;
}

/// Splits syncs into at most `most` runs of nearly equal length.
fn buckets(syncs: usize, most: usize) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    let count = most.min(syncs);
    (0..count).map(move |at| at * syncs / count..(at + 1) * syncs / count)
}

/// A cell that a spreadsheet would run as a formula is marked as text.
fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let inert = |cell: String| {
        format!("{}{}", if cell.starts_with(['=', '+', '-', '@']) { "'" } else { "" }, crate::text::inert(&cell))
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for cells in rows {
        writer.write_record(cells.into_iter().map(inert)).expect("rows of one length go to memory");
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}

#[test]
fn the_schemas_are_published() {
    crate::json::assert_published::<wire::Replays>();
    crate::json::assert_published::<wire::Tuning>();
}
