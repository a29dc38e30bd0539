use serde_json::json;

use crate::support::*;

fn mixed() -> Snapshot {
    let nodes =
        [node("busy", "zone-a"), node("free", "zone-b"), node("gpu", "zone-b").taint("gpu", "yes", "NoSchedule")];
    Snapshot::of(nodes).running(&deployment("batch", 1).cpu("3"), &["busy"])
}

#[test]
fn each_node_has_its_score_or_its_reason() {
    let answer = mixed().ask_of(&[deployment("api", 1)], "fit").exits(0);
    assert!(answer.stdout.find("free") < answer.stdout.find("busy"), "the best comes first: {}", answer.stdout);
    answer
        .says("2 of 3 nodes can take it")
        .says("NodeResourcesFit")
        .says("gpu no zone-b node(s) had untolerated taint");

    let fit = mixed().ask_of(&[deployment("api", 1).cpu("5")], "fit -o json").exits(1).json();
    assert_eq!(named(&fit["pods"][0]["nodes"], "free")["reasons"], json!(["Insufficient cpu"]));
    mixed()
        .ask_of(&[deployment("api", 1).cpu("5")], "fit -o markdown")
        .says("| free | no | zone-b | | Insufficient cpu |");
}

#[test]
fn a_live_workload_is_named_as_kubectl_names_it() {
    let cluster = mixed();
    for name in ["deploy/batch", "Deployment/batch", "deployments.apps/batch", "pod/batch-0"] {
        cluster.ask(&format!("fit {name}")).exits(0).says("free yes");
    }
    cluster.ask("fit deploy/absent").refuses(&["absent"]);
    cluster.ask("fit deploy/batch -n other").refuses(&["other"]);
    cluster.ask("fit service/batch").refuses(&["statefulset"]);
    cluster.ask("fit batch").refuses(&["KIND/NAME"]);
    cluster.ask_of(&[service("api")], "fit").refuses(&["no pod"]);
}

#[test]
fn many_nodes_are_grouped_by_their_reason() {
    let nodes = (0..400).map(|at| node(&format!("n-{at:03}"), "zone-a").cpu(if at < 100 { "4" } else { "1" }));
    let answer = Snapshot::of(nodes).ask_of(&[deployment("api", 1).cpu("2")], "fit").exits(0);
    assert!(answer.stdout.lines().count() < 20, "{}", answer.stdout);
    answer.says("100 of 400 nodes").says("n-100, n-101 and 298 more no zone-a Insufficient cpu");
}
