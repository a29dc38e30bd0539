//! A full pool that can grow is no stall.

use serde_json::{Value, json};

use crate::support::*;

const NODE_GROUP: &str = "eks.amazonaws.com/nodegroup";

/// One node with 1 of its 4 CPUs free.
fn full_pool(label: &str) -> Snapshot {
    Snapshot::of([node("a-0", "zone-a").label(label, "workers")]).running(&deployment("busy", 1).cpu("3"), &["a-0"])
}

fn api() -> Value {
    deployment("api", 1).cpu("2")
}

fn autoscaler_status(status: String) -> Value {
    let metadata = json!({"name": "cluster-autoscaler-status", "namespace": "kube-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}})
}

fn in_yaml(most: u32) -> Value {
    autoscaler_status(format!(
        "time: 2025-01-06 08:59:55.0 +0000 UTC
autoscalerStatus: Running
nodeGroups:
- name: eks-workers-5ec8a1f2-7d3b-4c1e-9a55-0b6f2d8c4e71
  health:
    status: Healthy
    nodeCounts:
      registered: {{total: 1, ready: 1, notStarted: 0}}
    cloudProviderTarget: 1
    minSize: 1
    maxSize: {most}
  scaleUp: {{status: NoActivity}}
"
    ))
}

/// As Cluster Autoscaler wrote it before 1.30.
fn in_prose(most: u32) -> Value {
    autoscaler_status(format!(
        "Cluster-autoscaler status at 2025-01-06 08:59:55.0 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=0 notStarted=0 longNotStarted=0 registered=1 longUnregistered=0)

NodeGroups:
  Name:        eks-workers-5ec8a1f2-7d3b-4c1e-9a55-0b6f2d8c4e71
  Health:      Healthy (ready=1 unready=0 notStarted=0 longNotStarted=0 registered=1 longUnregistered=0 cloudProviderTarget=1 (minSize=1, maxSize={most}))
"
    ))
}

#[test]
fn cluster_autoscaler_adds_nodes_up_to_its_cap() {
    for status in [in_yaml, in_prose] {
        let growing = full_pool(NODE_GROUP).and(status(3));
        let plan = growing.ask_of(&[api()], "plan -o json").exits(0).json();
        assert_eq!(plan["verdict"], "needs-nodes");
        assert_eq!((&plan["nodes_needed"][0]["count"], &plan["nodes_needed"][0]["like"]), (&json!(1), &json!("a-0")));
        growing.ask_of(&[api()], "plan --fail-on needs-nodes").exits(1).says("has to add: 1 node like a-0");
        assert_eq!(growing.plan(&[api().cpu("5")])["verdict"], "stalls", "no node of the group could take it");
        assert_eq!(
            growing.plan(&[api().cpu("3").with("/spec/replicas", 3)])["verdict"],
            "stalls",
            "it needs a node too many"
        );
        assert_eq!(full_pool(NODE_GROUP).and(status(1)).plan(&[api()])["verdict"], "stalls");
    }
}

#[test]
fn karpenter_adds_nodes_within_its_requirements_taints_and_limits() {
    let zones = json!({"key": testbed::ZONE, "operator": "In", "values": ["zone-a", "zone-b"]});
    let pool = json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "workers"},
        "spec": {"template": {"spec": {"requirements": [zones]}}, "limits": {"cpu": "100"}},
        "status": {"resources": {"cpu": "4"}},
    });
    let verdict = |pool: &Value, workload: Value| {
        full_pool("karpenter.sh/nodepool").and(pool.clone()).plan(&[workload])["verdict"].take()
    };
    let in_zone = |zone: &str| api().with_pod("nodeSelector", json!({testbed::ZONE: zone}));
    assert_eq!(verdict(&pool, api()), "needs-nodes");
    assert_eq!(verdict(&pool, api().cpu("12")), "needs-nodes", "it can start a larger node than any there is");
    assert_eq!(verdict(&pool, in_zone("zone-b")), "needs-nodes");
    assert_eq!(verdict(&pool, in_zone("zone-c")), "stalls");
    assert_eq!(verdict(&pool.with("/spec/limits/cpu", "4"), api()), "stalls");
    let tainted = pool.with("/spec/template/spec/taints", json!([{"key": "gpu", "effect": "NoSchedule"}]));
    assert_eq!(verdict(&tainted, api()), "stalls");
    assert_eq!(
        verdict(&tainted, api().with_pod("tolerations", json!([{"key": "gpu", "operator": "Exists"}]))),
        "needs-nodes"
    );
}

