//! Each kind of remedy is offered, and planning again with it taken says `lands`.

use serde_json::{Value, json};
use testbed::json::{array, text};

use crate::support::*;

/// The remedy of the only workload that sets a field whose path holds `field`, and the workload with it taken.
#[track_caller]
fn take(plan: &Value, workload: &Value, field: &str) -> (Value, Value) {
    let remedies = &plan["workloads"][0]["remedies"];
    let sets_it = |remedy: &&Value| remedy["actions"].to_string().contains(field);
    let remedy = array(remedies).iter().find(sets_it).unwrap_or_else(|| panic!("none sets {field}: {remedies:#}"));
    let edited = array(&remedy["actions"]).iter().fold(workload.clone(), |workload, action| {
        let key = |step: &Value| format!("/{}", step.as_str().map_or(step.to_string(), |key| key.replace('/', "~1")));
        workload.with(&array(&action["path"]).iter().map(key).collect::<String>(), action["value"].clone())
    });
    (remedy.clone(), edited)
}

#[track_caller]
fn cured_by(cluster: &Snapshot, workload: &Value, field: &str) -> Value {
    let plan = cluster.plan(std::slice::from_ref(workload));
    assert_eq!(plan["verdict"], "stalls");
    let (remedy, edited) = take(&plan, workload, field);
    assert_eq!(cluster.plan(&[edited])["verdict"], "lands", "{remedy:#}");
    remedy
}

#[test]
fn the_fewest_nodes_are_named() {
    let cluster = Snapshot::of([node("a-0", "zone-a")]);
    let change = [deployment("ring", 3).away_from("ring")];
    let plan = cluster.plan(&change);
    let remedy = array(&plan["workloads"][0]["remedies"]).iter().find(|remedy| remedy["id"] == "add-nodes").unwrap();
    assert_eq!((&remedy["actions"][0]["count"], &remedy["actions"][0]["like"]), (&json!(2), &json!("a-0")));
    cluster.ask_of(&change, "plan --add-nodes 1 --like a-0").exits(1);
    cluster.ask_of(&change, "plan --add-nodes 2 --like a-0").exits(0);
}

#[test]
fn a_rollout_blocked_by_its_own_pods_has_several_ways_out() {
    let api = deployment("api", 3).away_from("api");
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "b-0", "c-0"]);
    let remedy = cured_by(&cluster, &api.bumped(), "maxUnavailable");
    assert!(text(&remedy["cost"]).contains('2'), "it costs one of three pods: {remedy:#}");
}

#[test]
fn a_required_rule_can_be_made_preferred() {
    let cluster = Snapshot::of([node("a-0", "zone-a")]).running(&stateful_set("search", 1), &["a-0"]);
    cured_by(&cluster, &deployment("graph", 1).away_from("search"), "preferredDuringScheduling");
}

#[test]
fn a_tainted_zone_can_be_left_out_of_the_count() {
    let cluster = Snapshot::of([node("a-0", "zone-a"), node("b-0", "zone-b").taint("gpu", "true", "NoSchedule")]);
    cured_by(&cluster, &deployment("api", 3).spread_over_zones(), "nodeTaintsPolicy");
}

#[test]
fn the_quota_that_is_needed_is_worked_out() {
    let api = deployment("api", 2).cpu("500m");
    let quota = object("v1", "ResourceQuota", "compute", json!({"hard": {"requests.cpu": "1"}}));
    let full = quota.with("/status", json!({"hard": {"requests.cpu": "1"}, "used": {"requests.cpu": "1"}}));
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "b-0"]).and(full);
    let (_, raised) = take(&cluster.plan(&[api.bumped()]), &quota, "ResourceQuota");
    assert_eq!(raised["spec"]["hard"]["requests.cpu"], "1500m");
    assert_eq!(cluster.plan(&[raised, api.bumped()])["verdict"], "lands");
}

#[test]
fn the_broken_pod_that_holds_up_a_stateful_set_is_to_be_deleted() {
    let db = stateful_set("db", 1);
    let status = json!({
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "main", "restartCount": 9, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}],
    });
    let cluster = Snapshot::of(three_zones()).running_as(&db, &["a-0"], |pod| pod.with("/status", status.clone()));
    let plan = &cluster.plan(&[db.bumped()])["workloads"][0];
    assert_eq!(plan["causes"], json!(["unready-pod"]));
    assert_eq!(
        plan["remedies"][0]["actions"],
        json!([{"action": "delete-pod", "namespace": "default", "name": "db-0"}])
    );
}

#[test]
fn a_rollout_that_can_end_skewed_lands_with_a_warning_and_a_fix() {
    let api = deployment("api", 6).spread_over_zones();
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "a-0", "b-0", "b-0", "c-0", "c-0"]);
    let plan = cluster.ask_of(&[api.bumped()], "plan -o json").exits(0).json();
    assert!(plan["warnings"].to_string().contains("maxSkew"), "{:#}", plan["warnings"]);
    let (_, fixed) = take(&plan, &api.bumped(), "matchLabelKeys");
    let endings = &cluster.plan(&[fixed])["workloads"][0]["spread"][testbed::ZONE];
    assert_eq!(*endings, json!([{"zone-a": 2, "zone-b": 2, "zone-c": 2}]));
}

#[test]
fn no_node_is_offered_for_a_pod_that_no_such_node_could_hold() {
    let plan = Snapshot::of(three_zones()).plan(&[deployment("huge", 1).cpu("64")]);
    assert_eq!(plan["verdict"], "stalls");
    assert!(!each(&plan["workloads"][0]["remedies"], "id").contains(&"add-nodes"));
}
