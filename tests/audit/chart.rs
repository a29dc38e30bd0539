//! Charts as input, and plimsoll's own.

use std::path::PathBuf;

use serde_json::{Value, json};
use testbed::Cluster;
use testbed::tools::{self, Tool};

use crate::{Desk, Ran, WEB};

fn own_chart() -> PathBuf {
    tools::workspace().join("charts/plimsoll")
}

#[test]
fn a_charts_findings_point_at_its_templates_and_get_patches() {
    let Some(helm) = Tool::Helm4.or_skip() else { return };
    let (desk, template) = (Desk::new(), WEB.replace("replicas: 3", "replicas: {{ .Values.count }}"));
    desk.write("deploy/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("deploy/templates/web.yaml", &template);
    let run =
        |words: &str| Ran::of(desk.plimsoll(&format!("audit --no-cluster shop deploy {words}")).env("HELM_BIN", &helm));
    assert_eq!(run("--set count=1 -o json").rules(), ["no-prestop"]);
    let first = &run("--set count=3 -o json").exits(1).json()["findings"][0];
    assert_eq!(first["location"], json!({"file": "deploy/templates/web.yaml", "line": 7, "column": 3}));
    run("--set count=3 --fix")
        .exits(1)
        .says("deploy/templates/web.yaml (Deployment/web, as rendered)")
        .says("+kind: PodDisruptionBudget");
    assert_eq!(desk.read("deploy/templates/web.yaml"), template);
}

#[test]
fn plimsolls_chart_explains_every_finding() {
    for helm in [Tool::Helm4, Tool::Helm3].into_iter().filter_map(Tool::or_skip) {
        let desk = Desk::new();
        Ran::of(desk.command(&helm).args(["lint", "--strict"]).arg(own_chart())).exits(0);
        for (values, ignored) in [("audit.people=ada", 0), ("audit.readSecrets=true,audit.slack.secretName=slack", 1)] {
            let mut command =
                desk.plimsoll(&format!("audit --no-cluster --fail-on advice -o json --set {values} plimsoll"));
            let report = Ran::of(command.arg(own_chart()).env("HELM_BIN", &helm)).exits(0).json();
            assert_eq!(report["ignored"].as_array().unwrap().len(), ignored, "{values}");
        }
    }
}

/// Installs the chart, and runs the CronJob's own arguments as its ServiceAccount, with its mounts in a folder.
pub fn its_job_audits_with_its_own_rights(cluster: &Cluster, helm: &std::path::Path) -> anyhow::Result<()> {
    let mut desk = Desk::at(cluster);
    cluster.create_namespace("tools")?;
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}});
    cluster.patch("/api/v1/namespaces/tools", &restricted)?;
    let install = ["install", "plimsoll", "-n", "tools", "--set", "audit.slack.secretName=slack,audit.output=json"];
    assert!(!Ran::of(desk.command(helm).args(install).arg(own_chart())).exits(0).err.contains("PodSecurity"));

    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig())?)?;
    kubeconfig["users"][0]["user"]["token"] =
        cluster.kubectl(&["create", "token", "-n", "tools", "plimsoll-audit"])?.trim().into();
    desk.write("kubeconfig", kubeconfig.to_string())
        .write("etc/plimsoll/plimsoll.toml", "")
        .write("var/lib/plimsoll/.keep", "");
    desk.kubeconfig = Some(desk.path("kubeconfig"));
    let job = cluster.get("/apis/batch/v1/namespaces/tools/cronjobs/plimsoll-audit")?;
    let arguments = &job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"];
    let words: Vec<_> =
        testbed::json::array(arguments).iter().map(|word| testbed::json::text(word).replace("=/", "=")).collect();
    let (url, bodies) = crate::slack::webhook(&[200]);
    let ran = Ran::of(desk.plimsoll(&words.join(" ")).env("SLACK_WEBHOOK_URL", url)).exits(0);
    assert!(!ran.err.contains("forbidden") && !ran.out.contains("\"tools\""), "{}{}", ran.out, ran.err);
    assert_eq!(ran.rules(), Desk::at(cluster).run("audit --skip-secrets -o json").rules());
    assert_eq!(bodies.try_iter().count(), 1);

    let rights = desk.run("who-can --subject sa:tools/plimsoll-audit -o json").exits(0).json();
    let own =
        testbed::json::array(&rights["grants"]).iter().filter(|grant| grant["subject"]["kind"] == "ServiceAccount");
    let verbs: Vec<_> =
        own.flat_map(|grant| testbed::json::array(&grant["permissions"])).map(|it| &it["verbs"]).collect();
    let only_reads = |verbs: &&Value| testbed::json::array(verbs).iter().all(|verb| verb == "get" || verb == "list");
    assert!(verbs.len() > 20 && verbs.iter().all(only_reads));
    Ok(())
}
