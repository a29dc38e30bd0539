//! Starts and stops the pods of every node that is not silent.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::status::Progress;
use super::{HOLD, UNREACHABLE, World};
use crate::json::{array, is_ready, is_terminating, name, namespace, now, text, uid};
use crate::mirror::{NODES, PODS};

/// How often a pod that waits for a disk or a reference is looked at again.
const RECHECK: Duration = Duration::from_millis(100);

struct Tracked {
    /// When to act next, if there is anything to do.
    due: Option<Instant>,
    stopping: bool,
    reported: Option<Report>,
}

struct Report {
    progress: Progress,
    /// The pod's resource version after the report. Older copies in the mirror say nothing new.
    version: u64,
    generation: Value,
}

pub(super) struct Kubelet {
    longest_delay: Duration,
    pods: HashMap<String, Tracked>,
    next_due: Option<Instant>,
}

impl Kubelet {
    pub fn new(longest_delay: Duration) -> Self {
        Self { longest_delay, pods: HashMap::new(), next_due: None }
    }

    pub fn has_work_due(&self) -> bool {
        self.next_due.is_some_and(|due| due <= Instant::now())
    }

    pub fn step(&mut self, world: &World) {
        let (nodes, pods) = (world.mirror.all(NODES), world.mirror.all(PODS));
        let reachable = |node: &Value| !array(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == UNREACHABLE);
        let alive: HashSet<&str> = nodes.iter().filter(|node| reachable(node)).map(|node| name(node)).collect();
        let present: HashSet<&str> = pods.iter().map(|pod| uid(pod)).collect();
        self.pods.retain(|uid, _| present.contains(uid.as_str()));
        self.next_due = None;
        for pod in &pods {
            let node = text(&pod["spec"]["nodeName"]);
            if alive.contains(node) && !world.shared().silent.contains(node) {
                let due = self.tend(world, pod);
                self.next_due = self.next_due.into_iter().chain(due).min();
            }
        }
    }

    /// Gives the time at which the pod next needs attention.
    fn tend(&mut self, world: &World, pod: &Value) -> Option<Instant> {
        let soon = || Some(Instant::now() + self.longest_delay.mul_f64(fastrand::f64()));
        let tracked = self.pods.entry(uid(pod).to_owned()).or_insert_with(|| {
            let fresh = pod["status"]["phase"] == "Pending" && pod["status"]["startTime"].is_null();
            Tracked { due: soon().filter(|_| fresh), stopping: false, reported: None }
        });
        if is_terminating(pod) {
            if !pod["metadata"]["annotations"][HOLD].is_null() {
                return None;
            }
            if !tracked.stopping {
                (tracked.stopping, tracked.due) = (true, soon());
            }
        } else if tracked.due.is_none() && tracked.reported.as_ref().is_some_and(|report| report.is_stale(pod)) {
            (tracked.reported, tracked.due) = (None, soon());
        }
        if tracked.due? <= Instant::now() {
            let again = if tracked.stopping { stop(world, pod) } else { report(world, pod, &mut tracked.reported) };
            tracked.due = again.unwrap_or(true).then(|| Instant::now() + RECHECK);
        }
        tracked.due
    }
}

impl Report {
    /// Whether the pod's images have changed, or the node-lifecycle controller has marked it unready, since.
    fn is_stale(&self, pod: &Value) -> bool {
        let marked_unready = self.progress.is_ready()
            && !is_ready(pod)
            && array(&pod["status"]["containerStatuses"]).iter().all(|container| container["ready"] == true)
            && array(&pod["metadata"]["managedFields"])
                .iter()
                .any(|by| by["manager"] == "kube-controller-manager" && by["subresource"] == "status");
        let running = matches!(text(&pod["status"]["phase"]), "Pending" | "Running");
        version(pod) > self.version && running && (marked_unready || pod["metadata"]["generation"] != self.generation)
    }
}

fn version(pod: &Value) -> u64 {
    text(&pod["metadata"]["resourceVersion"]).parse().unwrap_or_default()
}

fn path(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", namespace(pod), name(pod))
}

/// Gives whether to come back.
fn report(world: &World, pod: &Value, reported: &mut Option<Report>) -> Result<bool> {
    let progress = Progress::of(world, pod)?;
    let again = progress.may_advance();
    if reported.as_ref().is_none_or(|report| report.progress != progress) {
        let patch = json!({"metadata": {"uid": uid(pod)}, "status": progress.status(pod)});
        let updated = world.api.patch_strategic(&format!("{}/status", path(pod)), &patch)?;
        if let Some(message) = &progress.mount_failure {
            warn(world, pod, "FailedMount", message)?;
        }
        let generation = pod["metadata"]["generation"].clone();
        *reported = Some(Report { progress, version: version(&updated), generation });
    }
    Ok(again)
}

/// Gives whether to come back.
fn stop(world: &World, pod: &Value) -> Result<bool> {
    // A finalizer keeps the pod, and the Job controller lifts its own only from a pod that has ended.
    if !array(&pod["metadata"]["finalizers"]).is_empty()
        && matches!(text(&pod["status"]["phase"]), "Pending" | "Running")
    {
        let conditions = ["ContainersReady", "Ready"].map(|kind| json!({"type": kind, "status": "False"}));
        let patch = json!({"metadata": {"uid": uid(pod)}, "status": {"phase": "Failed", "conditions": conditions}});
        world.api.patch_strategic(&format!("{}/status", path(pod)), &patch)?;
    }
    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}});
    let (code, _) = world.api.call("DELETE", &path(pod), Some(&options))?;
    Ok(!matches!(code, 200 | 202 | 404 | 409))
}

fn warn(world: &World, pod: &Value, reason: &str, message: &str) -> Result<()> {
    let event = json!({
        "metadata": {"name": format!("{}.{:x}", name(pod), fastrand::u64(..))},
        "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace(pod), "name": name(pod), "uid": uid(pod)},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
        "firstTimestamp": now(),
        "lastTimestamp": now(),
        "count": 1,
    });
    world.api.call("POST", &format!("/api/v1/namespaces/{}/events", namespace(pod)), Some(&event)).map(drop)
}
