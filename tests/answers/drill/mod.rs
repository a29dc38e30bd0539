mod drains;
mod gate;
mod live;
mod losses;
mod pools;
mod ranking;
mod timeline;

use serde_json::Value;

use crate::support::*;

/// The one scenario that these flags ask for, which must end with this exit code.
#[track_caller]
fn scenario(cluster: &Snapshot, flags: &str, code: i32) -> Value {
    cluster.ask(&format!("drill {flags} -o json")).exits(code).json()["scenarios"][0].take()
}

/// The fewest pods that serve at the worst moment and in the end.
#[track_caller]
fn serving(scenario: &Value, workload: &str) -> [u64; 2] {
    ["ready_during", "ready_after"].map(|when| named(&scenario["workloads"], workload)[when]["min"].as_u64().unwrap())
}
