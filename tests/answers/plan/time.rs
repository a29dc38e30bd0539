//! How long a rollout takes, and what waits for it.

use serde_json::{Value, json};

use crate::support::*;

fn slow(workload: &Value, seconds: u32) -> Value {
    workload.with_container("readinessProbe", json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": seconds}))
}

fn bump(workload: &Value, flags: &str) -> Value {
    let cluster = Snapshot::of(three_zones()).running(workload, &["a-0", "b-0", "c-0"]);
    cluster.ask_of(&[workload.bumped()], &format!("plan -o json{flags}")).exits(0).json()
}

#[test]
fn each_round_of_a_strategy_takes_its_time() {
    let settling = |workload: Value| {
        slow(&workload, 20).with("/spec/minReadySeconds", 5).with_container("lifecycle/preStop/sleep/seconds", 7)
    };
    let (web, db) = (settling(deployment("web", 3)), settling(stateful_set("db", 3)));
    let at_once = web.with("/spec/strategy/rollingUpdate/maxSurge", "100%");
    let workloads = [web.clone(), at_once, web.with("/spec/strategy/type", "Recreate"), db, deployment("web", 3)];
    assert_eq!(
        workloads.map(|workload| bump(&workload, "")["workloads"][0]["at_least_seconds"].clone()),
        [75, 25, 32, 96, 0]
    );
}

#[test]
fn the_progress_deadline_is_for_each_pod_and_a_timeout_for_all() {
    let web = deployment("web", 3).with("/spec/progressDeadlineSeconds", 60);
    let late = |workload: &Value, flags| warnings(&bump(workload, flags), "exceeds-deadline").len();
    assert_eq!([late(&slow(&web, 61), ""), late(&slow(&web, 50), "")], [1, 0]);
    assert_eq!(
        [" --wait --timeout 2m", " --wait --timeout 3m", " --timeout 2m"].map(|flags| late(&slow(&web, 50), flags)),
        [1, 0, 0]
    );

    let cluster = Snapshot::of(three_zones()).running(&slow(&web, 61), &["a-0", "b-0", "c-0"]);
    assert!(warnings(&cluster.plan(&[slow(&web, 61).with("/spec/replicas", 4)]), "exceeds-deadline").is_empty());
}

#[test]
fn a_wait_never_ends_on_a_claim_that_no_pod_mounts() {
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": "disk.example.com", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "disk", "resources": {"requests": {"storage": "1Gi"}}});
    let claim = object("v1", "PersistentVolumeClaim", "backup", spec);
    let user = deployment("web", 1)
        .with_pod("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "backup"}}]));
    let cluster = Snapshot::of(three_zones()).and(class);
    cluster.ask_of(std::slice::from_ref(&claim), "plan --wait").exits(1).says("waiting for first consumer");
    cluster.ask_of(std::slice::from_ref(&claim), "plan").exits(0);
    cluster.ask_of(&[claim, user], "plan --wait").exits(0);
}

#[test]
fn a_pod_that_others_anti_affinity_kept_out_waits_for_the_sweep() {
    let (web, db) = (deployment("web", 3).away_from("db"), deployment("db", 1));
    let retries = |nodes: &[&str], db: &Value| {
        let plan = Snapshot::of(three_zones()).running(&web, nodes).plan(&[deployment("web", 3), db.clone()]);
        assert_eq!(plan["verdict"], "lands");
        warnings(&plan, "slow-retry").len()
    };
    assert_eq!([retries(&["a-0", "b-0", "c-0"], &db), retries(&["a-0", "b-0", "b-0"], &db)], [1, 0]);
}

#[test]
fn a_pod_that_preempts_one_which_repels_it_may_wait_for_the_slow_retry() {
    let high = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000});
    let shy = deployment("shy", 1).away_from("web");
    let web = deployment("web", 1).with_pod("priorityClassName", "high");
    let one_node = || Snapshot::of([node("a-0", "zone-a")]).and(high.clone());
    let is_slow = |plan: Value| warnings(&plan, "slow-retry").iter().any(|said| said.contains("Deployment/shy"));

    assert!(is_slow(one_node().running(&shy, &["a-0"]).plan(std::slice::from_ref(&web))));
    assert!(is_slow(one_node().plan(&[shy.clone(), web.clone()])), "it may come first");
    let two_nodes = || one_node().and(node("b-0", "zone-b").into());
    assert!(!is_slow(two_nodes().plan(&[shy.clone(), web.clone()])));

    let zone = |name: &str| json!({"topology.kubernetes.io/zone": name});
    let web_in_a = web.with_pod("nodeSelector", zone("zone-a"));
    let shy_in_b = shy.clone().with_pod("nodeSelector", zone("zone-b"));
    assert!(!is_slow(two_nodes().plan(&[shy_in_b, web_in_a.clone()])), "they never meet");
    let term = json!({"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": {"app": "web"}}});
    let by_zone = shy
        .with_pod("affinity", json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}));
    let three_nodes = two_nodes().and(node("a-1", "zone-a").into());
    assert!(is_slow(three_nodes.plan(&[by_zone, web_in_a])), "one pod shuts the zone");
}
