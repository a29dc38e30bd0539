//! Deploys that go well, and what counts as going well.

use std::fs;

use anyhow::ensure;
use serde_json::json;
use testbed::json::name;
use testbed::proxy::Fault;

use crate::{proxied, tag, with_each_helm, with_one_helm};

const EVERY_KIND: &str = r#"
workloads:
  db: {kind: StatefulSet, tag: v1, replicas: 2}
  agent: {kind: DaemonSet, tag: v1}
  seed: {kind: Job, tag: v1}
hook: {events: "pre-install,post-upgrade", image: "example.com/migrate:v1"}
claims: {unused: true}
"#;

#[test]
fn installs_and_upgrades_every_kind_and_shows_the_prediction() {
    with_each_helm(|shop| {
        fs::write(shop.folder.join("values.yaml"), EVERY_KIND)?;
        shop.run("status shop")?.exits(1)?.says("ABSENT")?;
        shop.deploy("-f values.yaml --install=true --cleanup-on-fail --no-hooks=false")?
            .exits(0)?
            .says("DEPLOYED")?
            .never_says("correct-horse")?;
        assert_eq!(shop.serving("db")?, ["v1", "v1"]);

        let tags = ["api", "db", "agent"].map(|workload| tag(workload, "v2")).join(" ");
        let flags = "--reuse-values --description why --labels team=a --history-max 5 -o json";
        let report = shop.deploy(&format!("{tags} {flags}"))?.exits(0)?.json()?;
        for (workload, replaced) in [("api", 2), ("db", 2), ("agent", 1), ("worker", 0)] {
            let row = report["workloads"].as_array().unwrap().iter().find(|row| row["name"] == workload).unwrap();
            assert_eq!(
                (&row["pods_removed"], &row["predicted_pods_removed"]["max"]),
                (&json!(replaced), &json!(replaced))
            );
            assert_eq!(shop.serving(workload)?, vec![if replaced > 0 { "v2" } else { "v1" }; replaced.max(1)]);
        }
        assert_eq!((shop.statuses()?, shop.lease()?), (vec!["superseded".to_owned(), "deployed".to_owned()], None));
        assert_eq!(shop.list("api/v1", "secrets?labelSelector=team%3Da,version%3D2")?.len(), 1);
        shop.start_helm("history shop")?.finish()?.says("why")?;
        shop.run("status shop")?.exits(0)?.says("HEALTHY")?;
        Ok(())
    });
}

