//! Small random clusters for the twin's property tests.

use fastrand::Rng;
use objects::api::{HOSTNAME_LABEL, ZONE_LABEL};
use objects::change::{Change, Edit, Stage};
use objects::config::Config;
use objects::snapshot::Header;
use objects::{ObjectKey, Snapshot};
use serde_json::{Value, json};

use crate::explore::Budget;
use crate::plan::{self, Verdict};
use crate::{Twin, fit};

const NAMES: [&str; 2] = ["api", "web"];

fn workload(rng: &mut Rng, name: &str, kind: &str, image: &str) -> Value {
    let own = json!({"matchLabels": {"app": name}});
    let cpu = ["100m", "400m", "900m"][rng.usize(..3)];
    let mut pod = json!({"containers": [{"name": "main", "image": image, "resources": {"requests": {"cpu": cpu}}}]});
    let key = [ZONE_LABEL, HOSTNAME_LABEL][rng.usize(..2)];
    let whom = if rng.u8(..4) == 0 { json!({"matchLabels": {"app": NAMES[0]}}) } else { own.clone() };
    if rng.u8(..3) == 0 {
        let taints = ["Honor", "Ignore"][rng.usize(..2)];
        let spread = json!({"maxSkew": rng.u8(1..3), "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": whom, "nodeTaintsPolicy": taints, "minDomains": rng.u8(1..4)});
        pod["topologySpreadConstraints"] = json!([spread]);
    }
    match rng.u8(..6) {
        0 => {
            pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
                json!([{"topologyKey": key, "labelSelector": whom}])
        }
        1 => pod["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]),
        _ => {}
    }
    let mut spec = json!({"replicas": rng.u8(1..4), "selector": own, "template": {"metadata": {"labels": {"app": name}}, "spec": pod}});
    match (kind, rng.u8(..4)) {
        ("Deployment", 0) => spec["strategy"] = json!({"type": "Recreate"}),
        ("Deployment", 1) => spec["strategy"] = json!({"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}),
        _ => {}
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn change(snapshot: &Snapshot, objects: Vec<Value>) -> Change {
    let edit = |object: Value| {
        let key = ObjectKey::of(&object);
        Edit {
            key,
            before: snapshot.get(&key).map(|live| live.value()),
            after: Some(object),
            source: Default::default(),
            live_since_revision: None,
        }
    };
    Change { stages: vec![Stage { hook: None, edits: objects.into_iter().map(edit).collect() }], ..Change::default() }
}

/// A cluster on which two workloads were installed and landed, and a change to one or both.
pub fn case(seed: u64) -> Option<(Snapshot, Change)> {
    let mut rng = Rng::with_seed(seed);
    let zones = rng.usize(1..4);
    let node = |index: usize| {
        let (name, cpu) = (format!("node-{index}"), rng.u8(1..5).to_string());
        let metadata =
            json!({"name": name, "labels": {HOSTNAME_LABEL: name, ZONE_LABEL: format!("zone-{}", index % zones)}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": {"cpu": cpu, "memory": "8Gi", "pods": "20"}}})
    };
    let nodes: Vec<_> = (0..2 + seed as usize % 4).map(node).collect();
    let header =
        Header { kinds: ["Node", "Pod", "PodDisruptionBudget.policy"].map(str::to_owned).into(), ..Header::default() };
    let empty = Snapshot::from_values(&nodes, Some(header)).ok()?;
    let kinds = NAMES.map(|_| ["Deployment", "Deployment", "StatefulSet"][rng.usize(..3)]);
    let mut install: Vec<_> =
        NAMES.iter().zip(kinds).map(|(name, kind)| workload(&mut rng, name, kind, "old")).collect();
    let limit = ["minAvailable", "maxUnavailable"][rng.usize(..2)];
    let budget = json!({limit: rng.u8(1..3), "selector": {"matchLabels": {"app": NAMES[0]}}});
    install.push(json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "api", "namespace": "shop"}, "spec": budget}));
    let (twin, install) = (Twin::new(&empty), change(&empty, install));
    let quick = Budget { search: 0, samples: 0, ..Budget::FULL };
    let lands = plan::judge(&twin, &install, &Config::default(), &[], quick).0.verdict == Verdict::Lands;
    let snapshot = lands.then(|| {
        plan::after::snapshot(
            plan::stage::Question { twin: &twin, change: &install, stage: 0, deleted_pods: &[], budget: quick },
            &Config::default(),
        )
    })?;
    let changed = NAMES
        .iter()
        .zip(kinds)
        .take(rng.usize(1..3))
        .map(|(name, kind)| workload(&mut rng, name, kind, "new"))
        .collect();
    let change = change(&snapshot, changed);
    Some((snapshot, change))
}

#[test]
fn placed_copies_keep_to_their_own_rules() {
    let (snapshot, _) = (0..).filter(|seed| seed % 4 == 2).find_map(case).unwrap();
    let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOSTNAME_LABEL, "labelSelector": {"matchLabels": {"app": "probe"}}}]}});
    let pod = json!({"metadata": {"name": "probe", "labels": {"app": "probe"}}, "spec": {"containers": [{"name": "main"}], "affinity": apart}});
    let mut nodes = fit::place_copies(&Twin::new(&snapshot), &pod, 10);
    nodes.sort();
    assert_eq!(nodes, snapshot.nodes.iter().map(|node| node.name()).collect::<Vec<_>>());
}
