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
    let rollout = deployment("canary", 1).cpu("3").with("/apiVersion", "argoproj.io/v1alpha1").with("/kind", "Rollout");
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
