//! Workloads that compete: each has its own evidence and odds, whatever else changes beside it.

use serde_json::{Value, json};
use testbed::json::array;

use crate::support::*;

/// `easy` takes the one node that suits `picky` about half of the time that it comes first.
fn race() -> (Snapshot, Vec<Value>) {
    let roomy = node("c-0", "zone-c").cpu("64").taint("pool", "other", "NoSchedule");
    let cluster = Snapshot::of([node("a-0", "zone-a").cpu("1"), node("b-0", "zone-b").cpu("1"), roomy]);
    let picky = deployment("picky", 1).cpu("800m").with_pod("nodeSelector", json!({testbed::ZONE: "zone-a"}));
    (cluster, vec![deployment("easy", 1).cpu("800m"), picky])
}

fn unrelated(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|at| {
        deployment(&format!("other-{at}"), 3)
            .with_pod("nodeSelector", json!({testbed::ZONE: "zone-c"}))
            .with_pod("tolerations", json!([{"key": "pool", "operator": "Exists"}]))
    })
}

#[test]
fn a_race_has_its_odds_and_is_not_lost_among_unrelated_workloads() {
    let (cluster, mut change) = race();
    change.extend(unrelated(20));
    let plan = cluster.plan(&change);
    let (picky, other) = (named(&plan["workloads"], "picky"), named(&plan["workloads"], "other-7"));
    assert_eq!((&picky["verdict"], &picky["evidence"]), (&json!("may-stall"), &json!("exhaustive")));
    assert_eq!(
        (&other["verdict"], &other["evidence"], &other["odds"]),
        (&json!("lands"), &json!("proved"), &Value::Null)
    );
    let share = picky["odds"]["stalled"].as_f64().unwrap() / picky["odds"]["runs"].as_f64().unwrap();
    assert!((0.1..0.45).contains(&share), "{}", picky["odds"]);

    let steps = picky["failing_run"].to_string();
    assert!(steps.contains("picky") && steps.contains("easy") && !steps.contains("other-"), "{steps}");
    assert!(array(&picky["failing_run"]).len() <= 12);
}

#[test]
fn the_order_of_the_objects_changes_no_answer() {
    let (cluster, mut change) = race();
    change.extend((0..8).map(|at| deployment(&format!("small-{at}"), 2).cpu("50m")));
    let answers = |change: &[Value]| {
        let plan = cluster.plan(change);
        let row = |row: &Value| json!([row["name"], row["verdict"], row["evidence"], row["odds"]]).to_string();
        array(&plan["workloads"]).iter().map(row).collect::<std::collections::BTreeSet<_>>()
    };
    let first = answers(&change);
    assert_eq!(first.len(), change.len());
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2 {
        rng.shuffle(&mut change);
        assert_eq!(answers(&change), first);
    }
}

#[test]
fn a_certain_stall_among_many_workloads_gets_a_remedy_that_bears_on_it() {
    let (cluster, _) = race();
    let api = deployment("api", 2).away_from("api");
    let cluster = cluster.running(&api, &["a-0", "b-0"]);
    let plan = cluster.plan(&unrelated(12).chain([api.bumped()]).collect::<Vec<_>>());
    let api = named(&plan["workloads"], "api");
    assert_eq!(api["verdict"], "stalls");
    assert!(each(&api["remedies"], "id").contains(&"strategy"), "{:#}", api["remedies"]);
    assert!(!api["remedies"].to_string().contains("nodeTaintsPolicy"));
}

#[test]
fn a_daemon_that_is_yet_to_come_is_no_company() {
    let agent = deployment("agent", 1).with("/kind", "DaemonSet").with("/spec/replicas", Value::Null);
    let beside = json!([{"topologyKey": testbed::HOST, "labelSelector": {"matchLabels": {"app": "agent"}}}]);
    let web =
        deployment("web", 1).with_pod("affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution", beside);
    let plan = Snapshot::of(three_zones()).plan(&[agent, web]);
    let web = named(&plan["workloads"], "web");
    assert_eq!((&web["verdict"], &web["evidence"]), (&json!("lands"), &json!("exhaustive")));
}

#[test]
fn a_race_for_quota_ends_with_the_pod_that_is_refused() {
    let quota = object("v1", "ResourceQuota", "pods", json!({"hard": {"pods": "1"}})).with("/status/used/pods", "0");
    let plan = Snapshot::of(three_zones()).and(quota).plan(&[deployment("api", 1), deployment("web", 1)]);
    let last = array(&named(&plan["workloads"], "api")["failing_run"]).last().unwrap();
    assert_eq!(last["description"], "api-(new) is refused");
}

#[test]
fn rollouts_that_take_turns_at_the_last_room_are_proved_unless_one_keeps_it() {
    let all: Vec<_> = (0..8).map(|at| deployment(&format!("app-{at}"), 1).cpu("1")).collect();
    let node = Snapshot::of([node("a-0", "zone-a").cpu("9")]);
    let cluster = all.iter().fold(node, |cluster, workload| cluster.running(workload, &["a-0"]));
    let mut change: Vec<_> = all.iter().map(|workload| workload.bumped()).collect();
    let plan = cluster.plan(&change);
    assert_eq!(each(&plan["workloads"], "verdict"), ["lands"; 8]);
    assert_eq!(each(&plan["workloads"], "evidence"), ["proved"; 8]);

    change[0] = change[0].with_container("envFrom", json!([{"configMapRef": {"name": "absent"}}]));
    assert_eq!(named(&cluster.plan(&change)["workloads"], "app-5")["verdict"], "may-stall");
}
