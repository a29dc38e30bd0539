//! What `deploy`, `status`, `recover`, `reconcile` and `snapshot` print.

mod event;
mod outcome;
mod repair;
pub mod snapshot;
mod status;
mod workload;

use std::time::Duration;

use jiff::Timestamp;

pub use event::narrate;
pub use outcome::{Command, Report};
pub use status::Status;

/// A length of time in its two largest units: `45s`, `3m 20s`, `2d 4h`.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.iter().skip_while(|(count, _)| *count == 0).take(2).filter(|(count, _)| *count > 0);
    let shown: Vec<_> = largest.map(|(count, unit)| format!("{count}{unit}")).collect();
    if shown.is_empty() { "0s".to_owned() } else { shown.join(" ") }
}

fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}
