//! Reading a real API server, beside kubectl.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use testbed::Cluster;

use super::{load, verdict};

/// They hold 30,000 pods.
pub const NODES: usize = 1000;
const RUNS: usize = 2;

fn best_seconds(command: &mut Command) -> Result<f64> {
    (0..RUNS).try_fold(f64::MAX, |best, _| {
        let started = Instant::now();
        let output = command.stdout(Stdio::null()).output()?;
        ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(best.min(started.elapsed().as_secs_f64()))
    })
}

/// Prints the figures, and gives whether plimsoll is the faster.
pub fn run(binary: &Path, snapshot: &Path, scratch: &Path) -> Result<bool> {
    let cluster = load::start(Cluster::builder().without_scheduler(), snapshot, |_| ())?;
    let kubectl = best_seconds(cluster.kubectl_command().args(["get", "pods", "--all-namespaces", "--output=json"]))?;
    let mut plimsoll = Command::new(binary);
    plimsoll.env("KUBECONFIG", cluster.kubeconfig()).arg("snapshot").arg(scratch.join("live.json"));
    let ours = best_seconds(&mut plimsoll)?;
    println!("saving a live cluster: {ours:.1} s; kubectl get pods: {kubectl:.1} s: {}", verdict(ours < kubectl));
    Ok(ours < kubectl)
}
