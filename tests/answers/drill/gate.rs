//! What fails a drill, and for whom.

use serde_json::json;

use super::scenario;
use crate::support::*;

#[test]
fn a_lost_majority_and_an_outage_are_told_from_waiting() {
    let cluster = Snapshot::of(three_zones()).running(&stateful_set("etcd", 3), &["a-0", "a-0", "b-0"]);
    let waits = scenario(&cluster, "--lose b-0", 1);
    assert_eq!(waits["workloads"][0]["harms"], json!(["short"]));
    cluster.ask("drill --lose b-0 --fail-on outage,majority").exits(0).says("stays at 2 of 3");
    assert_eq!(scenario(&cluster, "--lose a-0", 1)["workloads"][0]["failure"], "cannot-recover");
    assert_eq!(
        scenario(&cluster, "--lose a-0 --fail-on outage,majority", 1)["workloads"][0]["failure"],
        "lost-majority"
    );
    cluster.ask("drill --lose a-0 --fail-on outage").exits(0).says("loses its majority");
    // For a moment only, which has never failed a drill.
    scenario(&cluster, "--drain a-0", 0);
    scenario(&cluster, "--drain a-0 --fail-on majority", 1);
    cluster.ask("drill --fail-on everything").refuses(&["outage, majority"]);
}

#[test]
fn strict_does_not_excuse_none_of_one() {
    let strict = stateful_set("db", 1).with("/metadata/annotations/plimsoll.dev~1intent", "strict");
    let cluster = Snapshot::of(three_zones()).running(&strict, &["a-0"]);
    assert_eq!(scenario(&cluster, "--lose a-0", 1)["workloads"][0]["harms"], json!(["outage", "short", "gap"]));
    scenario(&cluster, "--lose a-0 --fail-on outage", 1);
    scenario(&cluster, "--drain a-0", 0);
    scenario(&cluster, "--drain a-0 --fail-on gap", 1);
}

#[test]
fn a_baseline_excuses_what_it_names_wherever_the_pods_are() {
    let on = |node| {
        Snapshot::of(three_zones())
            .running(&deployment("cart", 2), &[node, node])
            .running(&deployment("api", 1), &["c-0"])
            .and(budget("api", "minAvailable", 1))
    };
    let first = on("a-0");
    first.ask("drill").exits(1);
    first.ask("drill --baseline known.json").refuses(&["known.json"]);
    first.ask("drill --baseline known.json --update-baseline").exits(0);
    let known = std::fs::read_to_string(first.folder().join("known.json")).unwrap();
    let moved = on("b-0").file("known.json", &known);
    moved.ask("drill --baseline known.json").exits(0).says("(in the baseline)");
    let worse = moved.running(&deployment("web", 2), &["a-0", "a-0"]);
    worse.ask("drill --baseline known.json").exits(1).says("Deployment/web drops to none");
    worse.ask("drill --baseline cluster.json --update-baseline").refuses(&["not a drill's baseline"]);
}

#[test]
fn a_team_is_judged_on_its_own_workloads() {
    let cluster = Snapshot::of(three_zones())
        .running(&deployment("cart", 2), &["a-0", "a-0"])
        .running(&deployment("api", 2), &["a-0", "b-0"])
        .and(budget("cart", "minAvailable", 2));
    let own = scenario(&cluster, "--drain a-0 -l app=api", 0);
    assert_eq!((each(&own["workloads"], "name"), &own["blockers"][0]["excuse"]), (vec!["api"], &json!("out-of-scope")));
    scenario(&cluster, "--drain a-0 -l app=cart", 1);
    scenario(&cluster, "--drain a-0 -n default", 1);
    cluster.ask("drill -n kube-system").refuses(&["no pod"]);
    cluster.ask("drill -l app=apu").refuses(&["no pod"]);
    let change = [deployment("api", 2).bumped().away_from("cart")];
    cluster.ask_of(&change, "drill --drain a-0 -n default").exits(1);
    cluster.ask_of(&change, "drill --drain a-0 -l app=api").exits(0).says("judging only app=api");
    cluster.ask_of(&change, "drill -l app=apu").refuses(&["no pod"]);
    cluster.ask_of(&[deployment("new", 2)], "drill --drain c-0 -l app=new").says("judging only app=new");
}

#[test]
fn a_drill_of_a_change_says_so_and_fails_if_it_stalls() {
    let api = deployment("api", 2);
    let cluster = Snapshot::of(three_zones()).running(&api, &["a-0", "b-0"]);
    let ask = |change, format| cluster.ask_of(&[change], &format!("drill --lose c-0 -o {format}"));
    for format in ["text", "markdown", "html"] {
        ask(api.clone(), format).exits(0).says("after the change");
        ask(api.cpu("64"), format).exits(1).says("the change stalls").says("Insufficient cpu");
    }
    ask(api.cpu("64"), "prometheus").says("plimsoll_drill_fails 1").says("plimsoll_drill_change{verdict=\"stalls\"} 1");
    let said = ask(api.cpu("64"), "json").json();
    assert_eq!((&said["fails"], &said["change"]["verdict"]), (&json!(true), &json!("stalls")));
    assert!(cluster.ask("drill --lose c-0 -o json").json()["change"].is_null());
}

#[test]
fn each_of_many_workloads_has_its_reason() {
    let nodes = [node("a-0", "zone-a").label("disk", "fast").cpu("64").resource("pods", "200"), node("b-0", "zone-b")];
    let pinned = |at| deployment(&format!("app{at}"), 1).with_pod("nodeSelector", json!({"disk": "fast"}));
    let cluster = (0..110).fold(Snapshot::of(nodes), |cluster, at| cluster.running(&pinned(at), &["a-0"]));
    let lost = scenario(&cluster, "--lose a-0", 1);
    let workloads = lost["workloads"].as_array().unwrap();
    assert_eq!(workloads.len(), 110);
    assert!(workloads.iter().all(|hit| hit["problems"][0]["message"].to_string().contains("node affinity/selector")));
}
