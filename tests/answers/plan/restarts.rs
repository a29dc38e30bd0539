//! What restarts, and what that costs.

use serde_json::{Value, json};
use testbed::json::array;

use crate::support::*;

fn warns(plan: &Value, words: &str) -> bool {
    each(&plan["warnings"], "message").iter().any(|message| message.contains(words))
}

fn bump(workload: &Value, beside: Option<Value>) -> Value {
    let nodes = &["a-0", "b-0"][..workload["spec"]["replicas"].as_u64().unwrap() as usize];
    let cluster = beside.into_iter().fold(Snapshot::of(three_zones()).running(workload, nodes), Snapshot::and);
    let plan = cluster.plan(&[workload.bumped()]);
    assert_eq!(plan["verdict"], "lands");
    plan
}

#[test]
fn each_replaced_pod_is_listed_and_scaling_replaces_none() {
    let api = deployment("api", 2);
    let replaced = &bump(&api, None)["workloads"][0]["replaced"];
    assert_eq!((each(replaced, "name"), each(replaced, "node")), (vec!["api-0", "api-1"], vec!["a-0", "b-0"]));

    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "b-0"]);
    cluster.ask_of(&[deployment("api", 5)], "plan").says("starts 3 pods");
    cluster.ask_of(&[deployment("api", 1)], "plan").says("removes 1 pod");
    cluster.ask_of(&[api.with("/metadata/labels/team", "web")], "plan").says("no restart");
    cluster.ask_of(&[api], "plan").says("LANDS nothing changes");
}

#[test]
fn state_in_an_empty_dir_or_in_no_volume_is_lost() {
    let redis = deployment("cache", 1).with_container("image", "redis:v1");
    let plan = bump(&redis, None);
    assert!(plan["workloads"][0]["state_loss"][0]["unsaved"] == true && warns(&plan, "redis"), "{plan:#}");

    let queue = deployment("broker", 1)
        .with_container("image", "rabbitmq:v1")
        .with_container("volumeMounts", json!([{"name": "queue", "mountPath": "/var/lib/rabbitmq"}]))
        .with_pod("volumes", json!([{"name": "queue", "emptyDir": {}}]));
    assert!(warns(&bump(&queue, None), r#"emptyDir "queue""#));
    assert_eq!(bump(&deployment("api", 1), None)["warnings"], json!([]));
}

#[test]
fn a_service_left_with_no_ready_pod_is_a_warning() {
    let api = deployment("api", 2).with_container("lifecycle/preStop/sleep/seconds", 5);
    assert_eq!(bump(&api, Some(service("api")))["warnings"], json!([]));
    let plan = bump(&api.with("/spec/strategy/type", "Recreate"), Some(service("api")));
    assert!(plan["workloads"][0]["min_serving"] == 0 && warns(&plan, "no ready pod"), "{plan:#}");
}

#[test]
fn requests_are_dropped_without_a_pre_stop_hook_only_behind_a_service() {
    let api = deployment("api", 2);
    let plan = bump(&api, Some(service("api")));
    let warning =
        array(&plan["warnings"]).iter().find(|warning| warning.to_string().contains("preStop")).expect("a warning");
    assert_eq!(warning["introduced"], false);
    assert!(!warns(&bump(&api, None), "preStop"));
}

#[test]
fn a_stall_that_was_there_before_is_marked_so() {
    let api = deployment("api", 1).with_pod("nodeSelector/pool", "gone");
    let pending = |pod: Value| pod.with("/spec/nodeName", "").with("/status", json!({"phase": "Pending"}));
    let cluster = Snapshot::of(three_zones()).running_as(&api, &["a-0"], pending);
    cluster.ask_of(std::slice::from_ref(&api), "plan").exits(1).says("there before this change");

    let healthy = Snapshot::of(three_zones()).running(&deployment("api", 1), &["a-0"]);
    assert_eq!(healthy.plan(&[api])["workloads"][0]["problems"][0]["introduced"], true);
}

#[test]
fn preempted_pods_are_named_and_leave_the_verdict_alone() {
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100});
    let cluster = Snapshot::of([node("a-0", "zone-a")]).and(class).running(&deployment("batch", 1).cpu("3"), &["a-0"]);
    let urgent = deployment("api", 1).cpu("2").with_pod("priorityClassName", "high");
    cluster
        .ask_of(&[urgent], "plan")
        .exits(0)
        .says("Preempted to make room: default/batch-0 of Deployment/batch on a-0");
}
