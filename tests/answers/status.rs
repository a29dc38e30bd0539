//! `status` of workloads, on snapshots that were taken at 09:00.

use serde_json::{Value, json};

use crate::support::*;

const LONG_AGO: &str = "2025-01-06T08:40:00Z";
const JUST_NOW: &str = "2025-01-06T08:59:50Z";

/// The pods whose names end so have been `Pending` since then, on their nodes.
fn waiting(suffix: &'static str, since: &'static str) -> impl Fn(Value) -> Value {
    move |pod| match testbed::json::name(&pod).ends_with(suffix) {
        true => pod.with("/status", json!({"phase": "Pending"})).with("/metadata/creationTimestamp", since),
        false => pod,
    }
}

fn warning(kind: &str, name: &str, reason: &str, message: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": format!("{name}.{reason}"), "namespace": "default"},
        "type": "Warning", "involvedObject": {"kind": kind, "name": name}, "reason": reason, "message": message,
        "firstTimestamp": LONG_AGO, "lastTimestamp": JUST_NOW,
    })
}

#[track_caller]
fn stuck(cluster: &Snapshot) -> Value {
    let said = cluster.ask("status -A -o json").exits(1).json();
    assert_eq!(each(&said["workloads"], "state"), ["stuck"]);
    said["workloads"][0].clone()
}

#[test]
fn it_names_the_cause_that_plan_gave() {
    let quota = object("v1", "ResourceQuota", "pods", json!({"hard": {"pods": "0"}})).with("/status/used/pods", "0");
    let api = deployment("api", 1);
    let unbound = |pod: Value| waiting("", JUST_NOW)(pod).with("/spec/nodeName", "");
    let unread = api.with_container("envFrom", json!([{"configMapRef": {"name": "settings"}}]));
    let as_root = api.with_container("securityContext", json!({"runAsNonRoot": true, "runAsUser": 0}));
    let empty = || Snapshot::of(three_zones());
    let cases = [
        ("unschedulable", api.cpu("64"), empty(), empty().running_as(&api.cpu("64"), &["a-0"], unbound)),
        ("pod-refused", api.clone(), empty().and(quota.clone()), empty().and(quota).running(&api, &[])),
        ("missing-reference", unread.clone(), empty(), empty().running_as(&unread, &["a-0"], waiting("", JUST_NOW))),
        ("start-refused", as_root.clone(), empty(), empty().running_as(&as_root, &["a-0"], waiting("", JUST_NOW))),
    ];
    for (cause, change, before, after) in cases {
        let (planned, found) = (before.plan(&[change])["workloads"][0].take(), stuck(&after));
        assert_eq!((&planned["causes"], &found["causes"]), (&json!([cause]), &json!([cause])));
        assert_eq!(found["reported"], false);
    }
}

#[test]
fn a_held_disk_is_the_same_cause_to_status_audit_and_fit() {
    let claim =
        object("v1", "PersistentVolumeClaim", "data", json!({"accessModes": ["ReadWriteOnce"], "volumeName": "disk"}))
            .with("/status/phase", "Bound")
            .with("/metadata/annotations/pv.kubernetes.io~1bind-completed", "yes");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "csi": {"driver": "disk.example.com", "volumeHandle": "1"}});
    let disk = object("v1", "PersistentVolume", "disk", spec).with("/metadata/namespace", "");
    let db = deployment("db", 2)
        .with_pod("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]));
    let cluster =
        Snapshot::of(three_zones()).and(claim).and(disk).running_as(&db, &["a-0", "b-0"], waiting("-1", LONG_AGO));
    let found = stuck(&cluster);
    assert_eq!(
        (&found["causes"], &found["since"], &found["for_seconds"]),
        (&json!(["volume-attach"]), &json!(LONG_AGO), &json!(1200))
    );
    for command in ["status pod/db-1", "status deploy/db", "status", "fit pod/db-1", "audit --rule rollout-stuck"] {
        cluster.ask(command).says("Multi-Attach error");
    }
    assert!(cluster.ask("fit pod/db-1").stdout.starts_with("STUCK"));
    assert!(cluster.ask("fit pod/db-0").stdout.starts_with("FITS"));
}

