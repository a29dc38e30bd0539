//! No operator runs here. Each test writes what its operator would, and the real scheduler judges the plan.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::Cluster;
use testbed::json::{condition, name, text};
use testbed::tools::{self, Tool};

use super::*;

const PODS: &str = "/api/v1/namespaces/default/pods";

/// Runs a program against the cluster, with helm on its path.
fn run(cluster: &Cluster, program: &str, line: &str) -> Result<Answer> {
    let mut command = Command::new(program);
    command.args(line.split(' ')).current_dir(cluster.folder()).env("KUBECONFIG", cluster.kubeconfig());
    command.env("PATH", tools::path_with(&[&Tool::Helm4.find()?])).env("HOME", cluster.folder()).env("NO_COLOR", "1");
    let output = command.output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Answer { code: output.status.code().unwrap_or(-1), stdout, stderr })
}

fn plan(cluster: &Cluster, resource: &Value, verdict: &str) -> Result<Value> {
    std::fs::write(cluster.folder().join("change.json"), resource.to_string())?;
    let plan = run(cluster, BINARY, "plan -f change.json -o json")?.json();
    ensure!(plan["verdict"] == verdict && row(&plan)["kind"] == resource["kind"], "expected {verdict}: {plan:#}");
    Ok(plan)
}

/// Gives the object as it is stored.
fn apply(cluster: &Cluster, object: &Value) -> Result<Value> {
    let output = cluster.kubectl_with_input(&["apply", "-f", "-", "-o", "json"], &object.to_string())?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn define(cluster: &Cluster, samples: &[(Value, &str)]) -> Result<()> {
    let definition = |(sample, plural): &(Value, &str)| {
        let (group, version) = text(&sample["apiVersion"]).split_once('/').unwrap();
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}]);
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": sample["kind"], "plural": plural}, "versions": versions});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")}, "spec": spec})
    };
    cluster.apply("default", &list(&Vec::from_iter(samples.iter().map(definition))))?;
    cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).map(drop)
}

/// Until just so many pods have this start to their names, and all are ready.
fn until_ready(cluster: &Cluster, prefix: &str, count: usize) -> Result<()> {
    cluster.wait(&format!("{count} ready pods of {prefix}"), || {
        let pods: Vec<_> = cluster.list(PODS)?.into_iter().filter(|pod| name(pod).starts_with(prefix)).collect();
        Ok(pods.len() == count && pods.iter().all(|pod| condition(pod, "Ready")["status"] == "True"))
    })
}

fn stalls_as_planned(cluster: &Cluster, prefix: &str, plan: &Value) -> Result<()> {
    let predicted = text(&row(plan)["problems"][0]["message"]);
    ensure!(predicted.contains("Insufficient cpu"), "{plan:#}");
    cluster.wait(&format!("a pod of {prefix} with the message {predicted}"), || {
        let is_it = |pod: &Value| {
            name(pod).starts_with(prefix) && text(&condition(pod, "PodScheduled")["message"]).starts_with(predicted)
        };
        Ok(cluster.list(PODS)?.iter().any(is_it))
    })
}

/// Leaves the node empty for the next operator.
fn clear(cluster: &Cluster) -> Result<()> {
    cluster.kubectl(&["delete", "replicasets,statefulsets,pods", "--all", "--wait=false"])?;
    until_ready(cluster, "", 0)
}

#[test]
fn the_real_scheduler_agrees_for_each_operator() -> Result<()> {
    let _turn = heavy();
    let (Some(cluster), Some(helm)) = (Cluster::builder().start_or_skip(), Tool::Helm4.or_skip()) else {
        return Ok(());
    };
    cluster.add_node(node("a-0", "zone-a"))?;
    let kinds = [
        (rollout(1, Value::Null), "rollouts"),
        (prometheus(1), "prometheuses"),
        (postgres(1), "clusters"),
        (kafka(), "kafkas"),
        (node_pool(1), "kafkanodepools"),
        (pod_set(1), "strimzipodsets"),
    ];
    define(&cluster, &kinds)?;
    argo_rollouts(&cluster, &helm.display().to_string())?;
    for operator in [prometheus_operator, cloud_native_pg, strimzi] {
        clear(&cluster)?;
        operator(&cluster)?;
    }
    Ok(())
}

fn argo_rollouts(cluster: &Cluster, helm: &str) -> Result<()> {
    const PATH: &str = "/apis/argoproj.io/v1alpha1/namespaces/default/rollouts/web";
    let web = rollout(2, json!({"blueGreen": {"autoPromotionEnabled": false}})).cpu("1");
    let chart = cluster.folder().join("chart");
    std::fs::create_dir_all(chart.join("templates"))?;
    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}")?;
    std::fs::write(chart.join("templates/web.yaml"), format!("{web:#}"))?;
    run(cluster, helm, "install web chart")?.exits(0);
    let owner = cluster.get(PATH)?;
    let scale = |of: &Value, hash: &str, replicas: u32| {
        let template = of["spec"]["template"].with("/metadata/labels/rollouts-pod-template-hash", hash);
        let labels = &template["metadata"]["labels"];
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        let set =
            object("apps/v1", "ReplicaSet", &format!("web-{hash}"), spec).with("/metadata/labels", labels.clone());
        apply(cluster, &owned_by(&set, &owner))
    };
    let report = |status: Value| cluster.patch(&format!("{PATH}/status"), &json!({"status": status}));
    run(cluster, BINARY, "status web")?.exits(1).says("Argo Rollouts has not acted on it");
    scale(&web, "one", 2)?;
    until_ready(cluster, "web", 2)?;
    report(json!({"observedGeneration": "1", "phase": "Healthy", "stableRS": "one", "currentPodHash": "one"}))?;
    run(cluster, BINARY, "status web")?.exits(0);

    let greedy = web.cpu("1500m");
    let stall = plan(cluster, &greedy, "stalls")?;
    scale(&greedy, "two", 2)?;
    stalls_as_planned(cluster, "web-two", &stall)?;

    // The abandoned preview makes way.
    plan(cluster, &web.bumped(), "lands")?;
    scale(&greedy, "two", 0)?;
    scale(&web.bumped(), "three", 2)?;
    until_ready(cluster, "web-three", 2)?;
    until_ready(cluster, "web", 4)?;
    report(json!({"phase": "Paused", "currentPodHash": "three", "pauseConditions": [{"reason": "BlueGreenPause"}]}))?;
    run(cluster, BINARY, "status web")?.exits(0);
    report(json!({"phase": "Progressing", "pauseConditions": null}))?;
    run(cluster, BINARY, "status web")?.exits(1);
    Ok(())
}

