use serde_json::{Value, json};

use super::{assert_plan, rollout, row};
use crate::support::*;

/// Four pods of one CPU, on a node of this many.
fn running(cpus: &str, strategy: Value) -> (Snapshot, Value) {
    let web = rollout(4, strategy).cpu("1");
    let live = web.with("/status", json!({"stableRS": "old", "currentPodHash": "old", "observedGeneration": "1"}));
    (Snapshot::of([node("a-0", "zone-a").cpu(cpus)]).running(&live, &["a-0"; 4]), web)
}

fn routed() -> Value {
    let steps =
        json!([{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"analysis": {}}, {"pause": {"duration": "2m"}}]);
    json!({"canary": {"trafficRouting": {"nginx": {}}, "steps": steps}})
}

#[test]
fn a_routed_canary_needs_a_second_set_and_says_where_it_stops() {
    let (roomy, web) = running("8", routed());
    let plan = roomy.plan(&[web.bumped()]);
    assert_plan(&plan, "lands", 4);
    let outline = "it needs 8 pods at its peak, and waits for a person at step 2 and for an analysis at step 4";
    assert_eq!(warnings(&plan, "rollout-steps"), [outline]);
    assert_eq!((&row(&plan)["min_serving"], &row(&plan)["at_least_seconds"]), (&json!(4), &json!(120)));

    running("5", routed()).0.ask_of(&[web.bumped()], "plan").exits(1).says("it stops at step 3 of 5 (setWeight 50)");
    let (tight, shrinking) = running("6", routed().with("/canary/dynamicStableScale", true));
    assert_plan(&tight.plan(&[shrinking.bumped()]), "lands", 4);
}

#[test]
fn what_the_controller_calls_an_invalid_spec_is_rejected() {
    let steps = |steps: Value| json!({"canary": {"steps": steps}});
    let (cluster, web) = running("8", steps(json!([])));
    for (strategy, why) in [
        (json!({"blueGreen": {"activeService": "web"}}), "Service/web, which does not exist"),
        (json!({"canary": {"maxSurge": 0, "maxUnavailable": "0%"}}), "both 0"),
        (json!({"canary": {"dynamicStableScale": true}}), "needs trafficRouting"),
        (steps(json!([{"setCanaryScale": {"replicas": 1}}])), "step 1 has setCanaryScale"),
        (steps(json!([{"setWeight": 20}, {"setWeight": 150}])), "step 2 has a weight outside"),
        (steps(json!([{"pause": {"duration": "1d"}}])), "not in hours"),
        (steps(json!([{"setWeight": 20, "pause": {}}])), "two things"),
    ] {
        cluster.ask_of(&[web.with("/spec/strategy", strategy)], "plan").exits(1).says("REJECTED").says(why);
    }
    cluster
        .ask_of(&[web.with("/spec/template/metadata/labels/app", "other")], "plan")
        .exits(1)
        .says("selector's label");
    let pauses = steps(json!([{"pause": {"duration": "1h30m"}}, {"pause": {"duration": "90"}}]));
    cluster.ask_of(&[web.with("/spec/strategy", pauses)], "plan").exits(0);
}

#[test]
fn a_plain_canary_keeps_within_its_surge() {
    let strategy =
        json!({"canary": {"maxSurge": 1, "maxUnavailable": 0, "steps": [{"setWeight": 10}, {"setWeight": 60}]}});
    let (cluster, web) = running("5", strategy.clone());
    let plan = cluster.plan(&[web.bumped()]);
    assert_plan(&plan, "lands", 4);
    assert_eq!(row(&plan)["min_serving"], 4);
    assert_plan(&cluster.plan(std::slice::from_ref(&web)), "lands", 0);
    let plan = running("4", strategy).0.plan(&[web.bumped()]);
    assert_plan(&plan, "stalls", 0);
    assert!(each(&row(&plan)["remedies"], "id").contains(&"strategy"), "{plan:#}");
}

#[test]
fn blue_green_keeps_off_the_stable_pods_nodes_and_its_service_follows() {
    let strategy = json!({"blueGreen": {"activeService": "web", "previewReplicaCount": 1}});
    let (cluster, web) = running("8", strategy);
    let cluster = cluster.and(service("web").with("/spec/selector/rollouts-pod-template-hash", "old"));
    let plan = cluster.plan(&[web.bumped()]);
    assert_plan(&plan, "lands", 4);
    assert_eq!(plan["outages"], json!([]));
    let apart = web
        .bumped()
        .with("/spec/strategy/blueGreen/antiAffinity/requiredDuringSchedulingIgnoredDuringExecution", json!({}));
    cluster.ask_of(&[apart], "plan").exits(1).says("anti-affinity").says("it stops at the preview");
}

#[test]
fn a_referred_deployment_rolls_the_rollout() {
    let template = deployment("web", 0).cpu("1");
    let web = rollout(4, json!({"blueGreen": {}})).cpu("1");
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"});
    let referring = web.with("/spec/template", Value::Null).with("/spec/workloadRef", reference);
    let source = template.with("/metadata/name", "source");
    let set = object("apps/v1", "ReplicaSet", "web-old", web["spec"].clone()).with("/spec/strategy", Value::Null);
    let set = owned_by(&set.with("/metadata/labels/rollouts-pod-template-hash", "old"), &referring);
    let cluster =
        Snapshot::of([node("a-0", "zone-a").cpu("6")]).running(&set, &["a-0"; 4]).running(&source, &[]).and(referring);
    let verdict = |change: Value| named(&cluster.plan(&[change])["workloads"], "web")["verdict"].clone();
    assert_eq!([verdict(source.bumped()), verdict(source.cpu("500m")), verdict(source)], ["stalls", "lands", "lands"]);
}

#[test]
fn one_that_waits_for_a_person_stays_where_it_is() {
    let web = rollout(4, routed()).cpu("1");
    let paused = web.bumped().with("/spec/paused", true);
    let plan = running("4", routed()).0.plan(&[paused]);
    assert_plan(&plan, "lands", 0);
    assert_eq!(warnings(&plan, "paused").len(), 1);
}

#[test]
fn an_operator_with_no_ready_pod_acts_on_nothing() {
    let with = |nodes: &[&str]| {
        let (cluster, web) = running("9", routed());
        let operator =
            deployment("controller", nodes.len() as u32).with_container("image", "argoproj/argo-rollouts:v1");
        cluster.running(&operator, nodes).plan(&[web.bumped()])
    };
    let (up, down) = (with(&["a-0"]), with(&[]));
    assert_eq!((&up["verdict"], warnings(&up, "operator-not-ready").len()), (&json!("lands"), 0));
    assert_eq!((&down["verdict"], warnings(&down, "operator-not-ready").len()), (&json!("unknown"), 1));
}

#[test]
fn the_other_commands_know_a_rollout() {
    let (cluster, web) = running("4", routed());
    cluster.ask("fit rollout/web").exits(1).says("Insufficient cpu");
    cluster.ask("spread").says("Rollout/web");
    cluster.ask("audit").says("next-rollout-stalls").says("Rollout");
    cluster.ask_of(&[web.with_pod("nodeSelector/pool", "none")], "plan").exits(1).says("node affinity/selector");
    cluster.ask_of(&[web.with("/spec/strategy", json!({}))], "plan").exits(0).says("either canary or blueGreen");
}
