//! Every scenario at once.

use serde_json::json;
use testbed::json::array;

use crate::support::*;

#[test]
fn the_worst_comes_first_and_like_scenarios_share_a_row() {
    let nodes: Vec<_> = (0..120).map(|at| format!("n-{at:03}")).collect();
    let cluster =
        Snapshot::of(nodes.iter().enumerate().map(|(at, name)| node(name, ["zone-a", "zone-b", "zone-c"][at % 3])))
            .running(&deployment("api", 120), &nodes.iter().map(String::as_str).collect::<Vec<_>>())
            .running(&deployment("cart", 2), &["n-007", "n-007"]);
    let drill = cluster.ask("drill -o json").exits(1).json();
    let scenarios = array(&drill["scenarios"]);
    assert_eq!(scenarios.len(), 120 + 3 + 120);
    let mut failing: Vec<_> =
        scenarios.iter().take_while(|one| one["fails"] == true).map(|one| one["name"].to_string()).collect();
    failing.sort();
    assert_eq!(failing, [r#""drain n-007""#, r#""lose n-007""#, r#""lose zone-b""#]);
    assert_eq!(named(&drill["scenarios"], "lose n-001")["group"], named(&drill["scenarios"], "lose n-004")["group"]);

    let text = cluster.ask("drill");
    assert!(text.stdout.lines().count() < 80, "{}", text.stdout);
    text.says("FAILS 3 of 243 scenarios fail").says("OUTAGE Deployment/cart drops to none").says("and 238 more fine");
    cluster.ask("drill -o markdown").says("### FAILS").says("| OUTAGE |").says("From a snapshot taken");
}

#[test]
fn stateful_workloads_in_one_place_and_pools_of_one_are_flagged() {
    let pools = [("a-0", "data"), ("b-0", "app"), ("c-0", "app")];
    let cluster =
        Snapshot::of(pools.map(|(name, pool)| {
            node(name, &format!("zone-{}", &name[..1])).label("eks.amazonaws.com/nodegroup", pool)
        }))
        .running(&stateful_set("db", 1), &["a-0"])
        .running(&stateful_set("search", 1), &["a-0"]);
    let drill = cluster.ask("drill -o json").json();
    for id in ["stateful-on-one-node", "pool-of-one"] {
        let found = array(&drill["concentrations"]).iter().find(|found| found["id"] == id);
        assert_eq!(found.map(|found| &found["nodes"]), Some(&json!(["a-0"])), "{id}: {:#}", drill["concentrations"]);
    }
}
