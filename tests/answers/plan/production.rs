//! What real clusters have beyond the defaults.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_injected_sidecar_takes_room_in_new_pods_too() {
    let api = deployment("api", 1).cpu("1");
    let inject = |mut pod: Value| {
        let proxy = json!({"name": "proxy", "image": "mesh/proxy", "resources": {"requests": {"cpu": "1500m"}}});
        pod["spec"]["containers"].as_array_mut().unwrap().push(proxy);
        pod
    };
    let meshed = |cpu| Snapshot::of([node("a-0", "zone-a").cpu(cpu)]).running_as(&api, &["a-0"], inject);
    assert_eq!(meshed("4").plan(&[api.bumped()])["verdict"], "stalls");
    assert_eq!(meshed("5").plan(&[api.bumped()])["verdict"], "lands");
    assert_eq!(meshed("4").plan(std::slice::from_ref(&api))["workloads"][0]["pods_removed"]["max"], 0);
}

#[test]
fn a_scheduler_profile_changes_where_pods_go() {
    let packing = "apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: NodeResourcesFit
        args: {scoringStrategy: {type: MostAllocated}}
    plugins:
      score:
        disabled: [{name: NodeResourcesBalancedAllocation}]
  - schedulerName: batch
";
    let cluster = Snapshot::of([node("a-0", "zone-a"), node("b-0", "zone-b")])
        .running(&deployment("busy", 1).cpu("2"), &["a-0"])
        .file("scheduler.yaml", packing);
    let ending = |workload: Value, flags: &str| {
        cluster.ask_of(&[workload], &format!("plan -o json{flags}")).json()["workloads"][0]["spread"][testbed::ZONE]
            .take()
    };
    assert_eq!(ending(deployment("api", 1), ""), json!([{"zone-b": 1}]));
    assert_eq!(ending(deployment("api", 1), " --scheduler-config scheduler.yaml"), json!([{"zone-a": 1}]));

    let other = [deployment("api", 1).with_pod("schedulerName", "batch")];
    cluster.ask_of(&other, "plan").exits(0).says("UNKNOWN").says("--scheduler-config");
    cluster.ask_of(&other, "plan --scheduler-config scheduler.yaml").exits(0).says("LANDS");
}

#[test]
fn a_custom_workloads_pods_take_room_and_a_change_to_it_is_unknown() {
    let rollout = deployment("canary", 1).cpu("3").with("/apiVersion", "example.com/v1").with("/kind", "Rollout");
    let cluster = Snapshot::of([node("a-0", "zone-a")]).running(&rollout, &["a-0"]);
    assert_eq!(cluster.plan(&[deployment("api", 1).cpu("2")])["verdict"], "stalls");
    assert_eq!(cluster.plan(&[deployment("api", 1).cpu("1")])["verdict"], "lands");
    cluster.ask_of(&[rollout.bumped()], "plan").exits(0).says("UNKNOWN").says("Rollout/canary unknown");
}

#[test]
fn a_kind_that_was_not_read_is_not_checked() {
    let api = [deployment("api", 1).with_container("envFrom", json!([{"configMapRef": {"name": "settings"}}]))];
    assert_eq!(Snapshot::of(three_zones()).plan(&api)["workloads"][0]["causes"], json!(["missing-reference"]));
    Snapshot::of(three_zones())
        .blind_to("ConfigMap")
        .ask_of(&api, "plan")
        .exits(0)
        .says("Not checked:")
        .says("ConfigMap");
}

#[test]
fn an_image_name_that_a_pipeline_left_unfinished_stalls() {
    let api = deployment("api", 1);
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0"]);
    for image in ["shop/api:", "shop/api:${TAG}", "shop/api:{{ .Values.tag }}", "shop/api:1.2.3+7"] {
        let change = [api.with_container("image", image)];
        cluster.ask_of(&change, "plan").exits(1).says("InvalidImageName").says("--live-images");
        cluster.ask_of(&change, "plan --live-images").exits(0);
    }
    let padded = cluster.plan(&[api.with_container("image", "shop/api:v2\n")]);
    assert_eq!(padded["workloads"][0]["causes"], json!(["pod-refused"]));

    let aliased = api.with_container("image", "$(api)");
    let mend = |pod: Value| pod.with("/spec/containers/0/image", "shop/api:v1");
    let mended = Snapshot::of(three_zones()).running_as(&aliased, &["a-0"], mend);
    assert_eq!(mended.plan(&[aliased.cpu("200m")])["verdict"], "lands");
}

#[test]
fn a_slip_in_a_scheduler_profile_is_refused() {
    let packing = "kind: KubeSchedulerConfiguration
profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}]";
    for (right, wrong) in [
        ("profiles", "profile"),
        ("pluginConfig", "pluginconfig"),
        ("NodeResourcesFit", "NodeResourceFit"),
        ("scoringStrategy", "scoringStratgy"),
    ] {
        let cluster = Snapshot::of(three_zones()).file("scheduler.yaml", &packing.replace(right, wrong));
        let answer = cluster.ask_of(&[deployment("api", 1)], "plan --scheduler-config scheduler.yaml");
        answer.refuses(&["scheduler.yaml", wrong, &format!("did you mean {right:?}?")]);
    }
}

#[test]
fn a_mistyped_namespace_is_no_clean_result() {
    let cluster = Snapshot::of(three_zones()).running(&deployment("api", 1), &["a-0"]);
    for command in ["audit", "spread"] {
        cluster.ask(&format!("{command} -n defualt")).refuses(&["there is no namespace \"defualt\"", "\"default\"?"]);
    }
}
