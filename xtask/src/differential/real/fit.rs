//! Gives the scheduler one pod at a time, and reads from its log which nodes it found feasible.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::Component;
use testbed::json::{array, condition, name, text};

use super::Lane;
use crate::differential::generate::fit::Fit;

pub const LOG_SCORES: &str = "--vmodule=schedule_one=10";

pub(super) fn run(lane: &Lane, Fit { setup, probes }: Fit) -> Result<Value> {
    lane.set_up(&setup)?;
    let cluster = lane.snapshot()?;
    await_scheduler(lane, array(&cluster["items"]))?;
    let mut log = File::open(lane.cluster.log_path(Component::Scheduler))?;
    let mut results = Vec::new();
    for pod in probes {
        log.seek(SeekFrom::End(0))?;
        let judged = try_pod(lane, &pod)?;
        let mut lines = String::new();
        log.read_to_string(&mut lines)?;
        let scores = scores(&lines, &format!("{}/{}", lane.name, name(&pod)));
        results.push(match (judged["spec"]["nodeName"].as_str(), scores.as_object()) {
            (None, _) => json!({"pod": pod, "fits": [], "message": message(&judged)}),
            // The only feasible node is not scored.
            (Some(node), None) => json!({"pod": pod, "fits": [node]}),
            (Some(_), Some(nodes)) => {
                let mut fits: Vec<_> = nodes.keys().collect();
                fits.sort();
                json!({"pod": pod, "fits": fits, "scores": scores})
            }
        });
    }
    Ok(json!({"probes": results, "cluster": cluster}))
}

/// Waits until the scheduler knows these nodes, and none of an earlier case.
fn await_scheduler(lane: &Lane, objects: &[Value]) -> Result<()> {
    let nodes: Vec<_> = objects.iter().filter(|object| object["kind"] == "Node").collect();
    let cordoned = nodes.iter().filter(|node| node["spec"]["unschedulable"] == true).count();
    let container = json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "1000"}}});
    let giant = json!({"kind": "Pod", "metadata": {"name": "giant"}, "spec": {"containers": [container]}});
    lane.cluster.wait("the scheduler to see the nodes", || {
        let message = message(&try_pod(lane, &giant)?);
        let sees_cordons = cordoned == 0 || message.contains(&format!("{cordoned} node(s) were unschedulable"));
        Ok(message.starts_with(&format!("0/{} nodes", nodes.len())) && sees_cordons)
    })
}

/// Gives the pod as it was once the scheduler had bound or refused it.
fn try_pod(lane: &Lane, pod: &Value) -> Result<Value> {
    let mut judged = lane.cluster.create(&lane.collection("Pod"), pod)?;
    lane.cluster.wait("the scheduler", || {
        judged = lane.cluster.get(&lane.path(pod))?;
        Ok(!condition(&judged, "PodScheduled").is_null())
    })?;
    lane.cluster.delete_now(&lane.path(pod))?;
    // The scheduler's cache and its queue hear of pods separately; let the cache forget this one before the next comes.
    thread::sleep(Duration::from_millis(30));
    Ok(judged)
}

/// The scheduler's message, less what its post-filter plugins add.
fn message(pod: &Value) -> String {
    let whole = text(&condition(pod, "PodScheduled")["message"]);
    let end = [" no new claims to deallocate", " preemption:"].iter().filter_map(|tail| whole.find(tail)).min();
    let own = &whole[..end.unwrap_or(whole.len())];
    // In 1.34, DynamicResources adds this when an earlier plugin refused the pod before any node was tried.
    own.strip_suffix(" not found").filter(|rest| rest.ends_with('.')).unwrap_or(own).to_owned()
}

/// By node and plugin; null when there are none.
fn scores(log: &str, pod: &str) -> Value {
    let mut scores = Value::Null;
    for line in log.lines().filter(|line| line.contains("Plugin scored node for pod")) {
        let field =
            |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key)).unwrap_or_default().trim_matches('"');
        if field("pod=") == pod {
            scores[field("node=")][field("plugin=")] = json!(field("score=").parse::<i64>().ok());
        }
    }
    scores
}
