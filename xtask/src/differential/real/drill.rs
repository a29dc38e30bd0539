//! Drains or loses nodes and sees what is left.
//!
//! What takes upstream minutes of waiting is done at once: this module retries evictions as `kubectl drain` does, marks
//! silent nodes as the node-lifecycle controller does, and removes a deleted node's pods as the pod collector does.
//! The Eviction API, taint eviction, the workload controllers and the scheduler are real.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use testbed::agent::UNREACHABLE;
use testbed::json::{name, now, text, uid};
use testbed::mirror::NODES;

use super::Lane;
use super::view::{desired, identity};
use crate::differential::generate::drill::{Drill, Event};

enum Drained {
    Fully,
    /// kubectl reports the failure and goes on to the next node.
    Failed,
    /// kubectl retries for ever.
    Waiting,
}

pub(super) fn run(lane: &Lane, drill: Drill) -> Result<Value> {
    lane.set_up(&drill.setup)?;
    let mut objects = drill.setup.batches.concat();
    objects.retain(|object| lane.keeps(object));
    for (_, mended) in objects.iter().zip(lane.mended(&objects)?).filter(|(object, mended)| *object != mended) {
        lane.install(&mended)?;
        lane.settle()?;
    }
    let (cluster, before) = (lane.snapshot()?, lane.view());
    let is_affected = |pod: &Value| drill.nodes.iter().any(|node| pod["spec"]["nodeName"] == node.as_str());
    let affected: Vec<_> =
        before.workloads.iter().filter(|workload| before.pods_of(workload).any(is_affected)).collect();
    let mut blocked = false;
    match drill.event {
        Event::Drain => blocked = drain(lane, &drill.nodes)?,
        Event::Silence => silence(lane, &drill.nodes)?,
        Event::Deletion => delete(lane, &drill.nodes)?,
    }
    let after = lane.settle().context("after the drill")?;
    let row = |workload: &Value| {
        let mut row = identity(workload);
        row["desired"] = desired(workload).into();
        row["ready_after"] = after.ready(workload).into();
        // The worst moment is known for sure only if nothing but the loss took ready pods away.
        let survivors: Vec<_> =
            before.pods_of(workload).filter(|pod| !is_affected(pod) && testbed::json::is_ready(pod)).collect();
        let undisturbed = survivors.iter().all(|survivor| after.pods.iter().any(|pod| uid(pod) == uid(survivor)));
        if drill.event != Event::Drain && undisturbed {
            row["ready_during"] = survivors.len().into();
        }
        row
    };
    let workloads: Vec<Value> = affected.into_iter().map(|workload| row(workload)).collect();
    Ok(
        json!({"arguments": drill.arguments, "observed": {"blocked": blocked, "workloads": workloads}, "cluster": cluster}),
    )
}

fn pods_on(lane: &Lane, node: &str) -> Result<Vec<Value>> {
    lane.cluster.list(&format!("{}?fieldSelector=spec.nodeName%3D{node}", lane.collection("Pod")))
}

/// Gives whether it blocks.
fn drain(lane: &Lane, nodes: &[String]) -> Result<bool> {
    nodes.iter().try_for_each(|node| lane.cordon(node))?;
    // Nothing orders the scheduler's news of a node before its news of a pod.
    thread::sleep(Duration::from_millis(500));
    let mut blocked = false;
    for node in nodes {
        match drain_node(lane, node)? {
            Drained::Fully => {}
            Drained::Failed => blocked = true,
            Drained::Waiting => return Ok(true),
        }
    }
    Ok(blocked)
}

fn drain_node(lane: &Lane, node: &str) -> Result<Drained> {
    let mut staying = pods_on(lane, node)?;
    staying.retain(|pod| pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet");
    if staying.iter().any(|pod| pod["metadata"]["ownerReferences"].is_null()) {
        return Ok(Drained::Failed);
    }
    let (mut leaving, mut failed, mut idle_rounds, started) = (Vec::new(), false, 0, Instant::now());
    while !staying.is_empty() {
        ensure!(started.elapsed() < testbed::PATIENCE * 2, "the drain does not end");
        fastrand::shuffle(&mut staying);
        idle_rounds += 1;
        for pod in std::mem::take(&mut staying) {
            let options = json!({"preconditions": {"uid": uid(&pod)}});
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(&pod)}, "deleteOptions": options});
            match lane.cluster.call("POST", &format!("{}/eviction", lane.path(&pod)), Some(&eviction))? {
                (429, _) => staying.push(pod),
                (500, answer) if text(&answer["message"]).contains("more than one") => failed = true,
                (200 | 201 | 404 | 409, _) => {
                    idle_rounds = 0;
                    leaving.push(pod);
                }
                (code, answer) => bail!("evicting {}: {code} {}", name(&pod), answer["message"]),
            }
        }
        if idle_rounds == 3 && !staying.is_empty() {
            return Ok(Drained::Waiting);
        }
        if !staying.is_empty() {
            lane.settle().context("during the drain")?;
        }
    }
    lane.cluster.wait("evicted pods to go", || {
        Ok(pods_on(lane, node)?.iter().all(|pod| leaving.iter().all(|evicted| uid(evicted) != uid(pod))))
    })?;
    Ok(if failed { Drained::Failed } else { Drained::Fully })
}

fn silence(lane: &Lane, nodes: &[String]) -> Result<()> {
    let not_ready =
        |status| json!({"status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": now()}]}});
    for node in nodes {
        lane.cluster.silence(node);
        lane.cluster.patch_strategic(&format!("{NODES}/{node}/status"), &not_ready("Unknown"))?;
        lane.taint(node, UNREACHABLE, "NoSchedule")?;
    }
    for node in nodes {
        for pod in pods_on(lane, node)? {
            lane.cluster.call_as(
                "PATCH",
                &format!("{}/status", lane.path(&pod)),
                "application/strategic-merge-patch+json",
                Some(&not_ready("False")),
            )?;
        }
    }
    nodes.iter().try_for_each(|node| lane.taint(node, UNREACHABLE, "NoExecute"))
}

fn delete(lane: &Lane, nodes: &[String]) -> Result<()> {
    nodes.iter().try_for_each(|node| lane.cluster.delete(&format!("{NODES}/{node}")))?;
    // The pod collector waits far longer: by then every component knows that the nodes are gone.
    thread::sleep(Duration::from_secs(1));
    for node in nodes {
        pods_on(lane, node)?.iter().try_for_each(|pod| lane.cluster.delete_now(&lane.path(pod)))?;
    }
    Ok(())
}
