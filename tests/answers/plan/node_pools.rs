//! Karpenter: the nodes that a NodePool can make, and what a change to one does.

use serde_json::{Value, json};
use testbed::ZONE;

use crate::support::*;

const POOL: &str = "karpenter.sh/nodepool";
const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const TYPE: &str = "node.kubernetes.io/instance-type";

fn pool(requirements: &[(&str, &str, &[&str])]) -> Value {
    let written: Vec<_> = requirements
        .iter()
        .map(|(key, operator, values)| json!({"key": key, "operator": operator, "values": values}))
        .collect();
    let spec = json!({"template": {"spec": {"requirements": written}}});
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "workers"}, "spec": spec})
}

fn member(name: &str, family: &str) -> testbed::Node {
    node(name, "zone-a").label(POOL, "workers").label(FAMILY, family).label("by-hand", "yes")
}

/// Its one node has 1 of its 4 CPUs free.
fn full(pool: &Value) -> Snapshot {
    Snapshot::of([member("a-0", "m5")]).running(&deployment("busy", 1).cpu("3"), &["a-0"]).and(pool.clone())
}

fn api() -> Value {
    deployment("api", 1).cpu("2")
}

fn selecting(key: &str, value: &str) -> Value {
    api().with_pod("nodeSelector", json!({key: value}))
}

fn with_gpu() -> Value {
    api().with_container("resources", json!({"requests": {"cpu": "2"}, "limits": {"nvidia.com/gpu": "1"}}))
}

#[track_caller]
fn expect(pool: &Value, workload: Value, verdict: &str) {
    let plan = full(pool).plan(&[workload]);
    assert_eq!(plan["verdict"], verdict, "{plan:#}");
}

#[test]
fn requirements_bound_the_machine() {
    let at_most_eight =
        pool(&[("karpenter.k8s.aws/instance-cpu", "Gte", &["4"]), ("karpenter.k8s.aws/instance-cpu", "Lte", &["8"])]);
    expect(&at_most_eight, api().cpu("7"), "needs-nodes");
    expect(&at_most_eight, api().cpu("9"), "stalls");
    let small = pool(&[(TYPE, "In", &["m5.large", "m5.xlarge"])]);
    expect(&small, api().cpu("3"), "needs-nodes");
    expect(&small, api().cpu("4"), "stalls");
    let memory = |amount: &str| api().with_container("resources/requests/memory", amount);
    expect(&pool(&[(TYPE, "In", &["c5.2xlarge"])]), memory("22Gi"), "stalls");
    expect(&pool(&[(FAMILY, "In", &["x2idn"])]), memory("1800Gi"), "needs-nodes");
    expect(&small, selecting("kubernetes.io/arch", "arm64"), "stalls");
    expect(&pool(&[(FAMILY, "In", &["m5"])]), selecting("kubernetes.io/arch", "arm64"), "stalls");
    expect(&pool(&[(FAMILY, "In", &["m5", "m7g"])]), selecting("kubernetes.io/arch", "arm64"), "needs-nodes");
}

#[test]
fn a_pod_may_ask_for_labels_that_are_well_known_or_the_pools() {
    let general = pool(&[(CATEGORY, "In", &["c", "m"])]);
    expect(&general, selecting(FAMILY, "c7g"), "needs-nodes");
    expect(&general, selecting(FAMILY, "r6i"), "stalls");
    expect(&general, selecting("node-role.kubernetes.io/worker", "true"), "stalls");
    expect(&general, selecting("by-hand", "yes"), "stalls");
    expect(&general.with("/spec/template/metadata/labels/team", "shop"), selecting("team", "shop"), "needs-nodes");
    let auto_family = selecting("eks.amazonaws.com/instance-family", "m6i");
    expect(&general, auto_family.clone(), "stalls");
    expect(&pool(&[]).with("/spec/template/spec/nodeClassRef/group", "eks.amazonaws.com"), auto_family, "needs-nodes");
}

#[test]
fn families_bring_accelerators() {
    let graphical = pool(&[(FAMILY, "In", &["m5", "g5"])]);
    expect(&graphical, with_gpu(), "needs-nodes");
    expect(&graphical.with("/spec/limits/nvidia.com~1gpu", "0"), with_gpu(), "stalls");
    expect(&graphical.with("/spec/limits/nvidia.com~1gpu", "0"), api(), "needs-nodes");
    expect(&pool(&[(CATEGORY, "In", &["c", "m"])]), with_gpu(), "stalls");
    expect(&pool(&[]), with_gpu(), "unknown");
}

#[test]
fn every_limit_counts() {
    let (any, three) = (pool(&[]), api().cpu("3").with("/spec/replicas", 3));
    expect(&any.with("/spec/limits/nodes", "1"), api(), "stalls");
    expect(&any.with("/spec/limits/nodes", "2"), three.clone(), "needs-nodes");
    expect(&any.with("/spec/limits/cpu", "13"), three.away_from("api"), "needs-nodes");
    expect(&any.with("/spec/limits/cpu", "12"), three, "stalls");
    let fixed = any.with("/spec/replicas", 1);
    full(&fixed).ask_of(&[api()], "plan").exits(1).says("is static");
    assert_eq!(full(&fixed).plan(&[fixed.with("/spec/replicas", 2), api()])["verdict"], "needs-nodes");
}

#[test]
fn a_pool_may_use_a_zone_that_has_no_node() {
    const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
    expect(&pool(&[]), selecting(ZONE, "zone-b"), "unknown");
    expect(&pool(&[(ZONE, "In", &["zone-a", "zone-b"])]), selecting(EBS_ZONE, "zone-b"), "needs-nodes");
    expect(&pool(&[(ZONE, "In", &["zone-a"])]), selecting(EBS_ZONE, "zone-b"), "stalls");
}

