//! Predictions on a real control plane, each followed by the real thing. They share it, and so are one test.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::Cluster;
use testbed::json::{array, is_ready, is_terminating, name, text};

use crate::support::*;

fn ask(cluster: &Cluster, command: &str) -> Answer {
    let config = cluster.kubeconfig().display().to_string();
    plimsoll(cluster.folder(), &command.split(' ').chain(["--kubeconfig", &config]).collect::<Vec<_>>())
}

fn pods(cluster: &Cluster) -> Result<Vec<Value>> {
    cluster.list("/api/v1/namespaces/default/pods")
}

/// Waits until each workload has as many ready pods as the scenario says that it ends with.
fn ends_as_said(cluster: &Cluster, scenario: &Value) -> Result<()> {
    assert!(!array(&scenario["workloads"]).is_empty());
    cluster.wait("the predicted ready pods", || {
        let pods = pods(cluster)?;
        let agrees = |hit: &Value| {
            let ready =
                pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == hit["name"] && is_ready(pod)).count();
            hit["ready_after"] == json!({"min": ready, "max": ready})
        };
        Ok(!pods.iter().any(is_terminating) && array(&scenario["workloads"]).iter().all(agrees))
    })
}

/// Whether it empties the node. One that is expected to is given long enough for any machine.
fn drain(cluster: &Cluster, node: &str, is_expected: bool) -> bool {
    let timeout = if is_expected { "--timeout=120s" } else { "--timeout=6s" };
    cluster.kubectl(&["drain", node, "--ignore-daemonsets", "--delete-emptydir-data", timeout]).is_ok()
}

fn start(cluster: &Cluster, workloads: &[Value]) -> Result<()> {
    cluster.apply("default", &list(workloads))?;
    for workload in workloads.iter().filter(|workload| workload["kind"] == "Deployment") {
        cluster.kubectl(&["rollout", "status", &format!("deployment/{}", name(workload)), "--timeout=120s"])?;
    }
    Ok(())
}

/// One workload cannot follow, since it asks for the old pool by name.
fn a_move_between_pools(cluster: &Cluster) -> Result<()> {
    for old in ["old-0", "old-1"] {
        cluster.add_node(node(old, "zone-a").cpu("4").label("pool", "old"))?;
    }
    let pinned = deployment("legacy", 1).with_pod("nodeSelector", json!({"pool": "old"}));
    start(cluster, &[deployment("web", 2).cpu("1").away_from("web"), budget("web", "maxUnavailable", 1), pinned])?;
    let new = "--add-nodes 2 --like old-0,cpu=2,zone=zone-b,label:pool=new";
    let said = ask(cluster, &format!("drill --move-off pool=old {new} -o json")).exits(1).json()["scenarios"][0].take();
    assert_eq!(said["blocked"], "never");
    assert_eq!(named(&said["workloads"], "legacy")["ready_after"]["max"], 0);

    for new in ["new-0", "new-1"] {
        cluster.add_node(node(new, "zone-b").cpu("2").label("pool", "new"))?;
    }
    cluster.kubectl(&["cordon", "old-0", "old-1"])?;
    assert!(drain(cluster, "old-0", true) && drain(cluster, "old-1", true));
    ends_as_said(cluster, &said)?;
    let status = ask(cluster, "status -A -o json").exits(1).json();
    let message = |list: &Value| named(list, "legacy")["problems"][0]["message"].clone();
    assert_eq!(
        (each(&status["workloads"], "name"), message(&status["workloads"])),
        (vec!["legacy"], message(&said["workloads"]))
    );
    cluster.kubectl(&["delete", "deployment/legacy", "node/old-0", "node/old-1"]).map(drop)
}

fn an_upgrade_with_two_blockers(cluster: &Cluster) -> Result<()> {
    cluster.add_node(node("new-2", "zone-b").cpu("2").label("pool", "new"))?;
    let prefers = |app, host: &str| {
        let term = json!({"matchExpressions": [{"key": testbed::HOST, "operator": "In", "values": [host]}]});
        let wish = json!([{"weight": 100, "preference": term}]);
        deployment(app, 1).with_pod("affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution", wish)
    };
    let budgets = [budget("api", "minAvailable", 1), budget("queue", "maxUnavailable", 0)];
    start(cluster, &[[prefers("api", "new-0"), prefers("queue", "new-2")], budgets].concat())?;
    let said = ask(cluster, "drill --upgrade pool=new -o json").exits(1).json()["scenarios"][0].take();
    let blocker = |blocker: &Value| (text(&blocker["node"]).to_owned(), text(&blocker["pod"]["name"]).to_owned());
    let predicted: BTreeSet<_> = array(&said["blockers"]).iter().map(blocker).collect();
    assert_eq!((&said["blocked"], each(&said["blockers"], "node")), (&json!("always"), vec!["new-0", "new-2"]));

    for old in ["new-0", "new-1", "new-2"] {
        cluster.add_node(node(&old.replace("new", "next"), "zone-b").cpu("2").label("pool", "new"))?;
        let is_expected = predicted.iter().all(|(node, _)| node != old);
        assert_eq!(drain(cluster, old, is_expected), is_expected, "{old}");
        if is_expected {
            cluster.kubectl(&["delete", "node", old])?;
        }
        ends_as_said(cluster, &said)?;
    }
    let place = |pod: &Value| (text(&pod["spec"]["nodeName"]).to_owned(), name(pod).to_owned());
    let left: BTreeSet<_> = pods(cluster)?.iter().map(place).filter(|(node, _)| node.starts_with("new-")).collect();
    assert_eq!(left, predicted);
    Ok(())
}

/// The twin knows nothing of the policy, and a StatefulSet has no condition for a refusal.
fn a_refusal_that_only_an_event_tells(cluster: &Cluster) -> Result<()> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let check = json!({"expression": "false", "messageExpression": "'no pod may have ' + object.spec.containers[0].env[0].value"});
    let whole = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "none"}, "spec": spec});
    let policy = whole(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}),
    );
    let binding =
        whole("ValidatingAdmissionPolicyBinding", json!({"policyName": "none", "validationActions": ["Deny"]}));
    cluster.apply("default", &list(&[policy, binding]))?;
    cluster
        .wait("the policy", || Ok(cluster.kubectl(&["run", "probe", "--image=probe", "--dry-run=server"]).is_err()))?;
    let db = stateful_set("db", 1).with_container("env", json!([{"name": "DB_PASSWORD", "value": "tr0ub4dor-3"}]));
    cluster.apply("default", &db.to_string())?;
    cluster.wait("a refusal", || Ok(ask(cluster, "status sts/db").code == 1))?;
    ask(cluster, "snapshot saved.json").exits(0);
    for source in ["", " --snapshot saved.json"] {
        let said =
            ask(cluster, &format!("status -n default{source}")).exits(1).says("pod-refused").says("no pod may have");
        assert!(!said.stdout.contains("tr0ub4dor"), "{}", said.stdout);
    }
    assert!(!std::fs::read_to_string(cluster.folder().join("saved.json"))?.contains("tr0ub4dor"));
    Ok(())
}

#[test]
fn a_move_an_upgrade_and_a_refusal_go_as_they_are_told() -> Result<()> {
    let _turn = heavy();
    let Some(cluster) = Cluster::builder().start_or_skip() else { return Ok(()) };
    a_move_between_pools(&cluster)?;
    an_upgrade_with_two_blockers(&cluster)?;
    a_refusal_that_only_an_event_tells(&cluster)
}
