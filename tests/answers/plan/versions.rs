//! What differs between versions of Kubernetes, and `--kube-version`.

use serde_json::{Value, json};

use crate::support::*;

fn set(policy: &str, most: impl Into<Value>) -> Value {
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 0, "maxUnavailable": most.into()}});
    stateful_set("db", 3).with("/spec/podManagementPolicy", policy).with("/spec/updateStrategy", strategy)
}

fn cluster(version: &'static str, policy: &str, alter: impl Fn(Value) -> Value) -> Snapshot {
    let live = stateful_set("db", 3).with("/spec/podManagementPolicy", policy);
    Snapshot::of(three_zones()).version(version).running_as(&live, &["a-0", "b-0", "c-0"], alter)
}

#[test]
fn a_stateful_sets_max_unavailable_follows_its_gate() {
    for policy in ["OrderedReady", "Parallel"] {
        for (version, is_on) in [("v1.34.3", false), ("v1.35.1", true), ("v1.35.4", false), ("v1.37.0", true)] {
            let plan = cluster(version, policy, |pod| pod).plan(&[set(policy, 2).bumped()]);
            assert_eq!(plan["verdict"], "lands");
            assert_eq!(plan["workloads"][0]["min_serving"], if is_on { 1 } else { 2 }, "{policy} on {version}");
            assert_eq!(warnings(&plan, "gated-field").is_empty(), is_on);
            assert!(warnings(&plan, "newer-kubernetes").is_empty());
        }
        let halved = cluster("v1.37.0", policy, |pod| pod).plan(&[set(policy, "50%").bumped()]);
        assert_eq!(halved["workloads"][0]["min_serving"], 2, "a share is rounded down");
    }
}

#[test]
fn a_broken_pod_holds_a_parallel_set_up_only_under_the_first_gate() {
    let crashing = json!({"phase": "Running", "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    let broken =
        |pod: Value| if pod["metadata"]["name"] == "db-0" { pod.with("/status", crashing.clone()) } else { pod };
    let verdict = |version| cluster(version, "Parallel", broken).plan(&[set("Parallel", 1).bumped()])["verdict"].take();
    assert_eq!(["v1.34.3", "v1.35.1", "v1.37.0"].map(verdict), ["lands", "stalls", "lands"]);
}

#[test]
fn kube_version_answers_for_another_version() {
    let cluster = cluster("v1.34.3", "OrderedReady", |pod| pod);
    let beta = [
        json!({"apiVersion": "storage.k8s.io/v1beta1", "kind": "VolumeAttributesClass", "metadata": {"name": "fast"}}),
    ];
    cluster.ask_of(&beta, "plan --kube-version 1.36").exits(0).says("the cluster runs v1.34.3");
    cluster.ask_of(&beta, "plan --kube-version v1.37.1").exits(1).says("removed in Kubernetes 1.37");
    cluster.ask_of(&beta, "audit --kube-version 1.36").exits(0);
    cluster.ask_of(&beta, "audit --kube-version 1.37").exits(1).says("removed in Kubernetes 1.37");
    plimsoll(cluster.folder(), &["audit", "--no-cluster", "-f", "change.json", "--kube-version", "1.37"]).exits(1);

    let plan = cluster.ask_of(&[set("OrderedReady", 2).bumped()], "plan -o json --kube-version 1.38").json();
    assert_eq!((&plan["workloads"][0]["min_serving"], warnings(&plan, "newer-kubernetes").len()), (&json!(1), 1));
    cluster.ask_of(&beta, "plan --kube-version next").refuses(&["such as 1.37"]);
}

#[test]
fn kube_version_reads_the_records_of_releases() {
    let record = |name: &str, api_version: &str| {
        let manifest =
            json!({"apiVersion": api_version, "kind": "ServiceCIDR", "metadata": {"name": name}}).to_string();
        let payload = json!({"name": name, "namespace": "default", "version": 1, "info": {"status": "deployed"}, "manifest": manifest});
        ::objects::release::record::Record::from_payload(payload).unwrap().to_snapshot_item("salt").unwrap()
    };
    let cluster = Snapshot::of(three_zones())
        .with_releases()
        .and(record("old", "networking.k8s.io/v1beta1"))
        .and(record("new", "networking.k8s.io/v1"));
    cluster.ask("audit --rule release-api-removed --kube-version 1.36").exits(0);
    let audit = cluster.ask("audit --rule release-api-removed --kube-version 1.37 -o json").exits(1).json();
    assert_eq!(each(&audit["findings"], "name"), ["old"]);
}
