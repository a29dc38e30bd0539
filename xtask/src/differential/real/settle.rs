//! Telling "nothing more will happen" from "slow".
//!
//! A case is at rest when nothing is visibly under way and its state has stopped changing. If every workload is then
//! complete, a moment of that is enough. If not, something may be in back-off, so the controllers are prodded, and
//! must be seen to catch up, several times over. The case is stuck if that changes nothing and the scheduler is idle.
//! A pod that another's anti-affinity kept out is tried again only by the scheduler's sweep, so that is waited for too.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use testbed::agent::UNREACHABLE;
use testbed::json::{array, condition, is_ready, is_terminating, name, number, text, uid};
use testbed::mirror::NODES;

use super::view::{View, desired, has_finished, waiting_reason};
use super::{Lane, canary};

const POLL: Duration = Duration::from_millis(60);
const QUIET_WHEN_COMPLETE: Duration = Duration::from_millis(300);
const QUIET_BETWEEN_PRODS: Duration = Duration::from_millis(1100);
/// The first may only correct a quota's count, which the second then acts on.
const PRODS: u32 = 2;
/// The sweep comes every 30 seconds. This makes it take pods that have waited for 20, and not for five minutes. With much
/// less, it would often take one before the case is seen to be at rest, and that would go unrecorded.
pub const SWEEP_SOON: &str = "--pod-max-in-unschedulable-pods-duration=20s";
const QUIET_FOR_A_SWEEP: Duration = Duration::from_secs(53);