fn prometheus_operator(cluster: &Cluster) -> Result<()> {
    let set = owned_by(&prometheus_set(2), &apply(cluster, &prometheus(2))?);
    apply(cluster, &set)?;
    until_ready(cluster, "prometheus", 2)?;

    // Two of these and their reloaders just fill the node.
    let larger = prometheus(2).with("/spec/resources", cpu("1990m"));
    plan(cluster, &larger, "lands")?;
    apply(cluster, &larger)?;
    apply(cluster, &set.cpu("1990m"))?;
    cluster.kubectl(&["rollout", "status", "statefulset/prometheus-main", "--timeout=120s"])?;

    let stall = plan(cluster, &prometheus(2).with("/spec/resources", cpu("2")), "stalls")?;
    apply(cluster, &set.cpu("2"))?;
    stalls_as_planned(cluster, "prometheus-main-1", &stall)
}

fn cloud_native_pg(cluster: &Cluster) -> Result<()> {
    let owner = apply(cluster, &postgres(2))?;
    one_at_a_time(cluster, &postgres(2), [2, 1], "pg-", |number, resources| {
        owned_by(&postgres_pod(number, resources), &owner)
    })
}

fn strimzi(cluster: &Cluster) -> Result<()> {
    apply(cluster, &kafka())?;
    apply(cluster, &node_pool(2))?;
    let owner = apply(cluster, &pod_set(2))?;
    one_at_a_time(cluster, &node_pool(2), [0, 1], "queue-", |number, resources| {
        owned_by(&kafka_pod(number, resources), &owner)
    })
}

/// Two pods of 1 CPU grow to 2, which fills the node, and then cannot grow any more.
fn one_at_a_time(
    cluster: &Cluster,
    resource: &Value,
    order: [usize; 2],
    prefix: &str,
    pod: impl Fn(usize, &Value) -> Value,
) -> Result<()> {
    let replace = |number, amount| {
        let pod = pod(number, &cpu(amount));
        cluster.delete_now(&format!("{PODS}/{}", name(&pod)))?;
        cluster.create(PODS, &pod)
    };
    for number in order {
        cluster.create(PODS, &pod(number, &cpu("1")))?;
    }
    until_ready(cluster, prefix, 2)?;
    let larger = resource.with("/spec/resources", cpu("2"));
    assert_plan(&plan(cluster, &larger, "lands")?, "lands", 2);
    apply(cluster, &larger)?;
    for number in order {
        replace(number, "2")?;
        until_ready(cluster, prefix, 2)?;
    }
    let stall = plan(cluster, &resource.with("/spec/resources", cpu("2100m")), "stalls")?;
    let first = replace(order[0], "2100m")?;
    assert_eq!(each(&row(&stall)["replaced"], "name"), [name(&first)]);
    stalls_as_planned(cluster, name(&first), &stall)
}

#[test]
#[ignore = "needs upstream's data"]
fn upstream_data_of_kube_prometheus_stack_plans_with_no_unknown() -> Result<()> {
    let _turn = heavy();
    let chart = std::env::var("PLIMSOLL_UPSTREAM")? + "/helm-charts/charts/kube-prometheus-stack";
    let cluster = Cluster::builder().start()?;
    cluster.add_node(node("a-0", "zone-a"))?;
    let lands = |flags: &str| {
        let plan = run(&cluster, BINARY, &format!("plan stack {chart} -o json{flags}"))?.json();
        let rows = &plan["workloads"];
        ensure!(["Prometheus", "Alertmanager"].iter().all(|kind| each(rows, "kind").contains(kind)), "{plan:#}");
        ensure!(plan["verdict"] == "lands" && plan["outages"] == json!([]), "{plan:#}");
        Ok(())
    };
    let both_ways = |flags: &str| {
        lands(flags)?;
        run(&cluster, BINARY, "snapshot cluster.json --releases")?.exits(0);
        lands(&format!("{flags} --snapshot cluster.json"))
    };
    both_ways("")?;
    // Nothing here would serve its webhooks.
    let flags = " --set prometheusOperator.admissionWebhooks.enabled=false --set prometheusOperator.tls.enabled=false";
    run(&cluster, &Tool::Helm4.find()?.display().to_string(), &format!("install stack {chart}{flags}"))?.exits(0);
    cluster.kubectl(&["wait", "--for=condition=Available", "deployments", "--all", "--timeout=120s"])?;
    both_ways(&format!("{flags} --set prometheus.prometheusSpec.replicas=2"))
}