#[test]
fn a_cloud_pool_of_unknown_habits_is_unknown_until_it_is_declared() {
    let unseen = || full_pool(NODE_GROUP).blind_to("ConfigMap");
    unseen().ask_of(&[api()], "plan").exits(0).says("UNKNOWN").says("[[pool]]").says(&format!("{NODE_GROUP}=workers"));
    assert_eq!(unseen().plan(&[api().cpu("5")])["verdict"], "stalls", "another node would not cure it");
    assert_eq!(full_pool(NODE_GROUP).plan(&[api()])["verdict"], "stalls", "it was seen that there is no autoscaler");
    for (setting, verdict) in
        [("fixed = true", "stalls"), ("max-nodes = 2", "needs-nodes"), ("max-nodes = 1", "stalls")]
    {
        let declared =
            unseen().file("plimsoll.toml", &format!("[[pool]]\nselector = \"{NODE_GROUP}=workers\"\n{setting}\n"));
        assert_eq!(declared.plan(&[api()])["verdict"], verdict, "{setting}");
    }
}

#[test]
fn another_s_pending_pod_takes_a_node_of_its_own() {
    let pending = |pod: Value| pod.with("/spec/nodeName", "").with("/status", json!({"phase": "Pending"}));
    let cluster =
        full_pool(NODE_GROUP).and(in_yaml(50)).running_as(&deployment("other", 1).cpu("3"), &["a-0"], pending);
    assert_eq!(cluster.plan(&[api()])["verdict"], "needs-nodes");
}

#[test]
fn a_remedy_may_count_on_the_autoscaler() {
    let quota = object("v1", "ResourceQuota", "pods", json!({"hard": {"pods": "1"}})).with("/status/used/pods", "1");
    let answer = full_pool(NODE_GROUP).and(in_yaml(50)).and(quota).ask_of(&[api()], "plan");
    answer.exits(1).says("raise pods in ResourceQuota/pods to 2").says("the autoscaler then adds 1 node like a-0");
}

/// Each group is its name, size, cap and the status of its scale-up.
fn groups(all: &[(&str, u32, u32, &str)]) -> Value {
    let group = |(name, size, most, status): &(&str, u32, u32, &str)| {
        format!(
            "- name: {name}\n  health:\n    cloudProviderTarget: {size}\n    maxSize: {most}\n  scaleUp:\n    status: {status}\n"
        )
    };
    autoscaler_status(format!("autoscalerStatus: Running\nnodeGroups:\n{}", all.iter().map(group).collect::<String>()))
}

#[test]
fn a_group_has_only_its_own_nodes() {
    let selecting = |pool: &str| api().with_pod("nodeSelector", json!({NODE_GROUP: pool}));
    let managed = |pool: &str| format!("eks-{pool}-5ec8a1f2-7d3b-4c1e-9a55-0b6f2d8c4e71");
    let empty = full_pool(NODE_GROUP)
        .and(groups(&[(&managed("workers"), 1, 1, "NoActivity"), (&managed("workers-gpu"), 0, 5, "NoActivity")]));
    assert_eq!(empty.plan(&[selecting("workers-gpu")])["verdict"], "unknown");
    assert_eq!(empty.plan(&[selecting("workers")])["verdict"], "stalls");

    let both = full_pool(NODE_GROUP)
        .and(node("a-1", "zone-a").label(NODE_GROUP, "workers-gpu").into())
        .and(groups(&[("prod-workers", 1, 1, "NoActivity"), ("prod-workers-gpu", 1, 5, "NoActivity")]));
    assert_eq!(both.plan(&[selecting("workers")])["verdict"], "stalls");
}

