//! Formats, flags and exit codes.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// `graph` stalls, `api` lands and `search` is unchanged.
fn incident() -> (Snapshot, Vec<Value>) {
    let (api, graph, search) = (deployment("api", 2), deployment("graph", 1), stateful_set("search", 1));
    let cluster = Snapshot::of([node("a-0", "zone-a")])
        .running(&api, &["a-0", "a-0"])
        .running(&graph, &["a-0"])
        .running(&search, &["a-0"]);
    (cluster, vec![api.bumped(), graph.away_from("search"), search])
}

#[test]
fn a_stall_names_the_message_the_pod_in_the_way_and_the_line() {
    let (cluster, change) = incident();
    let answer = cluster.ask_of(&change, "plan").exits(1);
    assert!(answer.stderr.contains("ago, at 2025-01-06T09:00:00Z"), "{}", answer.stderr);
    answer
        .says("STALLS 1 of 3 workloads cannot finish")
        .says("Deployment/api lands image v1 → v2 replaces 2 pods, 2 always serving")
        .says("Deployment/graph STALLS + required anti-affinity 1 pod Pending")
        .says("StatefulSet/search unchanged")
        .says("graph: 0/1 nodes are available: 1 node(s) didn't match pod anti-affinity rules.")
        .says("a-0 holds search-0")
        .says("--> change.json:");

    let plan = cluster.plan(&change);
    let line = &named(&plan["workloads"], "graph")["problems"][0]["obstacles"][0]["location"]["line"];
    let from_there: String = list(&change).lines().skip(line.as_u64().unwrap() as usize - 1).take(3).collect();
    assert!(from_there.contains("topologyKey"), "{from_there}");
}

#[test]
fn fail_on_moves_the_line() {
    let (cluster, change) = incident();
    cluster.ask_of(&change, "plan --fail-on rejected").exits(0).says("STALLS");
    cluster.ask_of(&change, "plan --fail-on stalls").exits(1);
    let gated = [deployment("gated", 1).with_pod("schedulingGates", json!([{"name": "example.com/wait"}]))];
    cluster.ask_of(&gated, "plan").exits(0).says("UNKNOWN");
    cluster.ask_of(&gated, "plan --fail-on unknown").exits(1);
    cluster.ask_of(&gated, "plan --fail-on lands").refuses(&["needs-nodes"]);
}

#[test]
fn added_nodes_are_tried() {
    let (cluster, change) = incident();
    cluster.ask_of(&change, "plan --add-nodes 1 --like a-0").exits(0).says("LANDS");
    cluster.ask_of(&change, "plan --add-nodes 1 --like a-9").refuses(&["a-9"]);
    cluster.ask_of(&change, "plan --add-nodes 1").refuses(&["--like"]);
}

#[test]
fn only_fails_a_change_that_lands_and_lists_what_else_it_holds() {
    let (cluster, change) = incident();
    let wider = [change[0].clone(), deployment("graph", 2)];
    cluster.ask_of(&wider[..1], "plan --only images").exits(0);
    cluster.ask_of(&wider, "plan --only images --only Deployment/graph").exits(0);
    cluster.ask_of(&wider, "plan --only images").exits(1).says("OUT OF SCOPE").says("Deployment/graph: spec.replicas");
    let plan = cluster.ask_of(&wider, "plan --only images -o json").exits(1).json();
    assert_eq!((&plan["verdict"], each(&plan["out_of_scope"], "name")), (&json!("lands"), vec!["graph"]));
}

#[test]
fn a_diff_shows_fields_and_never_a_secret() {
    let (cluster, change) = incident();
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"key": "hunter2"}});
    let change = [change[0].clone(), secret];
    cluster.ask_of(&change, "plan --diff").says(
        "- spec.template.spec.containers[0].image: shop/api:v1 + spec.template.spec.containers[0].image: shop/api:v2",
    );
    for format in ["text", "json", "markdown", "html"] {
        let said = cluster.ask_of(&change, &format!("plan --diff -o {format}")).exits(0).stdout;
        assert!(said.contains("(secret)") && !said.contains("hunter2") && !said.contains("aHVudGVyMg"), "{said}");
    }
}

#[test]
fn markdown_fits_a_comment_and_keeps_the_stall_of_a_huge_change() {
    let (cluster, mut change) = incident();
    let idle = |at| deployment(&format!("idle-{at}"), 0).with("/metadata/annotations/note", "x".repeat(400));
    change.splice(0..0, (0..300).map(idle));
    let answer = cluster.ask_of(&change, "plan --diff -o markdown").exits(1);
    assert!(answer.stdout.len() < 65_536);
    answer
        .says("### STALLS")
        .says("From a snapshot taken")
        .says("| Deployment/graph | STALLS |")
        .says("left out for length");
}

#[test]
fn a_manifests_text_cannot_drive_a_terminal_or_mark_up_a_comment() {
    let (cluster, _) = incident();
    let change = [deployment("api", 2).with_container("image", "x|\u{1b}[2J<img>@team")];
    let text = cluster.ask_of(&change, "plan").stdout;
    assert!(text.contains(r"\u{1b}[2J"), "{text}");
    let markdown = cluster.ask_of(&change, "plan -o markdown").stdout;
    assert!(markdown.contains(r"x\|") && !markdown.contains("<img>") && !markdown.contains("@team"), "{markdown}");
}

#[test]
fn a_closed_pipe_leaves_the_exit_code_alone() {
    let (cluster, change) = incident();
    cluster.plan(&change);
    for format in ["text", "json", "html"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(BINARY);
        command.current_dir(cluster.folder()).args([
            "plan",
            "-f",
            "change.json",
            "--snapshot",
            "cluster.json",
            "-o",
            format,
        ]);
        assert_eq!(command.stdout(writer).stderr(Stdio::null()).status().unwrap().code(), Some(1), "{format}");
    }
}

#[test]
fn a_rollout_that_may_stall_shows_a_run_that_does() {
    let cluster = Snapshot::of([node("a-0", "zone-a").cpu("1"), node("b-0", "zone-b").cpu("1")]);
    let picky = deployment("picky", 1).cpu("800m").with_pod("nodeSelector", json!({testbed::ZONE: "zone-a"}));
    let change = [deployment("easy", 1).cpu("800m"), picky];
    cluster
        .ask_of(&change, "plan")
        .exits(1)
        .says("MAY-STALL")
        .says("One order in which it stalls:")
        .says("is scheduled to a-0");
}

#[test]
fn a_refusal_is_a_verdict() {
    let (cluster, _) = incident();
    let labels = json!({"app": "other"});
    let moved = deployment("api", 2)
        .with("/spec/selector/matchLabels", labels.clone())
        .with("/spec/template/metadata/labels", labels);
    cluster.ask_of(&[moved], "plan").exits(1).says("REJECTED").says("immutable").says("--> change.json:");
}
