//! A cluster with pods all over it, and more pods to try on it.

use serde_json::{Value, json};
use testbed::json::name;

use super::placement::{Owner, Placement};
use super::{Dice, Setup};

const PROBES: usize = 20;

pub struct Fit {
    pub setup: Setup,
    pub probes: Vec<Value>,
}

pub fn generate(dice: &mut Dice) -> Fit {
    let node_count = dice.rng.usize(3..=8);
    let nodes = dice.nodes(node_count);
    let cordon = nodes.iter().filter(|_| dice.chance(10)).map(|node| name(node).to_owned()).collect();
    let mut residents = Vec::new();
    for number in 0..dice.rng.usize(node_count..=node_count * 2) {
        let rules = dice.pick(&[0, 0, 1]);
        let mut resident = pod(dice, &format!("resident-{number}"), rules);
        resident["spec"]["nodeName"] = name(&dice.pick(&nodes)).into();
        residents.push(resident);
    }
    let mut surroundings = nodes;
    surroundings.extend(dice.storage_classes());
    residents.push(dice.object("v1", "PersistentVolumeClaim", "disk", dice.claim_spec("early", "ReadWriteOnce")));
    residents.push(dice.object("v1", "Service", "web", json!({"clusterIP": "None", "selector": {"app": "web"}})));
    let probe = |number| {
        let rules = dice.rng.usize(0..=4);
        let mut probe = pod(dice, &format!("probe-{number}"), rules);
        if dice.chance(12) {
            let claim = dice.pick(&["disk", "disk", "disk", "absent"]);
            probe["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
        }
        probe
    };
    let probes = (0..PROBES).map(probe).collect();
    Fit { setup: Setup { batches: vec![surroundings, residents], cordon, ..Setup::default() }, probes }
}

fn pod(dice: &mut Dice, name: &str, rules: usize) -> Value {
    let owner = Owner { app: dice.pick(dice.apps), revision_label: "revision" };
    let main = container(dice, "main");
    let mut spec = Placement::random(dice, owner, rules).pod_spec(dice, main);
    let init = |number| {
        let mut init = container(dice, &format!("init-{number}"));
        init["restartPolicy"] = json!(dice.chance(50).then_some("Always"));
        dice.chance(12).then_some(init)
    };
    spec["initContainers"] = (0..2).filter_map(init).collect();
    let mut pod = dice.object("v1", "Pod", name, spec);
    pod["metadata"]["labels"] = json!({"app": owner.app, "revision": dice.pick(&["1", "2"])});
    pod
}

fn container(dice: &mut Dice, name: &str) -> Value {
    let cpu = dice.pick(&[None, Some("0"), Some("100m"), Some("250m"), Some("500m"), Some("1"), Some("1.5")]);
    let memory = dice.pick(&[None, Some("64Mi"), Some("500M"), Some("1Gi"), Some("2.5Gi")]);
    let field = dice.pick(&["requests", "requests", "requests", "limits"]);
    json!({"name": name, "image": "registry.example.com/app:1", "resources": {field: {"cpu": cpu, "memory": memory}}})
}
