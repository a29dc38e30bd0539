//! `[[kind]]`: an operator's resource that the settings describe.

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = r#"
[[kind]]
name = "Cache.example.com"
replicas = "spec.replicas"
resources = "spec.server.resources"
node-selector = "spec.nodeSelector"
restarts = ["spec.config"]
ignore = ["spec.alerts"]
"#;

fn cache(replicas: u32, cpu: &str) -> Value {
    let spec = json!({"replicas": replicas, "server": {"resources": {"requests": {"cpu": cpu}}}});
    object("example.com/v1", "Cache", "main", spec)
}

fn owned(object: Value) -> Value {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Cache", "name": "main", "controller": true});
    object.with("/metadata/ownerReferences", json!([owner]))
}

/// Its operator keeps its two pods apart, which the resource does not say.
fn pods() -> Value {
    stateful_set("main", 2).cpu("1").away_from("main")
}

fn two_nodes(settings: &str) -> Snapshot {
    Snapshot::of([node("a-0", "zone-a"), node("b-0", "zone-b")]).and(service("main")).file("plimsoll.toml", settings)
}

fn through_a_workload(settings: &str) -> Snapshot {
    two_nodes(settings).running(&owned(pods()), &["a-0", "b-0"])
}

fn with_its_own_pods(settings: &str) -> Snapshot {
    two_nodes(settings).running_as(&pods().with("/metadata/name", "gone"), &["a-0", "b-0"], owned)
}

#[track_caller]
fn outcome(cluster: &Snapshot, changed: Value) -> (String, u64, u64) {
    let plan = cluster.plan(&[changed]);
    let row = &plan["workloads"][0];
    let number = |value: &Value| value.as_u64().unwrap_or_else(|| panic!("{plan:#}"));
    (plan["verdict"].as_str().unwrap().to_owned(), number(&row["pods_removed"]["max"]), number(&row["min_serving"]))
}

#[test]
fn live_pods_show_what_the_resource_leaves_out() {
    for make in [through_a_workload, with_its_own_pods] {
        for cluster in [make(SETTINGS).and(cache(2, "1")), make(SETTINGS)] {
            assert_eq!(outcome(&cluster, cache(2, "2")), ("lands".to_owned(), 2, 1));
            assert_eq!(outcome(&cluster, cache(2, "5")), ("stalls".to_owned(), 1, 1));
            assert_eq!(outcome(&cluster, cache(1, "1")), ("lands".to_owned(), 1, 1));
            assert_eq!(outcome(&cluster, cache(3, "1")), ("stalls".to_owned(), 0, 2), "by their anti-affinity");
            assert_eq!(outcome(&cluster, cache(2, "1").with("/spec/nodeSelector/disk", "none")).0, "stalls");
            assert_eq!(cluster.plan(&[cache(2, "2")])["outages"], json!([]));
        }
        let cluster = make(SETTINGS).and(cache(2, "1"));
        assert_eq!(outcome(&cluster, cache(2, "1").with("/spec/config/size", 5)), ("lands".to_owned(), 2, 1));
        assert_eq!(outcome(&cluster, cache(2, "1").with("/spec/alerts", true)), ("lands".to_owned(), 0, 2));
        cluster
            .ask_of(&[cache(2, "1").with("/spec/version", 2)], "plan")
            .exits(0)
            .says("UNKNOWN")
            .says("says nothing of spec.version");
    }
}

#[test]
fn no_remedy_edits_what_the_operator_owns() {
    let plan = through_a_workload(SETTINGS).plan(&[cache(3, "1")]);
    assert_eq!(each(&plan["workloads"][0]["remedies"], "id"), ["add-nodes"]);
}

#[test]
fn the_settings_say_how_its_own_pods_roll() {
    let rolling = |how: &str| with_its_own_pods(&format!("{SETTINGS}rolls = '{how}'")).and(cache(2, "1"));
    assert_eq!(outcome(&rolling("all-at-once"), cache(2, "2")), ("lands".to_owned(), 2, 0));
    assert_eq!(outcome(&rolling("surge"), cache(2, "2")), ("stalls".to_owned(), 0, 2), "a third pod has no node");
    let roomy = rolling("surge").and(node("c-0", "zone-c").into());
    assert_eq!(outcome(&roomy, cache(2, "2")), ("lands".to_owned(), 2, 2));
}

#[test]
fn a_new_one_takes_room_from_others() {
    let cluster = two_nodes(SETTINGS);
    assert_eq!(cluster.plan(&[cache(2, "3")])["verdict"], "lands");
    let unowning = two_nodes(SETTINGS).and(cache(2, "1"));
    assert_eq!(unowning.plan(&[cache(2, "3")])["verdict"], "unknown", "it is not new, and its pods cannot be told");
    assert_eq!(cluster.plan(&[cache(2, "3"), deployment("web", 1).cpu("3")])["verdict"], "stalls");

    let templated = two_nodes("[[kind]]\nname = 'Cache.example.com'\nreplicas = 'spec.size'\ntemplate = 'spec.pod'");
    let of_size =
        |size: u32| object("example.com/v1", "Cache", "main", json!({"size": size, "pod": pods()["spec"]["template"]}));
    assert_eq!([2, 3].map(|size| templated.plan(&[of_size(size)])["verdict"].take()), ["lands", "stalls"]);
}

