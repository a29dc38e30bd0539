use std::process::{Command, Stdio};

use serde_json::{Value, json};
use testbed::tools::Tool;

use crate::support::*;

fn uneven() -> Snapshot {
    Snapshot::of(three_zones())
        .running(&deployment("api", 4).spread_over_zones(), &["a-0", "a-0", "a-0", "b-0"])
        .running(&deployment("cart", 2), &["c-0", "c-0"])
        .running(&deployment("web", 3), &["a-0", "b-0", "c-0"])
}

#[test]
fn skew_and_the_surviving_share_are_shown_the_worst_first() {
    uneven()
        .ask("spread")
        .exits(0)
        .says("1 beyond maxSkew; 1 with every replica in one")
        .says("Deployment/api SKEWED 3 1 - 3 (max 1) 25% Deployment/cart all in one - - 2 2 0% Deployment/web spread 1 1 1 0 66%");
}

#[test]
fn workloads_are_selected_and_counted_by_any_label() {
    let spread = uneven().ask("spread -l app=api --by node -o json").json();
    assert_eq!(each(&spread["workloads"], "name"), ["api"]);
    assert_eq!(spread["workloads"][0]["pods"], json!({"a-0": 3, "b-0": 1}));
    assert_eq!(uneven().ask("spread -n other -o json").json()["workloads"], json!([]));
    uneven().ask("spread --by rack").refuses(&["rack"]);
    uneven().ask("spread -l app=(").refuses(&["--selector"]);
}

#[test]
fn a_rollout_is_split_by_revision() {
    let db = stateful_set("db", 3);
    let half_way = |pod: Value| match pod["spec"]["nodeName"] == "c-0" {
        true => pod.with("/metadata/labels/controller-revision-hash", "new"),
        false => pod,
    };
    let cluster = Snapshot::of(three_zones()).running_as(&db, &["a-0", "b-0", "c-0"], half_way);
    cluster.ask("spread").says("revision old 1 1 -").says("revision new - - 1");
}

#[test]
fn prometheus_accepts_the_metrics() {
    let cluster = uneven();
    let spread = cluster.ask("spread -o prometheus").exits(0).says(&format!(
        r#"plimsoll_spread_skew{{namespace="default",kind="Deployment",workload="api",topology_key="{}"}} 3"#,
        testbed::ZONE
    ));
    let drill = cluster
        .ask("drill -o prometheus")
        .exits(1)
        .says(r#"plimsoll_drill_scenario_fails{scenario_kind="lose",scenario="lose c-0"} 1"#)
        .says(r#"plimsoll_drill_ready_during_pods{namespace="default",kind="Deployment",workload="web",scenario_kind="lose"} 2"#);
    let Some(prometheus) = Tool::Prometheus.or_skip() else { return };
    let cluster = cluster.file("metrics", &(spread.stdout + &drill.stdout));
    let metrics = std::fs::File::open(cluster.folder().join("metrics")).unwrap();
    let checked = Command::new(prometheus.with_file_name("promtool"))
        .args(["check", "metrics"])
        .stdin(Stdio::from(metrics))
        .output()
        .unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}