#[test]
fn events_tell_what_the_twin_cannot_see_once_it_has_lasted() {
    let with = |since| {
        Snapshot::of(three_zones())
            .running_as(&deployment("api", 1), &["a-0"], waiting("", since))
            .and(service("api"))
            .and(warning("Pod", "api-0", "FailedMount", "the server is away"))
    };
    let found = stuck(&with(LONG_AGO));
    assert_eq!(
        (&found["causes"], &found["problems"][0]["message"]),
        (&json!(["start-refused"]), &json!("the server is away"))
    );
    assert_eq!(each(&found["holds_up"], "kind"), ["Service"]);
    with(JUST_NOW).ask("status -A").exits(0).says("PROGRESSING").says("the server is away");
}

#[test]
fn a_refusal_counts_only_while_a_pod_is_missing() {
    let refusal = warning("StatefulSet", "db", "FailedCreate", "admission webhook \"policy\" denied the request");
    let with = |nodes: &[&str]| {
        Snapshot::of(three_zones()).running(&stateful_set("db", 2), nodes).and(refusal.clone()).and(budget(
            "db",
            "minAvailable",
            1,
        ))
    };
    let found = stuck(&with(&["a-0"]));
    assert_eq!((&found["causes"], &found["reported"]), (&json!(["pod-refused"]), &json!(true)));
    assert_eq!(each(&found["holds_up"], "kind"), ["PodDisruptionBudget"]);
    with(&["a-0", "b-0"]).ask("status -A").exits(0).says("nothing is stuck among 1 workload");
}

#[test]
fn a_rollout_that_cannot_go_on_has_proven_ways_out() {
    let api = deployment("api", 1);
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0"]).and(api.cpu("64").with("/metadata/uid", "api"));
    assert!(each(&stuck(&cluster)["remedies"], "id").contains(&"roll-back"));
}

#[test]
fn what_is_not_there_is_not_called_fine() {
    let cluster = Snapshot::of(three_zones()).running(&deployment("api", 1), &["a-0"]);
    cluster.ask("status deploy/api").exits(0);
    cluster.ask("status deploy/apu").refuses(&["no Deployment/apu"]);
    cluster.ask("status svc/api").refuses(&["pod/NAME"]);
    cluster.ask("status -n defualt").refuses(&["did you mean"]);
    cluster.ask("status shop").refuses(&["KIND/NAME"]);
    cluster.blind_to("Pod").ask("status -A").refuses(&["pods could be read"]);
}

#[test]
fn a_pod_that_is_meant_to_start_slowly_is_not_stuck() {
    let unready = |pod: Value| {
        let ready = json!({"type": "Ready", "status": "False", "lastTransitionTime": LONG_AGO});
        pod.with("/status", json!({"phase": "Running", "conditions": [ready]}))
    };
    let with = |delay: u32| {
        let probe = json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": delay});
        let api = deployment("api", 1).with_container("readinessProbe", probe);
        Snapshot::of(three_zones()).running_as(&api, &["a-0"], unready)
    };
    with(1500).ask("status -A").exits(0).says("PROGRESSING");
    let found = stuck(&with(5));
    assert!(!each(&found["remedies"], "id").contains(&"delete-pod"), "its successor would fare no better: {found:#}");
}

#[test]
fn a_pod_that_cannot_go_is_no_incident_once_it_is_replaced() {
    let going = |pod: Value| match testbed::json::name(&pod).ends_with("-2") {
        true => pod.with("/metadata/deletionTimestamp", LONG_AGO),
        false => pod,
    };
    let cluster = Snapshot::of(three_zones()).running_as(&deployment("api", 2), &["a-0", "b-0", "c-0"], going);
    cluster.ask("status -A").exits(0).says("nothing is stuck");
}

#[test]
fn the_reason_for_a_failed_pull_is_kept() {
    let pulling = |pod: Value| {
        let waiting = json!([{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]);
        pod.with("/status", json!({"phase": "Pending", "containerStatuses": waiting}))
    };
    let cause = warning("Pod", "api-0", "Failed", "Failed to pull image: the tag is not found");
    Snapshot::of(three_zones())
        .running_as(&deployment("api", 1), &["a-0"], pulling)
        .and(cause.with("/metadata/name", "first").with("/lastTimestamp", LONG_AGO))
        .and(warning("Pod", "api-0", "Failed", "Error: ImagePullBackOff"))
        .ask("status -A")
        .exits(1)
        .says("the tag is not found");
}
