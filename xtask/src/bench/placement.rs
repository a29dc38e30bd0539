//! Placing one pod with every node scored: the twin, and the real scheduler holding the same nodes and pods.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::json::text;
use testbed::{Cluster, Component, wait_within};

use super::{generate, stdout, verdict};

const PODS: usize = 300;
const METRIC: &str = "scheduler_scheduling_algorithm_duration_seconds";
/// Each sort of pod, whether it has zone spread and host anti-affinity, and how many times faster the twin must be.
const SORTS: [(&str, bool, f64); 2] = [("plain", false, 300.0), ("constrained", true, 1000.0)];
const LOADERS: usize = 8;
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

    let cluster = start(snapshot)?;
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

/// A control plane with no controllers that holds the snapshot's nodes and pods, which must be one to a line.
fn start(snapshot: &Path) -> Result<Cluster> {
    let plugins = "TaintNodesByCondition,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ServiceAccount,LimitRanger,ResourceQuota,PodSecurity";
    let builder = Cluster::builder().without_controllers().without_agent().scoring_every_node();
    let cluster = builder.flag(Component::ApiServer, format!("--disable-admission-plugins={plugins}")).start()?;
    for kind in ["Namespace", "Node", "Pod"] {
        eprintln!("loading the {kind} objects");
        let marker = format!(r#""kind":"{kind}","metadata""#);
        let lines = Mutex::new(
            BufReader::new(File::open(snapshot)?).lines().map_while(Result::ok).filter(|line| line.contains(&marker)),
        );
        let next = || lines.lock().ok()?.next();
        let load = || {
            std::iter::from_fn(next)
                .try_for_each(|line| create(&cluster, serde_json::from_str(line.trim_matches(','))?))
        };
        std::thread::scope(|scope| {
            [(); LOADERS]
                .map(|()| scope.spawn(load))
                .into_iter()
                .try_for_each(|loader| loader.join().ok().context("a loader failed")?)
        })?;
    }
    // The scheduler hears of pods in order, so once it has placed these it knows all the others.
    real_mean(&cluster, "warm-up", false)?;
    Ok(cluster)
}

/// Leaves out what the scheduler never reads, which makes loading much quicker.
fn create(cluster: &Cluster, mut object: Value) -> Result<()> {
    let collection = match text(&object["kind"]) {
        "Pod" => format!("/api/v1/namespaces/{}/pods", text(&object["metadata"]["namespace"])),
        kind => format!("/api/v1/{}s", kind.to_lowercase()),
    };
    if object["kind"] == "Pod" {
        let container = &object["spec"]["containers"][0];
        object["spec"]["containers"] =
            json!([{"name": container["name"], "image": container["image"], "resources": container["resources"]}]);
        object["status"].take();
    }
    cluster.create(&collection, &object).map(drop)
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
    (0..PODS).try_for_each(|index| create(cluster, probe(&format!("{sort}-{index}"), sort, is_constrained)))?;
    cluster.resume(Component::Scheduler)?;
    wait_within(LIMIT, "the scheduler to place the pods", || {
        std::thread::sleep(Duration::from_secs(2));
        Ok(totals(cluster)?[1] >= before[1] + PODS as f64)
    })?;
    let after = totals(cluster)?;
    ensure!(after[1] == before[1] + PODS as f64, "the scheduler tried some pods twice");
    Ok((after[0] - before[0]) / PODS as f64)
}
