//! A cluster and something that happens to its nodes.

use serde_json::{Value, json};
use testbed::ZONE;
use testbed::json::name;

use super::workload::{Kind, Workload};
use super::{Dice, Setup};

pub struct Drill {
    pub setup: Setup,
    pub event: Event,
    pub nodes: Vec<String>,
    /// How to say it to `plimsoll drill`.
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Drain,
    Silence,
    Deletion,
}

pub fn generate(dice: &mut Dice) -> Drill {
    use Kind::{DaemonSet, Deployment, StatefulSet};
    let event = dice.pick(&[Event::Drain, Event::Drain, Event::Drain, Event::Silence, Event::Silence, Event::Deletion]);
    let priorities = dice.chance(15);
    let node_count = dice.pick(&[2, 3, 3, 4, 4, 5]);
    let nodes = dice.nodes(node_count);
    let (mut workloads, mut budgets, mut later) = (Vec::new(), Vec::new(), Vec::new());
    for app in dice.apps {
        let kind = dice.pick(&[Deployment, Deployment, Deployment, Deployment, StatefulSet, StatefulSet, DaemonSet]);
        let mut workload = Workload::random(dice, kind, app, priorities);
        workloads.extend(workload.objects(dice));
        if kind != DaemonSet && dice.chance(if event == Event::Drain { 65 } else { 15 }) {
            budgets.push(budget(dice, app, json!({"matchLabels": {"app": app}})));
        }
        if kind == Deployment && later.is_empty() && dice.chance(8) {
            workload.version = 0;
            later = workload.objects(dice);
        }
    }
    if dice.chance(7) {
        budgets.push(budget(dice, "everything", json!({})));
    }
    if dice.chance(8) {
        let container = json!({"name": "main", "image": "registry.example.com/shell:1"});
        let spec = json!({"containers": [container], "nodeSelector": {super::CASE_LABEL: dice.case}});
        workloads.push(dice.object("v1", "Pod", "shell", spec));
    }

    // The first node is never tainted, so it is the likeliest to hold pods.
    let target = if dice.chance(50) { 0 } else { dice.rng.usize(..node_count) };
    let mut affected = vec![name(&nodes[target]).to_owned()];
    let mut arguments = vec![if event == Event::Drain { "--drain" } else { "--lose" }.to_owned()];
    if event == Event::Drain && node_count > 2 && dice.chance(15) {
        affected.push(name(&nodes[(target + 1) % node_count]).to_owned());
    }
    if event != Event::Drain && dice.zones.len() > 1 && dice.chance(50) {
        let zone = dice.pick(dice.zones);
        let in_zone = nodes.iter().filter(|node| node["metadata"]["labels"][ZONE] == zone);
        affected = in_zone.map(|node| name(node).to_owned()).collect();
        arguments.push(format!("{ZONE}={zone}"));
    } else {
        arguments.extend(affected.iter().cloned());
    }
    if event == Event::Deletion {
        arguments.push("--deleted".to_owned());
    }
    if event == Event::Drain && dice.chance(25) {
        workloads.iter_mut().chain(&mut later).filter(|object| name(object) == dice.apps[0]).for_each(tolerate_cordon);
    }
    let surroundings = nodes.into_iter().chain(dice.storage_classes()).collect();
    later.extend(budgets);
    let setup = Setup { batches: vec![surroundings, workloads, later], ..Setup::default() };
    Drill { setup, event, nodes: affected, arguments }
}

fn tolerate_cordon(object: &mut Value) {
    if let Some(spec) = object.pointer_mut("/spec/template/spec") {
        let mut tolerations = spec["tolerations"].as_array().cloned().unwrap_or_default();
        tolerations.push(json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}));
        spec["tolerations"] = tolerations.into();
    }
}

fn budget(dice: &mut Dice, name: &str, selector: Value) -> Value {
    let mut spec = dice.pick(&[
        json!({"minAvailable": 1}),
        json!({"minAvailable": 2}),
        json!({"minAvailable": "50%"}),
        json!({"minAvailable": "70%"}),
        json!({"maxUnavailable": 0}),
        json!({"maxUnavailable": 1}),
        json!({"maxUnavailable": 1}),
        json!({"maxUnavailable": 2}),
        json!({"maxUnavailable": "10%"}),
        json!({"maxUnavailable": "50%"}),
    ]);
    spec["selector"] = selector;
    spec["unhealthyPodEvictionPolicy"] = json!(dice.chance(20).then_some("AlwaysAllow"));
    dice.object("policy/v1", "PodDisruptionBudget", name, spec)
}
