use serde_json::{Value, json};

use super::{assert_plan, prometheus, prometheus_set, row};
use crate::support::*;

fn cluster() -> Snapshot {
    Snapshot::of(three_zones()).running(&prometheus_set(2), &["a-0", "b-0"])
}

fn applied(object: &Value) -> Value {
    object.with("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration", object.to_string())
}

#[test]
fn only_what_reaches_the_pods_restarts_them() {
    let main = prometheus(2);
    let cluster = cluster().and(applied(&main));
    assert_plan(&cluster.plan(std::slice::from_ref(&main)), "lands", 0);
    assert_plan(
        &cluster.plan(&[main.with("/spec/scrapeInterval", "10s").with("/spec/ruleSelector", json!({}))]),
        "lands",
        0,
    );
    let plan = cluster.plan(&[main.with("/spec/retention", "30d")]);
    assert_plan(&plan, "lands", 2);
    assert_eq!((&row(&plan)["kind"], &row(&plan)["changes"]), (&json!("Prometheus"), &json!(["retention"])));
    assert_eq!(row(&plan)["min_serving"], 1);

    let greedy = main.with("/spec/resources/requests/memory", "500Gi");
    assert_plan(&cluster.plan(std::slice::from_ref(&greedy)), "stalls", 1);
    cluster.ask_of(std::slice::from_ref(&greedy), "fit").exits(1).says("Insufficient memory");
    assert_plan(&cluster.plan(&[greedy.with("/spec/paused", true)]), "lands", 0);
    cluster.ask("fit prometheus/main").exits(0);
    let sharded = cluster.plan(&[main.with("/spec/shards", 2)]);
    assert_eq!(each(&sharded["workloads"], "name"), ["main", "prometheus-main-shard-1"]);
}

#[test]
fn other_storage_stops_every_replica_at_once() {
    let main = prometheus(2);
    let claim = json!({"spec": {"resources": {"requests": {"storage": "1Gi"}}}});
    let cluster = cluster().and(applied(&main)).blind_to("PersistentVolumeClaim");
    let cluster = cluster.and(service("web").with("/spec/selector", json!({"prometheus": "main"})));
    let plan = cluster.plan(&[main.with("/spec/storage/volumeClaimTemplate", claim)]);
    assert_eq!(each(&plan["outages"], "duration"), ["brief"]);
    assert_plan(&plan, "lands", 2);
    assert_eq!((&row(&plan)["min_serving"], warnings(&plan, "all-replicas-stop").len()), (&json!(0), 1));
}

#[test]
fn a_snapshot_without_the_kind_says_what_it_takes_for_granted() {
    let cluster = cluster().blind_to("Prometheus.monitoring.coreos.com");
    cluster.ask_of(&[prometheus(2)], "plan").exits(0).says("LANDS").says("whether the pods of Prometheus/main restart");
}

#[test]
fn an_alertmanager_and_a_ruler_ask_for_memory_by_default() {
    let cluster = Snapshot::of([node("a-0", "zone-a").memory("400Mi")]);
    for kind in ["Alertmanager", "ThanosRuler"] {
        let plan = |replicas: u32| {
            cluster.plan(&[object("monitoring.coreos.com/v1", kind, "main", json!({"replicas": replicas}))])
        };
        assert_plan(&plan(1), "lands", 0);
        assert_plan(&plan(2), "stalls", 0);
    }
}

#[test]
fn its_pods_are_held_to_what_any_pod_is() {
    let main = prometheus(2);
    let cluster = cluster().and(applied(&main));
    cluster.ask_of(&[main.with("/spec/configMaps", json!(["absent"]))], "plan").exits(1).says("absent");
    let hasty = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 2}});
    let plan = cluster.plan(&[main.with("/spec/retention", "30d").with("/spec/updateStrategy", hasty)]);
    assert_eq!((&row(&plan)["min_serving"], warnings(&plan, "gated-field").len()), (&json!(1), 1));
}
