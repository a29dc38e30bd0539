//! Upgrades of a whole pool, and moves to nodes that do not exist yet.

use serde_json::{Value, json};

use super::{scenario, serving};
use crate::support::*;

fn pool() -> Snapshot {
    Snapshot::of(["a-0", "a-1", "a-2"].map(|name| node(name, "zone-a").cpu("4").label("pool", "old")))
}

#[test]
fn an_upgrade_reports_every_blocker_and_gap_with_a_remedy() {
    let slow = deployment("web", 2).with_container("lifecycle/preStop/sleep/seconds", 20);
    let cluster = pool()
        .running(&deployment("api", 1), &["a-0"])
        .and(budget("api", "minAvailable", 1))
        .running(&deployment("queue", 1), &["a-1"])
        .and(budget("queue", "maxUnavailable", 0))
        .running(&deployment("cron", 1), &["a-2"])
        .running(&slow, &["a-1", "a-2"]);
    let upgrade = scenario(&cluster, "--upgrade pool=old", 1);
    assert_eq!(each(&upgrade["blockers"], "node"), ["a-0", "a-1"]);
    assert_eq!((serving(&upgrade, "cron"), &upgrade["at_least_seconds"]), ([0, 1], &json!(40)));
    let remedies = each(&upgrade["remedies"], "summary").join("\n");
    for subject in ["Deployment/api", "PodDisruptionBudget/queue", "Deployment/cron"] {
        assert!(remedies.contains(subject), "{remedies}");
    }
}

#[test]
fn an_upgrade_goes_on_past_a_pod_with_no_controller() {
    let spec = json!({"nodeName": "a-0", "containers": [{"name": "main", "image": "shell"}]});
    let cluster = pool()
        .and(object("v1", "Pod", "debug", spec).with("/status/phase", "Running"))
        .running(&deployment("cart", 2), &["a-2", "a-2"]);
    let upgrade = scenario(&cluster, "--upgrade pool=old", 1);
    assert_eq!((each(&upgrade["blockers"], "node"), serving(&upgrade, "cart")), (vec!["a-0"], [0, 2]));
}

#[test]
fn a_budget_makes_evictions_wait_for_each_other() {
    let api = deployment("api", 3)
        .with_container("readinessProbe", json!({"tcpSocket": {"port": 80}, "initialDelaySeconds": 30}));
    let cluster = pool().running(&api, &["a-0", "a-0", "a-0"]).and(budget("api", "maxUnavailable", 1));
    assert_eq!(scenario(&cluster, "--drain a-0", 0)["at_least_seconds"], 60);
}

fn busy(api: &Value) -> Snapshot {
    pool().running(api, &["a-0", "a-1", "a-2"])
}

#[test]
fn a_move_is_judged_on_the_new_nodes_size_zone_labels_and_taints() {
    let api = deployment("api", 3).cpu("3").with_pod("nodeSelector", json!({"topology.kubernetes.io/zone": "zone-a"}));
    let cluster = busy(&api).and(budget("api", "maxUnavailable", 1));
    let onto = |like: &str, code| scenario(&cluster, &format!("--move-off pool=old --add-nodes 3 --like {like}"), code);
    assert_eq!(onto("a-0", 0)["nodes"], json!(["a-0", "a-1", "a-2"]));
    onto("a-0,label:pool=new", 0);
    for (like, why) in [
        ("a-0,cpu=2", "Insufficient cpu"),
        ("a-0,zone=zone-b", "affinity/selector"),
        ("a-0,taint:gpu=yes:NoSchedule", "untolerated taint"),
    ] {
        assert!(onto(like, 1)["workloads"][0]["problems"][0]["message"].to_string().contains(why), "{like}");
    }
    scenario(&cluster, "--move-off pool=old --add-nodes 1 --like a-0,cpu=6 --add-nodes 1 --like a-1", 0);
    for (like, why) in [
        ("a-0,cpu=lots", "amount"),
        ("a-0,colour=red", "zone=NAME"),
        ("a-0,taint:gpu", "NoSchedule"),
        ("a-0,label:pol-", "no label pol"),
    ] {
        cluster.ask(&format!("drill --add-nodes 1 --like {like}")).refuses(&[why]);
    }
    cluster.ask("drill --add-nodes 1 --add-nodes 2 --like a-0").refuses(&["one --like"]);
}

#[test]
fn a_new_label_brings_the_daemons_that_ask_for_it() {
    let agent =
        deployment("agent", 1).with("/kind", "DaemonSet").cpu("2").with_pod("nodeSelector", json!({"gpu": "yes"}));
    let cluster = busy(&deployment("api", 3).cpu("3"))
        .and(node("g-0", "zone-a").cpu("2").label("gpu", "yes").into())
        .running(&agent, &["g-0"]);
    scenario(&cluster, "--drain a-0 --add-nodes 1 --like a-0", 0);
    scenario(&cluster, "--drain a-0 --add-nodes 1 --like a-0,label:gpu=yes", 1);
    scenario(&cluster, "--drain a-0 --add-nodes 1 --like g-0,cpu=4,label:gpu-", 0);
}

#[test]
fn the_fewest_nodes_that_pass_are_found() {
    let cluster = busy(&deployment("api", 3).cpu("3")).and(budget("api", "maxUnavailable", 1));
    let fewest = |most: u32, cpu: u32| {
        cluster.ask(&format!("drill --move-off pool=old --add-nodes {most} --like a-0,cpu={cpu} --fewest -o json"))
    };
    assert_eq!(fewest(8, 4).exits(0).json()["fewest"]["nodes"][0]["count"], 3);
    assert_eq!(fewest(8, 7).exits(0).json()["fewest"]["nodes"][0]["count"], 2);
    assert_eq!(fewest(2, 4).exits(1).json()["fewest"]["passes"], false);
}

#[test]
fn a_move_is_offered_more_of_the_new_nodes() {
    let cluster =
        pool().running(&deployment("web", 3).cpu("3"), &["a-0", "a-1", "a-2"]).and(budget("web", "minAvailable", 1));
    let moved = scenario(&cluster, "--move-off pool=old --add-nodes 2 --like a-0,label:pool=new", 1);
    let remedies = each(&moved["remedies"], "summary").join("\n");
    assert!(remedies.contains("pool=new") && !remedies.contains("pool=old"), "{remedies}");
}

#[test]
fn a_budget_that_waits_for_another_scheduler_is_unknown() {
    let with = |most| {
        let web = deployment("web", 2).with_pod("schedulerName", "volcano");
        pool().running(&web, &["a-0", "a-1"]).and(budget("web", "maxUnavailable", most))
    };
    with(1).ask("drill --upgrade pool=old").exits(0).says("UNKNOWN");
    with(0).ask("drill --upgrade pool=old").exits(1);
}

#[test]
fn an_upgrade_that_is_only_sampled_gets_remedies_too() {
    let arguments = ["drill", "--snapshot", "examples/weak-spots/cluster.yaml", "--upgrade", "pool=app", "-o", "json"];
    let drill = plimsoll(testbed::tools::workspace(), &arguments).exits(1).json();
    assert!(each(&drill["scenarios"][0]["remedies"], "summary").concat().contains("checkout"), "{drill:#}");
}
