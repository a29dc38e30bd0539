//! Reloader's restarts are part of the plan.

use serde_json::{Value, json};

use crate::support::*;

const AUTO: &str = "/metadata/annotations/reloader.stakater.com~1auto";

fn web() -> Value {
    deployment("web", 1).with_container("envFrom", json!([{"configMapRef": {"name": "settings"}}]))
}

fn settings(value: &str) -> Value {
    config_map("settings", json!({"a": value}))
}

fn cluster(workload: &Value) -> Snapshot {
    Snapshot::of([node("a-0", "zone-a")]).running(workload, &["a-0"]).and(settings("1"))
}

#[test]
fn the_annotations_say_what_restarts() {
    let restarts = |workload: Value, changed: Value| !cluster(&workload).plan(&[changed])["workloads"][0].is_null();
    let marked = |object: Value, mark: &str, value: &str| {
        object.with(&format!("/metadata/annotations/{}", mark.replace('/', "~1")), value)
    };
    let searching = marked(web(), "reloader.stakater.com/search", "true");
    let naming = |patterns| marked(deployment("web", 1), "configmap.reloader.stakater.com/reload", patterns);
    let cases = [
        (web().with(AUTO, "true"), settings("2"), true),
        (web().with(&format!("/spec/template{AUTO}"), "true"), settings("2"), true),
        (web().with(AUTO, "true"), marked(settings("1"), "note", "the data stays"), false),
        (web().with(AUTO, "true"), marked(settings("2"), "reloader.stakater.com/ignore", "true"), false),
        (web().with(AUTO, "false"), settings("2"), false),
        (deployment("web", 1).with(AUTO, "true"), settings("2"), false),
        (marked(web(), "secret.reloader.stakater.com/auto", "true"), settings("2"), false),
        (naming("other, sett.*"), settings("2"), true),
        (naming("sett"), settings("2"), false),
        (searching.clone(), settings("2"), false),
        (searching, marked(settings("2"), "reloader.stakater.com/match", "true"), true),
    ];
    for (at, (workload, changed, expected)) in cases.into_iter().enumerate() {
        assert_eq!(restarts(workload, changed), expected, "case {at}");
    }
}

#[test]
fn a_restart_can_stall_whether_or_not_the_change_names_the_workload() {
    let large = web().cpu("3").with(AUTO, "true");
    for change in [vec![settings("2")], vec![settings("2"), large.clone()]] {
        let answer = cluster(&large).ask_of(&change, "plan").exits(1);
        answer.says("Insufficient cpu").says("restarted by Reloader for ConfigMap/settings");
        assert_eq!(cluster(&large).ask_of(&change, "plan -o html").code, 1);
    }
}

#[test]
fn with_no_ready_pod_it_restarts_nothing() {
    let reloader = deployment("reloader", 1).with_container("image", "stakater/reloader:v1.4.0");
    let unready = |pod: Value| pod.with("/status/conditions/0/status", "False");
    let plan = cluster(&web().with(AUTO, "true")).running_as(&reloader, &["a-0"], unready).plan(&[settings("2")]);
    assert_eq!(plan["workloads"], json!([]));
    assert!(warnings(&plan, "stale-config").concat().contains("Reloader has no ready pod"), "{plan:#}");
}

#[test]
fn its_deployment_says_whether_it_acts_and_on_what() {
    let reloader = |replicas| deployment("reloader", replicas).with_container("image", "stakater/reloader:v1");
    let restarts = |cluster: Snapshot| !cluster.plan(&[settings("2")])["workloads"][0].is_null();
    assert!(!restarts(cluster(&web().with(AUTO, "true")).running(&reloader(0), &[])));
    let rollout = web().with(AUTO, "true").with("/apiVersion", "argoproj.io/v1alpha1").with("/kind", "Rollout");
    let with =
        |reloader: Value| cluster(&rollout.with("/spec/strategy", json!({"canary": {}}))).running(&reloader, &["a-0"]);
    assert!(!restarts(with(reloader(1))));
    assert!(restarts(with(reloader(1).with_container("args", json!(["--is-Argo-Rollouts=true"])))));
}