#[test]
fn a_group_that_is_held_up_is_not_counted_on() {
    let backing_off = full_pool(NODE_GROUP).and(groups(&[("workers", 1, 5, "Backoff")]));
    backing_off.ask_of(&[api()], "plan").exits(0).says("UNKNOWN").says("backing off");

    let elsewhere = || full_pool(NODE_GROUP).and(in_yaml(5).with("/metadata/namespace", "autoscaling"));
    assert_eq!(elsewhere().plan(&[api()])["verdict"], "needs-nodes");
    let autoscaler = deployment("autoscaler", 1).with_container("image", "autoscaling/cluster-autoscaler:v1.34.0");
    let unready = |pod: Value| pod.with("/status/conditions/0/status", "False");
    elsewhere()
        .running_as(&autoscaler, &["a-0"], unready)
        .ask_of(&[api()], "plan")
        .says("UNKNOWN")
        .says("no ready pod");
    let silent = full_pool(NODE_GROUP).running(&autoscaler, &["a-0"]);
    assert_eq!(silent.plan(&[api()])["verdict"], "unknown", "it runs, and writes no status");
}

#[test]
fn nodes_that_cannot_be_foreseen_are_no_stall() {
    const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
    let large = api().cpu("20");
    let on = |node: testbed::Node| Snapshot::of([node]);
    let provisioned = on(node("a-0", "zone-a").label(GKE_POOL, "nap-e2-standard-4-1abc"));
    provisioned.ask_of(std::slice::from_ref(&large), "plan").exits(0).says("UNKNOWN").says("auto-provisioning");
    assert_eq!(provisioned.plan(&[large.with_pod("nodeSelector", json!({GKE_POOL: "fixed"}))])["verdict"], "stalls");
    assert_eq!(on(node("gk3-shop-pool-1-abcd", "zone-a")).plan(std::slice::from_ref(&large))["verdict"], "unknown");
    assert_eq!(on(node("gk3-shop-pool-1-abcd", "zone-a")).plan(&[api().cpu("400")])["verdict"], "unknown");

    let virtual_node = on(node("virtual", "zone-a").taint("virtual-kubelet.io/provider", "azure", "NoSchedule"));
    let tolerant = large.with_pod("tolerations", json!([{"key": "virtual-kubelet.io/provider", "operator": "Exists"}]));
    assert_eq!(virtual_node.plan(&[tolerant])["verdict"], "unknown");
    assert_eq!(virtual_node.plan(&[large])["verdict"], "stalls");
}

#[test]
fn fargate_makes_nodes_for_the_pods_of_its_profiles() {
    const COMPUTE: &str = "eks.amazonaws.com/compute-type";
    let cluster = full_pool(NODE_GROUP)
        .and(node("fargate-0", "zone-a").label(COMPUTE, "fargate").taint(COMPUTE, "fargate", "NoSchedule").into())
        .running_as(&api(), &["fargate-0"], |pod| pod.with("/spec/schedulerName", "fargate-scheduler"));
    cluster.ask_of(&[api().bumped()], "plan").exits(0).says("UNKNOWN").says("Fargate");
    assert_eq!(cluster.plan(&[deployment("new", 1).cpu("2")])["verdict"], "unknown", "its namespace has a profile");
    assert_eq!(
        cluster.plan(&[deployment("busy", 2).cpu("3")])["verdict"],
        "stalls",
        "its pods show that none selects it"
    );
}

#[test]
fn a_live_plan_finds_the_status_in_any_namespace() -> anyhow::Result<()> {
    let _turn = heavy();
    let Some(cluster) = testbed::Cluster::builder().start_or_skip() else { return Ok(()) };
    cluster.add_node(node("a-0", "zone-a").label(NODE_GROUP, "workers"))?;
    let plan = |user: &str| -> anyhow::Result<Value> {
        let config = cluster.kubeconfig_for(user, cluster.port())?.display().to_string();
        let words = ["plan", "-f", "change.json", "--no-dry-run", "--kubeconfig", &config, "-o", "json"];
        Ok(plimsoll(cluster.folder(), &words).json()["verdict"].take())
    };
    std::fs::write(cluster.folder().join("change.json"), list(&[api().cpu("3").with("/spec/replicas", 2)]))?;
    assert_eq!(plan("admin")?, "stalls");
    cluster.apply("default", &in_yaml(5).with("/metadata/namespace", "default").to_string())?;
    assert_eq!(plan("admin")?, "needs-nodes");
    Ok(())
}
