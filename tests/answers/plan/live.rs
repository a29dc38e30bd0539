//! Predictions on a real control plane, each followed by the real thing.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::Cluster;
use testbed::json::{condition, name, text};

use crate::support::*;

const PODS: &str = "/api/v1/namespaces/default/pods";

fn plan(cluster: &Cluster, user: &str, change: &[Value], format: &str) -> Result<Answer> {
    std::fs::write(cluster.folder().join("change.json"), list(change))?;
    let config = cluster.kubeconfig_for(user, cluster.port())?.display().to_string();
    Ok(plimsoll(cluster.folder(), &["plan", "-f", "change.json", "--kubeconfig", &config, "-o", format]))
}

fn roll_out(cluster: &Cluster, workload: &Value) -> Result<()> {
    cluster.apply("default", &workload.to_string())?;
    let target = format!("{}/{}", text(&workload["kind"]), name(workload));
    cluster.kubectl(&["rollout", "status", &target, "--timeout=120s"]).map(drop)
}

#[test]
fn it_stalls_as_planned_and_lands_as_planned_with_another_node() -> Result<()> {
    let _turn = heavy();
    let Some(cluster) = Cluster::builder().start_or_skip() else { return Ok(()) };
    cluster.add_node(node("data-0", "zone-a"))?;
    roll_out(&cluster, &stateful_set("search", 1))?;
    roll_out(&cluster, &deployment("graph", 1))?;
    let change = [deployment("graph", 1).bumped().away_from("search")];

    let said = plan(&cluster, "admin", &change, "json")?.exits(1).json();
    assert_eq!(said["verdict"], "stalls");
    cluster.apply("default", &list(&change))?;
    let mut pending = Value::Null;
    cluster.wait("an unschedulable pod", || {
        let stuck = |pod: &Value| condition(pod, "PodScheduled")["reason"] == "Unschedulable";
        pending = cluster.list(PODS)?.into_iter().find(stuck).unwrap_or_default();
        Ok(!pending.is_null())
    })?;
    let (real, predicted) =
        (text(&condition(&pending, "PodScheduled")["message"]), &said["workloads"][0]["problems"][0]["message"]);
    assert!(text(predicted).contains("anti-affinity") && real.starts_with(text(predicted)), "{real} / {predicted}");
    assert!(cluster.kubectl(&["rollout", "status", "deployment/graph", "--timeout=3s"]).is_err());
    let config = cluster.kubeconfig().display().to_string();
    plimsoll(cluster.folder(), &["fit", &format!("pod/{}", name(&pending)), "--kubeconfig", &config])
        .exits(1)
        .says(text(predicted));

    // With the scheduler held, the plan is made before the pod takes the new node.
    cluster.pause(testbed::Component::Scheduler)?;
    cluster.add_node(node("data-1", "zone-a"))?;
    plan(&cluster, "admin", &change, "text")?.exits(0).says("LANDS");
    cluster.resume(testbed::Component::Scheduler)?;
    roll_out(&cluster, &change[0])?;
    assert_eq!(cluster.get(&format!("{PODS}/{}", name(&pending)))?["spec"]["nodeName"], "data-1");
    plimsoll(cluster.folder(), &["spread", "--by", "node", "--kubeconfig", &config])
        .exits(0)
        .says("Deployment/graph single - 1");
    Ok(())
}

#[test]
fn one_namespaces_credentials_check_all_but_placement() -> Result<()> {
    let _turn = heavy();
    let Some(cluster) = Cluster::builder().user("team", &[]).start_or_skip() else { return Ok(()) };
    cluster.add_node(node("a-0", "zone-a"))?;
    let api = deployment("api", 2);
    roll_out(&cluster, &api)?;
    cluster.kubectl(&["create", "role", "all", "--verb=*", "--resource=*.*"])?;
    cluster.kubectl(&["create", "rolebinding", "team", "--role=all", "--user=team"])?;
    cluster.wait("the binding", || Ok(cluster.api_as("team")?.get(PODS).is_ok()))?;

    let said = plan(&cluster, "team", &[api.bumped()], "json")?.exits(0).json();
    let workload = &said["workloads"][0];
    assert_eq!((&said["verdict"], &workload["pods_removed"]["max"]), (&json!("unknown"), &json!(2)), "{said:#}");
    assert!(workload["unknowns"].to_string().to_lowercase().contains("clusterrole"), "{workload:#}");

    let dangling = api.with_container("envFrom", json!([{"secretRef": {"name": "absent"}}]));
    let said = plan(&cluster, "team", &[dangling], "json")?.exits(1).json();
    assert_eq!(said["workloads"][0]["causes"], json!(["missing-reference"]));

    cluster.kubectl(&["create", "quota", "pods", "--hard=pods=2"])?;
    let counted =
        || Ok(cluster.get("/api/v1/namespaces/default/resourcequotas/pods")?["status"]["used"]["pods"] == "2");
    cluster.wait("the quota to be counted", counted)?;
    plan(&cluster, "team", &[api.bumped()], "text")?.exits(1).says("exceeded quota: pods");
    Ok(())
}