#[test]
fn an_object_that_cannot_be_read_is_named() {
    let plan = full(&pool(&[(FAMILY, "Resembles", &["m5"])])).plan(&[api()]);
    assert_eq!(plan["verdict"], "unknown");
    assert!(each(&plan["not_checked"], "check").contains(&"NodePool/workers"), "{plan:#}");

    let ingress = object("networking.k8s.io/v1", "Ingress", "front", json!({"rules": "web"}));
    let cluster = Snapshot::of(three_zones()).running(&deployment("web", 1), &["a-0"]).and(service("web")).and(ingress);
    let plan = cluster.plan(&[service("web").with("/spec/selector/app", "other")]);
    assert!(each(&plan["not_checked"], "check").contains(&"Ingress/front"), "{plan:#}");
}

#[test]
fn a_drill_counts_on_a_pool_and_doubts_a_provider() {
    let lose = |cluster: Snapshot| {
        cluster.running(&deployment("big", 1).cpu("12"), &["a-0"]).ask("drill --lose a-0 -o json").json()
    };
    let provisioned = |name: &str| node(name, "zone-a").label("cloud.google.com/gke-nodepool", "nap-e2-1abc");
    let drill = lose(Snapshot::of([provisioned("a-0").cpu("16"), provisioned("a-1")]));
    assert!(drill["scenarios"][0].to_string().contains("auto-provisioning"), "{drill:#}");
    let drill = lose(Snapshot::of([member("a-0", "m5").cpu("16"), member("a-1", "m5")]).and(pool(&[])));
    assert!(drill["scenarios"][0].to_string().contains("from workers"), "{drill:#}");
}

fn two_nodes(pool: &Value, mark: impl Fn(Value) -> Value) -> Snapshot {
    Snapshot::of([member("a-0", "m5"), member("a-1", "m6i")])
        .running_as(&deployment("web", 2), &["a-0", "a-1"], mark)
        .and(pool.clone())
}

#[track_caller]
fn drift(cluster: &Snapshot, changed: &Value) -> [String; 2] {
    let plan = cluster.plan(std::slice::from_ref(changed));
    assert_eq!(plan["verdict"], "lands");
    ["nodes-drift", "drift-blocked"].map(|id| warnings(&plan, id).join(" | "))
}

#[test]
fn a_change_to_a_pool_says_which_nodes_drift() {
    let live = pool(&[(FAMILY, "In", &["m5", "m6i"])]).with("/spec/template/spec/expireAfter", "720h0m0s");
    let cluster = two_nodes(&live, |pod| pod);
    for harmless in [
        live.with("/spec/limits/cpu", "64"),
        pool(&[(FAMILY, "In", &["m5", "m6i", "m7i"])]),
        live.with("/spec/template/spec/expireAfter", "720h"),
    ] {
        assert_eq!(drift(&cluster, &harmless), ["", ""]);
    }
    let [drifts, blocked] = drift(&cluster, &pool(&[(FAMILY, "In", &["m6i"])]));
    assert!(drifts.starts_with("1 node (a-0) is replaced") && blocked.is_empty(), "{drifts} / {blocked}");
    let [drifts, _] = drift(&cluster, &live.with("/spec/template/metadata/labels/team", "shop"));
    assert!(drifts.contains("(a-0 and a-1)") && drifts.contains("2 pods, from 1 node at a time"), "{drifts}");
    let [_, blocked] =
        drift(&cluster, &live.with("/spec/template/metadata/labels/team", "shop").with("/spec/limits/cpu", "8"));
    assert!(blocked.contains("is at its limits"), "{blocked}");
}

#[test]
fn what_blocks_drift_is_named() {
    let live = pool(&[]);
    let relabelled = |pool: &Value| pool.with("/spec/template/metadata/labels/team", "shop");
    let blocked = |cluster: &Snapshot, changed: &Value| drift(cluster, changed)[1].clone();
    let plain = two_nodes(&live, |pod| pod);
    let budgeted = |budget: Value| relabelled(&live).with("/spec/disruption/budgets", json!([budget]));
    assert!(blocked(&plain, &budgeted(json!({"nodes": "0"}))).contains("allow none"));
    assert_eq!(blocked(&plain, &budgeted(json!({"nodes": "0", "reasons": ["Underutilized"]}))), "");
    let [drifts, held] = drift(&plain, &budgeted(json!({"nodes": "0", "schedule": "0 9 * * *", "duration": "8h"})));
    assert!(drifts.contains("none for 8h") && held.is_empty(), "{drifts} / {held}");

    let pinned = |pod: Value| pod.with("/metadata/annotations/karpenter.sh~1do-not-disrupt", "true");
    assert!(blocked(&two_nodes(&live, pinned), &relabelled(&live)).contains("Deployment/web there is annotated"));
    let forceful = live.with("/spec/template/spec/terminationGracePeriod", "1h");
    assert_eq!(blocked(&two_nodes(&forceful, pinned), &relabelled(&forceful)), "");
    let guarded = two_nodes(&live, |pod| pod).and(budget("web", "maxUnavailable", 0));
    assert!(blocked(&guarded, &relabelled(&live)).contains("PodDisruptionBudget/web"));
    let tainted = live.with("/spec/template/spec/taints", json!([{"key": "batch", "effect": "NoSchedule"}]));
    assert!(blocked(&plain, &tainted).contains("would take the pods of Deployment/web"));
}