#[test]
fn a_kind_that_stands_for_no_pods_leaves_the_plan_known() {
    assert_eq!(two_nodes("").plan(&[cache(2, "1")])["verdict"], "unknown");
    assert_eq!(
        two_nodes("[[kind]]\nname = 'Cache.example.com'\npods = false").plan(&[cache(2, "1")])["verdict"],
        "lands"
    );
    let containers = json!({"spec": {"containers": [{"image": "shop/*"}]}});
    let podless = [
        object("kafka.strimzi.io/v1", "KafkaTopic", "orders", json!({"replicas": 3})),
        object("keda.sh/v1alpha1", "ScaledJob", "work", json!({"jobTargetRef": {"template": containers}})),
        object("cluster.x-k8s.io/v1beta1", "MachineDeployment", "pool", json!({"replicas": 3})),
    ];
    assert_eq!(two_nodes("").plan(&podless)["verdict"], "lands");
}

#[test]
fn a_mistake_in_the_table_is_named() {
    for (table, words) in [
        ("name = 'Cache'\npods = false", "with its group"),
        ("name = 'Deployment.apps'\npods = false", "knows Deployment.apps already"),
        ("name = 'Cache.example.com'", "needs either"),
        ("name = 'Cache.example.com'\nreplicas = '.size'", "not a field of the spec"),
    ] {
        two_nodes(&format!("[[kind]]\n{table}")).ask_of(&[cache(1, "1")], "plan").refuses(&["plimsoll.toml:", words]);
    }
}

#[test]
fn requests_that_no_setting_points_to_are_not_passed_over() {
    let plan = |settings, cache: Value| two_nodes(settings).plan(&[cache])["verdict"].clone();
    let elsewhere = cache(1, "1").with("/spec/resources/requests/cpu", "9");
    assert_eq!(plan(SETTINGS, elsewhere), "unknown");
    let bare =
        object("example.com/v1", "Cache", "main", json!({"image": "cache", "resources": {"requests": {"cpu": "9"}}}));
    assert_eq!(plan("", bare), "unknown");
}

#[test]
fn fit_tries_the_pod_that_its_operator_would_make() {
    for make in [through_a_workload, with_its_own_pods] {
        let cluster = make(SETTINGS).and(cache(2, "1"));
        let beside = |cache: Value| cluster.ask_of(&[cache, deployment("web", 1)], "fit");
        beside(cache(2, "2")).exits(0).says("main");
        beside(cache(2, "1")).exits(0).says("main");
        beside(cache(2, "5")).exits(1).says("Insufficient cpu");
        beside(cache(3, "1")).exits(1).says("anti-affinity");
        beside(cache(2, "1").with("/spec/version", 2)).refuses(&["Cache/main", "says nothing of spec.version"]);
        cluster.ask("fit caches.example.com/main").exits(0).says("main");
        cluster.ask("fit cache.other.com/main").refuses(&["[[kind]]"]);
    }
}

#[test]
fn status_takes_it_by_name() {
    for make in [through_a_workload, with_its_own_pods] {
        make(SETTINGS).ask("status cache/main").exits(0).says("whether Cache/main has every pod");
        make(SETTINGS).ask("status cache/other").refuses(&["names Cache/other as its owner"]);
    }
    let too_many = owned(stateful_set("main", 3).cpu("1").away_from("main"));
    let cluster = two_nodes(SETTINGS).running(&too_many, &["a-0", "b-0"]);
    cluster.ask("status cache/main").exits(1).says("StatefulSet/main").says("anti-affinity");
}

#[test]
fn its_own_pods_are_tried_beside_the_workloads_that_it_owns() {
    let unplaced = |pod: Value| owned(pod).with("/spec/nodeName", "").with("/status", json!({"phase": "Pending"}));
    let cluster = two_nodes(SETTINGS).running(&owned(deployment("exporter", 1)), &["a-0"]).running_as(
        &stateful_set("gone", 1).cpu("9"),
        &["b-0"],
        unplaced,
    );
    cluster.ask("fit cache/main").exits(1).says("exporter").says("Insufficient cpu");
}

#[test]
fn a_kind_with_a_known_kinds_name_needs_its_group() {
    let settings = "[[kind]]\nname = 'StatefulSet.apps.example.com'\nreplicas = 'spec.replicas'";
    let cluster = two_nodes(settings).running(&pods(), &["a-0", "b-0"]);
    cluster.ask("status statefulset/main").exits(0);
    cluster.ask("status statefulsets.apps.example.com/main").refuses(&["as its owner"]);
}
