//! Applies a change and sees how it ends.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use testbed::ZONE;
use testbed::json::{array, name, uid};

use super::Lane;
use super::view::{View, belongs_to, identity};
use crate::differential::generate::rollout::Rollout;

pub(super) fn run(lane: &Lane, Rollout { setup, change }: Rollout) -> Result<Value> {
    lane.set_up(&setup)?;
    let (cluster, change) = (lane.snapshot()?, lane.mended(&change)?);
    let observed = match lane.apply(&change)? {
        Err(message) => json!({"verdict": "rejected", "message": message, "workloads": []}),
        Ok(()) => {
            let view = lane.settle().context("after the change")?;
            let named = |workload: &Value| change.iter().any(|object| identity(object) == identity(workload));
            let named = view.workloads.iter().filter(|workload| named(workload));
            let workloads: Vec<Value> =
                named.map(|workload| ending(workload, array(&cluster["items"]), &view)).collect();
            let lands = workloads.iter().all(|workload| workload["verdict"] == "lands");
            json!({"verdict": if lands { "lands" } else { "stalls" }, "workloads": workloads})
        }
    };
    // One run says nothing of what other runs would do, so the case has no `verdict` of its own.
    Ok(json!({"verdict": null, "observed": observed, "change": change, "cluster": cluster}))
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
