//! Placing one pod with every node scored: the twin, and the real scheduler holding the same nodes and pods.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::json::text;
use testbed::{Cluster, Component, wait_within};

use super::{generate, load, stdout, verdict};

const PODS: usize = 300;
const METRIC: &str = "scheduler_scheduling_algorithm_duration_seconds";
/// Each sort of pod, whether it has zone spread and host anti-affinity, and how many times faster the twin must be.
const SORTS: [(&str, bool, f64); 2] = [("plain", false, 300.0), ("constrained", true, 1000.0)];
const LIMIT: Duration = Duration::from_secs(1200);

fn probe(name: &str, sort: &str, is_constrained: bool) -> Value {
    let container =
        json!({"name": "main", "image": "probe", "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}}});
    let mut spec = json!({"containers": [container]});
    generate::add_rules(&mut spec, sort, is_constrained, is_constrained);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default", "labels": {"app": sort}}, "spec": spec})
}

/// Prints the figures, and gives whether the targets are met.
pub fn run(snapshot: &Path, scratch: &Path) -> Result<bool> {
    let probes = scratch.join("probes.json");
    fs::write(
        &probes,
        SORTS.map(|(sort, is_constrained, _)| probe(sort, sort, is_constrained).to_string()).join("\n"),
    )?;
    let mut twin = crate::cargo::cargo();
    twin.args(["run", "--quiet", "--release", "--package=plimsoll-twin", "--example=placement_time"]);
    let ours = stdout(twin.arg(snapshot).arg(&probes).arg(PODS.to_string()))?;

    let cluster = load::start(Cluster::builder().scoring_every_node(), snapshot, slim)?;
    // The scheduler hears of pods in order, so once it has placed these it knows all the others.
    real_mean(&cluster, "warm-up", false)?;
    let mut all_met = true;
    for ((sort, is_constrained, target), ours) in SORTS.into_iter().zip(ours.lines()) {
        let (ours, theirs) = (ours.parse::<f64>()?, real_mean(&cluster, sort, is_constrained)?);
        let is_met = theirs / ours >= target;
        println!(
            "placing a {sort} pod: {:.1} µs; kube-scheduler {:.1} ms; {:.0} times faster (target {target}): {}",
            ours * 1e6,
            theirs * 1e3,
            theirs / ours,
            verdict(is_met)
        );
        all_met &= is_met;
    }
    Ok(all_met)
}

/// Leaves out what the scheduler never reads, which makes loading much quicker.
fn slim(pod: &mut Value) {
    let container = &pod["spec"]["containers"][0];
    pod["spec"]["containers"] =
        json!([{"name": container["name"], "image": container["image"], "resources": container["resources"]}]);
}

/// The seconds and the count that the scheduler has recorded so far.
fn totals(cluster: &Cluster) -> Result<[f64; 2]> {
    let metrics = cluster.scheduler().get("/metrics")?;
    let read =
        |part| text(&metrics).lines().find_map(|line| line.strip_prefix(&format!("{METRIC}_{part} "))?.parse().ok());
    Ok([read("sum").unwrap_or(0.0), read("count").unwrap_or(0.0)])
}

/// The scheduler is held while the pods are created, so that it does not share the cores with that.
fn real_mean(cluster: &Cluster, sort: &str, is_constrained: bool) -> Result<f64> {
    let before = totals(cluster)?;
    cluster.pause(Component::Scheduler)?;
    (0..PODS).try_for_each(|index| load::create(cluster, &probe(&format!("{sort}-{index}"), sort, is_constrained)))?;
    cluster.resume(Component::Scheduler)?;
    wait_within(LIMIT, "the scheduler to place the pods", || {
        std::thread::sleep(Duration::from_secs(2));
        Ok(totals(cluster)?[1] >= before[1] + PODS as f64)
    })?;
    let after = totals(cluster)?;
    ensure!(after[1] == before[1] + PODS as f64, "the scheduler tried some pods twice");
    Ok((after[0] - before[0]) / PODS as f64)
}
