//! Applies a change and sees how it ends.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::ZONE;
use testbed::json::{array, name, text, uid};

use super::view::{View, belongs_to, identity};
use super::{Lane, release};
use crate::differential::generate::rollout::Rollout;

/// How far a change got.
pub(super) enum Applied {
    /// The API server's refusal.
    Rejected(String),
    /// `reached` are the objects that were applied. A step that stalls keeps helm from those after it.
    AtRest { view: View, reached: Vec<Value> },
}

pub(super) fn run(lane: &Lane, Rollout { setup, change }: Rollout) -> Result<Value> {
    lane.set_up(&setup)?;
    // One run says nothing of what other runs would do, so the case has no `verdict` of its own.
    let mut case = json!({"verdict": null, "observed": null});
    let mut cluster = lane.snapshot()?;
    if setup.by_helm {
        case["release"] = release::NAME.into();
        lane.add_release_records(&mut cluster)?;
    }
    case["change"] = lane.mended(&change)?.into();
    case["cluster"] = cluster;
    case["observed"] = observe(lane, &case)?;
    Ok(case)
}

/// Applies the case's change to a lane that is as its snapshot says.
pub(super) fn observe(lane: &Lane, case: &Value) -> Result<Value> {
    let (before, change) = (array(&case["cluster"]["items"]), array(&case["change"]));
    lane.swept.lock().unwrap().clear();
    let applied = if case["release"].is_string() { lane.upgrade(change, before)? } else { with_kubectl(lane, change)? };
    let (view, reached) = match applied {
        Applied::Rejected(message) => return Ok(json!({"verdict": "rejected", "message": message, "workloads": []})),
        Applied::AtRest { view, reached } => (view, reached),
    };
    let mut workloads = Vec::new();
    for object in &reached {
        match view.workload(object) {
            Some(workload) => workloads.push(ending(workload, before, &view)),
            None if object["kind"] == "Pod" => workloads.push(refused(object)),
            None => {}
        }
    }
    let swept = lane.swept.lock().unwrap();
    for workload in workloads.iter_mut().filter(|workload| swept.contains(text(&workload["name"]))) {
        workload["swept"] = true.into();
    }
    let lands = workloads.iter().all(|workload| workload["verdict"] == "lands");
    Ok(json!({"verdict": if lands { "lands" } else { "stalls" }, "workloads": workloads}))
}

fn with_kubectl(lane: &Lane, change: &[Value]) -> Result<Applied> {
    Ok(match lane.apply(change)? {
        Err(message) => Applied::Rejected(message),
        Ok(()) => Applied::AtRest { view: lane.settle().context("after the change")?, reached: change.to_vec() },
    })
}

fn refused(pod: &Value) -> Value {
    let mut ending = identity(pod);
    ending["removed"] = json!([]);
    ending["verdict"] = "stalls".into();
    ending["cause"] = "pod-refused".into();
    ending
}

fn ending(workload: &Value, before: &[Value], view: &View) -> Value {
    let mut ending = identity(workload);
    let had = before.iter().filter(|object| object["kind"] == "Pod" && belongs_to(object, workload));
    ending["removed"] = had.filter(|old| view.pods.iter().all(|pod| uid(pod) != uid(old))).map(name).collect();
    if view.is_complete(workload) {
        let mut zones = BTreeMap::<&str, u32>::new();
        for pod in view.pods_of(workload) {
            let node = before.iter().find(|object| object["kind"] == "Node" && pod["spec"]["nodeName"] == name(object));
            *zones
                .entry(node.and_then(|node| node["metadata"]["labels"][ZONE].as_str()).unwrap_or_default())
                .or_default() += 1;
        }
        ending["verdict"] = "lands".into();
        ending["zones"] = json!(zones);
    } else {
        let causes = view.causes(workload);
        ending["verdict"] = "stalls".into();
        ending["cause"] = causes[0].into();
        if causes.len() > 1 {
            ending["other_causes"] = causes[1..].into();
        }
    }
    ending
}