#[test]
fn pods_that_a_strategy_leaves_alone_are_not_waited_for() {
    with_one_helm(|shop| {
        let values = json!({"workloads": {
            "manual": {"kind": "StatefulSet", "tag": "v1", "spec": {"updateStrategy": {"type": "OnDelete"}}},
            "canary": {"kind": "StatefulSet", "tag": "v1", "replicas": 2,
                       "spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}},
        }});
        fs::write(shop.folder.join("values.json"), values.to_string())?;
        shop.install("-f values.json")?;
        let tags = ["manual", "canary", "api"].map(|workload| tag(workload, "v2")).join(" ");
        shop.deploy(&format!("-f values.json {tags} --set workloads.api.spec.paused=true"))?.exits(0)?;
        assert_eq!(
            [shop.serving("manual")?, shop.serving("canary")?, shop.serving("api")?].concat(),
            ["v1", "v1", "v2", "v1", "v1"]
        );
        Ok(())
    });
}

#[test]
fn creates_the_namespace_only_when_asked() {
    with_each_helm(|shop| {
        let pools =
            ["api", "worker"].map(|workload| format!("--set workloads.{workload}.pool={}", shop.namespace)).join(" ");
        shop.namespace += "-new";
        shop.deploy(&pools)?.exits(2)?.says("--create-namespace")?;
        shop.deploy(&format!("{pools} --create-namespace"))?.exits(0)?;
        assert_eq!(shop.serving("api")?, ["v1", "v1"]);
        Ok(())
    });
}

#[test]
fn a_pod_that_was_to_stay_and_did_not_fails_the_check() {
    with_one_helm(|shop| {
        shop.install("")?;
        shop.hold_pods();
        let mut deploy = shop.start_deploy(&tag("api", "v2"))?;
        deploy.until_it_says("Deploying revision 2")?;
        let worker = shop.pods("worker")?.remove(0);
        shop.cluster.delete_now(&shop.path("api/v1", &format!("pods/{}", name(&worker))))?;
        shop.let_pods_start();
        deploy.finish()?.exits(4)?.says(&format!("pod {} was to stay, and is gone", name(&worker)))?;
        assert_eq!(shop.statuses()?, ["superseded", "deployed"]);
        Ok(())
    });
}

#[test]
fn pods_that_run_another_image_fail_the_check() {
    with_one_helm(|shop| {
        shop.install("")?;
        shop.hold_pods();
        let mut deploy = shop.start_deploy(&format!("{} --on-failure keep", tag("api", "v2")))?;
        deploy.until("helm to finish", |_| Ok(shop.statuses()? == ["superseded", "deployed"]))?;
        shop.cluster.kubectl(&[
            "set",
            "image",
            "-n",
            &shop.namespace,
            "deployment/api",
            "main=example.com/api:other",
        ])?;
        shop.let_pods_start();
        deploy.finish()?.exits(4)?.says("runs example.com/api:other, not example.com/api:v2")?;
        Ok(())
    });
}

#[test]
fn only_no_such_release_leads_to_an_install() {
    with_one_helm(|shop| {
        let proxy = proxied(shop)?;
        for (code, words) in [(403, "secrets is forbidden"), (503, "unavailable (HTTP 503)")] {
            proxy.set(move |request| {
                Fault::status(code, "secrets is forbidden").when(request.path.contains("/secrets"))
            });
            shop.deploy("")?.exits(2)?.says(words)?;
            shop.run("status shop")?.exits(2)?.says(words)?;
        }
        drop(proxy);
        shop.deploy("")?.exits(2)?.says("cannot reach the API server")?;
        ensure!(shop.helm_writes()? == 0 && !shop.is_locked()?);
        Ok(())
    });
}

#[test]
fn helms_variables_choose_the_cluster_for_everything() {
    with_each_helm(|shop| {
        // The current context leads nowhere: a port that the test holds, and never answers on.
        let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
        let mut config: serde_json::Value = serde_json::from_slice(&fs::read(&shop.kubeconfig)?)?;
        let nowhere = json!({"name": "other", "cluster": {"server": format!("https://{}", silent.local_addr()?)}});
        config["clusters"].as_array_mut().unwrap().push(nowhere);
        config["contexts"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "other", "context": {"cluster": "other", "user": "admin"}}));
        config["current-context"] = "other".into();
        shop.kubeconfig = shop.folder.join("kubeconfig");
        fs::write(&shop.kubeconfig, config.to_string())?;
        let mut deploy = shop.plimsoll("deploy shop CHART");
        testbed::shop::Running::start(deploy.env("HELM_KUBECONTEXT", "testbed"), &shop.folder)?.finish()?.exits(0)?;
        silent.set_nonblocking(true)?;
        ensure!(silent.accept().is_err(), "something asked the other cluster");
        Ok(())
    });
}

#[test]
fn takes_every_flag_of_helm_upgrade() {
    with_each_helm(|shop| {
        let help = shop.start_helm("upgrade --help")?.finish()?.exits(0)?.stdout;
        let listed = help.split_once("\nFlags:\n").unwrap().1.lines();
        let flags: Vec<_> =
            listed.filter_map(|line| line.split_whitespace().take(2).find(|word| word.starts_with("--"))).collect();
        ensure!(flags.len() > 50, "{flags:?}");
        // With no release named, it gets no further than reading its flags.
        flags
            .iter()
            .try_for_each(|flag| shop.run(&format!("deploy {flag}"))?.never_says("unexpected argument").map(drop))
    });
}