impl Lane<'_> {
    pub(super) fn settle(&self) -> Result<View> {
        let nodes = self.cluster.list(&self.own(NODES))?;
        let is_lost = |node: &&Value| array(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == UNREACHABLE);
        let lost: Vec<&str> = nodes.iter().filter(is_lost).map(name).collect();
        let (mut started, mut since, mut last, mut prods) = (Instant::now(), Instant::now(), Vec::new(), 0);
        let mut left_to_the_sweep: Vec<Arc<Value>> = Vec::new();
        loop {
            thread::sleep(POLL);
            let view = self.view();
            let (state, busy) = (fingerprint(&view), under_way(&view, &lost));
            let is_bound = |pod: &Value| view.pods.iter().any(|now| uid(now) == uid(pod) && !is_pending(now));
            for pod in left_to_the_sweep.iter().filter(|pod| is_bound(pod)) {
                self.swept.lock().unwrap().insert(text(&pod["metadata"]["labels"]["app"]).to_owned());
            }
            if state != last || busy.is_some() {
                if started.elapsed() > testbed::PATIENCE {
                    bail!("no rest: {}", busy.as_deref().unwrap_or("pods keep changing"));
                }
                (since, last, prods) = (Instant::now(), state, 0);
                continue;
            }
            let complete = view.workloads.iter().all(|workload| view.is_complete(workload))
                && view.pods.iter().all(|pod| is_ready(pod));
            let quiet = if complete || prods == 0 { QUIET_WHEN_COMPLETE } else { QUIET_BETWEEN_PRODS };
            if since.elapsed() < quiet || !self.is_current(&view)? {
                continue;
            }
            if !complete && prods < PRODS {
                self.prod(&view)?;
                canary::await_controllers(self.cluster)?;
                (since, prods) = (Instant::now(), prods + 1);
            } else if complete || self.scheduler_is_idle(&view)? && fingerprint(&self.view()) == last {
                let mut repelled = view.pods.iter().filter(|pod| is_repelled(pod)).peekable();
                if repelled.peek().is_none() || since.elapsed() > QUIET_FOR_A_SWEEP {
                    return Ok(view);
                }
                // Of several, the sweep may place one and the others follow it, which is as slow.
                (left_to_the_sweep, started) = (repelled.cloned().collect(), Instant::now());
                thread::sleep(QUIET_BETWEEN_PRODS);
            }
        }
    }

    /// Whether the watches behind the view have caught up with the server.
    fn is_current(&self, view: &View) -> Result<bool> {
        let version = |object: &Value| text(&object["metadata"]["resourceVersion"]).to_owned();
        let kinds = [("Pod", &view.pods), ("PodDisruptionBudget", &view.budgets)];
        let workloads = ["Deployment", "StatefulSet", "DaemonSet", "Job"].map(|kind| (kind, &view.workloads));
        for (kind, seen) in workloads.into_iter().chain(kinds) {
            let seen = seen.iter().filter(|object| object["kind"] == kind).map(|object| version(object));
            let listed = self.cluster.list(&self.collection(kind))?;
            if !listed.iter().filter(|object| !has_finished(object)).map(version).eq(seen) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A refused pod is tried again with a growing back-off. Any edit makes its controller try at once.
    fn prod(&self, view: &View) -> Result<()> {
        let stamp = fastrand::u32(1..1_000_000).to_string();
        for quota in self.cluster.list(&self.collection("ResourceQuota"))? {
            // Only an edit of its limits has a quota counted afresh.
            self.cluster.patch(&self.path(&quota), &json!({"spec": {"hard": {"services": stamp}}}))?;
            // A count that overlaps a pod's creation can miss it, and let one too many in.
            let is_counted = |quota: Value| quota["status"]["hard"] == quota["spec"]["hard"];
            self.cluster.wait("the quota to be counted", || Ok(is_counted(self.cluster.get(&self.path(&quota))?)))?;
        }
        let short = view.replica_sets.iter().filter(|set| number(&set["status"]["replicas"]) as usize != desired(set));
        let makes_pods = |workload: &Value| !matches!(text(&workload["kind"]), "Deployment" | "Pod");
        let others = view.workloads.iter().filter(|workload| makes_pods(workload) && !view.is_complete(workload));
        for controller in short.chain(others) {
            self.cluster
                .patch(&self.path(controller), &json!({"metadata": {"annotations": {"example.com/prod": stamp}}}))?;
        }
        Ok(())
    }

    fn scheduler_is_idle(&self, view: &View) -> Result<bool> {
        if !view.pods.iter().any(|pod| is_pending(pod)) {
            return Ok(true);
        }
        let metrics = self.cluster.scheduler().get("/metrics")?;
        let empty = |queue| text(&metrics).contains(&format!("scheduler_pending_pods{{queue=\"{queue}\"}} 0\n"));
        let unused = |queue| !text(&metrics).contains(&format!("scheduler_pending_pods{{queue=\"{queue}\"}}"));
        Ok(["active", "backoff"].into_iter().all(|queue| empty(queue) || unused(queue)))
    }
}

fn is_pending(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_null()
}

fn is_repelled(pod: &Value) -> bool {
    is_pending(pod) && text(&condition(pod, "PodScheduled")["message"]).contains("existing pods anti-affinity")
}

fn fingerprint(view: &View) -> Vec<String> {
    let pods = view.pods.iter().map(|pod| {
        let state = (uid(pod), text(&pod["spec"]["nodeName"]), is_ready(pod), is_terminating(pod), waiting_reason(pod));
        format!("{state:?}")
    });
    let controllers = view.workloads.iter().chain(&view.replica_sets).chain(&view.budgets);
    let controllers = controllers.map(|object| format!("{} {}", uid(object), object["metadata"]["generation"]));
    let storage =
        view.claims.iter().chain(&view.attachments).map(|object| object["metadata"]["resourceVersion"].to_string());
    pods.chain(controllers).chain(storage).collect()
}

/// Something that is sure to change without help.
fn under_way(view: &View, lost: &[&str]) -> Option<String> {
    let say = |object: &Value, what: &str| Some(format!("{} {} {what}", text(&object["kind"]), name(object)));
    for object in view.workloads.iter().chain(&view.budgets) {
        // These don't always write their status while their pods are refused.
        let may_lag = matches!(text(&object["kind"]), "StatefulSet" | "Job" | "Pod");
        // Nor does a budget over pods whose controller has no scale.
        let failed = condition(object, "DisruptionAllowed")["reason"] == "SyncFailed";
        if !may_lag && !failed && object["status"]["observedGeneration"] != object["metadata"]["generation"] {
            return say(object, "is not yet observed");
        }
    }
    for claim in view.claims.iter().filter(|claim| claim["status"]["phase"] != "Bound") {
        let provisioning = !claim["metadata"]["annotations"]["volume.kubernetes.io/storage-provisioner"].is_null();
        if provisioning || text(&claim["spec"]["storageClassName"]).ends_with("early") {
            return say(claim, "is being provisioned");
        }
    }
    view.pods.iter().find_map(|pod| say(pod, pod_under_way(view, pod, lost)?))
}

fn pod_under_way(view: &View, pod: &Value, lost: &[&str]) -> Option<&'static str> {
    let Some(node) = pod["spec"]["nodeName"].as_str() else {
        let refused = condition(pod, "PodScheduled")["reason"] == "Unschedulable";
        return (!refused).then_some("is being scheduled");
    };
    if lost.contains(&node) {
        let stays = is_terminating(pod) || pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet";
        return (!stays).then_some("is about to be evicted");
    }
    if is_terminating(pod) {
        return Some("is terminating");
    }
    if pod["status"]["phase"] == "Succeeded" {
        return Some("is not yet counted");
    }
    let claim = |pod: &Value| {
        array(&pod["spec"]["volumes"])
            .iter()
            .find_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned))
    };
    let held_elsewhere = || {
        let elsewhere = |other: &Value| other["spec"]["nodeName"].as_str().is_some_and(|theirs| theirs != node);
        claim(pod).is_some()
            && view.pods.iter().any(|other| elsewhere(other) && claim(other) == claim(pod) && !is_mounting(other))
    };
    (pod["status"]["startTime"].is_null() || is_mounting(pod) && !held_elsewhere()).then_some("is starting")
}

fn is_mounting(pod: &Value) -> bool {
    matches!(waiting_reason(pod), "ContainerCreating" | "PodInitializing")
}
