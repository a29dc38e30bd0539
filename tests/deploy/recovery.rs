//! Signals to plimsoll and to helm, and releases that a dead helm left pending.

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use testbed::shop::{Running, Shop};

use crate::{SHORT_LEASE, tag, with_each_helm, with_helms, with_one_helm};

/// Starts a deploy whose helm stays in `state`.
fn start_until(shop: &Shop<'_>, state: &str, version: &str) -> Result<Running> {
    let flags = match state {
        // A hook that never ends holds the rollback.
        "pending-rollback" => format!("--give-up-after 1s {}", tag("api", "broken")),
        _ => {
            shop.hold_pods();
            format!("--wait {}", tag("api", version))
        }
    };
    let mut deploy = shop.start_deploy(&format!("{flags} {SHORT_LEASE} --on-failure {}", on_failure(state)))?;
    deploy.until(state, |_| shop.latest_is(state))?;
    Ok(deploy)
}

fn on_failure(state: &str) -> &'static str {
    if state == "pending-rollback" { "rollback" } else { "keep" }
}

/// Interrupts an install, an upgrade and a rollback. After each, a deploy must succeed unaided.
fn interrupt_each_operation(helm: usize, interrupt: fn(&Shop<'_>, Running) -> Result<()>) {
    with_helms(&[helm], |shop| {
        let hook = "--set hook.events=pre-rollback,hook.image=example.com/migrate:endless";
        for (state, version) in [("pending-install", "v1"), ("pending-upgrade", "v2"), ("pending-rollback", "v3")] {
            interrupt(shop, start_until(shop, state, version)?).context(state)?;
            shop.cluster.wait("helm to be gone", || Ok(shop.live_helms()?.is_empty()))?;
            shop.let_pods_start();
            shop.deploy(&format!("{hook} {}", tag("api", version)))?.exits(0).context(state)?;
            assert_eq!(shop.serving("api")?, [version; 2]);
        }
        assert_eq!(
            shop.statuses()?.iter().filter(|status| *status == "deployed" || status.starts_with("pending")).count(),
            1
        );
        Ok(())
    });
}

fn ends_unlocked(shop: &Shop<'_>, deploy: Running) -> Result<()> {
    let ended = deploy.finish()?.exits(4)?;
    ensure!(!shop.is_locked()? && shop.live_helms()?.is_empty(), "something was left behind by {ended}");
    Ok(())
}

fn signal_helm(shop: &Shop<'_>, signal: Signal) -> Result<()> {
    let (helm, _) = shop.live_helms()?.into_iter().find(|(_, writes)| *writes).context("helm is not running")?;
    Ok(kill_process(Pid::from_raw(helm.try_into()?).context("no such process")?, signal)?)
}

fn kill_plimsoll(shop: &Shop<'_>, mut deploy: Running) -> Result<()> {
    deploy.signal(Signal::KILL)?;
    ensure!(deploy.finish()?.code.is_none() && shop.is_locked()?);
    Ok(())
}

fn cancel(shop: &Shop<'_>, mut deploy: Running) -> Result<()> {
    deploy.signal(if shop.latest_is("pending-upgrade")? { Signal::INT } else { Signal::TERM })?;
    ends_unlocked(shop, deploy)
}

fn kill_helm(shop: &Shop<'_>, deploy: Running) -> Result<()> {
    signal_helm(shop, Signal::KILL)?;
    ends_unlocked(shop, deploy)
}

fn terminate_helm(shop: &Shop<'_>, deploy: Running) -> Result<()> {
    signal_helm(shop, Signal::TERM)?;
    ends_unlocked(shop, deploy)
}

#[test]
fn killing_plimsoll_kills_its_helm_and_the_next_deploy_recovers() {
    interrupt_each_operation(4, kill_plimsoll);
}

#[test]
fn a_cancelled_job_leaves_no_lock() {
    interrupt_each_operation(3, cancel);
}

#[test]
fn a_helm_that_is_killed_leaves_no_lock() {
    interrupt_each_operation(3, kill_helm);
}

#[test]
fn a_helm_that_is_terminated_leaves_no_lock() {
    interrupt_each_operation(4, terminate_helm);
}

#[test]
#[ignore = "a soak"]
fn each_interruption_with_the_other_helm() {
    interrupt_each_operation(3, kill_plimsoll);
    interrupt_each_operation(4, cancel);
    interrupt_each_operation(4, kill_helm);
    interrupt_each_operation(3, terminate_helm);
}

/// Kills a plain helm while it waits, once it has applied everything.
fn strand(shop: &Shop<'_>, line: &str, state: &str, is_applied: impl Fn() -> Result<bool>) -> Result<()> {
    shop.hold_pods();
    let mut helm = shop.start_helm(&format!("{line} --wait"))?;
    helm.until(state, |_| Ok(shop.latest_is(state)? && is_applied()?))?;
    helm.signal(Signal::KILL)?;
    helm.finish()?;
    shop.let_pods_start();
    Ok(())
}

#[test]
fn recover_rolls_back_into_an_outage_only_if_that_is_allowed() {
    with_one_helm(|shop| {
        shop.install("--set workloads.api.dropped=true,workloads.old.image=example.com/api,workloads.old.tag=v1")?;
        let service =
            json!({"metadata": {"name": "api"}, "spec": {"selector": {"app": "api"}, "ports": [{"port": 80}]}});
        shop.cluster.create(&shop.path("api/v1", "services"), &service)?;
        strand(shop, "upgrade shop CHART --reset-values", "pending-upgrade", || Ok(shop.pods("api")?.len() == 2))?;
        shop.cluster.wait("the rollout", || Ok(shop.serving("api")? == ["v1"; 2]))?;

        let recover = "recover shop --stale-after 0s --strategy rollback";
        shop.run(recover)?.exits(4)?.says("pass --allow-outage Service/api")?;
        ensure!(shop.latest_is("failed")? && shop.serving("api")? == ["v1"; 2]);
        shop.run(&format!("{recover} --allow-outage svc/api"))?.exits(0)?.says("back on revision 1")?;
        ensure!(shop.latest_is("deployed")? && shop.serving("old")? == ["v1"]);
        Ok(())
    });
}

#[test]
fn recover_handles_each_pending_state() {
    with_each_helm(|shop| {
        let has_pod = |version: &str| Ok(json!(shop.pods("api")?).to_string().contains(&format!("api:{version}")));
        shop.run("recover shop")?.exits(2)?.says("there is no release")?;
        strand(shop, "install shop CHART", "pending-install", || has_pod("v1"))?;
        shop.run("recover shop --stale-after 0s --strategy rollback")?.exits(0)?.says("back on revision 1")?;
        shop.run("recover shop")?.exits(0)?.says("NOTHING TO DO")?;

        strand(
            shop,
            &format!("upgrade shop CHART --set configMaps.extra=true {}", tag("api", "v2")),
            "pending-upgrade",
            || has_pod("v2"),
        )?;
        shop.cluster.wait("the rollout", || Ok(shop.serving("api")? == ["v2"; 2]))?;
        let pods = shop.serving_pods()?;
        shop.run("recover shop --stale-after 0s --dry-run")?.exits(0)?.says("ConfigMap/extra")?;
        shop.run("recover shop --stale-after 0s --dry-run --strategy rollback")?
            .exits(0)?
            .says("back on revision 2")?;
        ensure!(shop.latest_is("pending-upgrade")? && shop.lease()?.is_none());
        let report = shop.run("recover shop --stale-after 0s -o json")?.exits(0)?.json()?;
        assert_eq!(
            (&report["recovery"]["proof"], &report["recovery"]["orphans"]),
            (&json!("age"), &json!(["ConfigMap/extra"]))
        );
        ensure!(shop.latest_is("failed")? && shop.serving_pods()? == pods);

        strand(shop, "rollback shop 2", "pending-rollback", || has_pod("v1"))?;
        // A revision whose pods are all unready is passed over.
        shop.cluster.wait("a pod of the rollback", || Ok(shop.serving("api")?.iter().any(|tag| tag == "v1")))?;
        shop.run("recover shop --stale-after 0s --strategy rollback")?.exits(0)?;
        ensure!(shop.latest_is("deployed")? && shop.serving("api")? == ["v1"; 2]);
        Ok(())
    });
}

#[test]
fn works_with_the_configmap_driver_and_names_any_other() {
    with_one_helm(|shop| {
        let start =
            |driver: &str, line: &str| Running::start(shop.plimsoll(line).env("HELM_DRIVER", driver), &shop.folder);
        let records = |status: &str| {
            Ok::<_, anyhow::Error>(shop.list("api/v1", &format!("configmaps?labelSelector=status%3D{status}"))?.len())
        };
        start("sql", "recover shop")?.finish()?.exits(2)?.says("\"sql\"")?;
        shop.hold_pods();
        let mut deploy = start("configmap", &format!("deploy shop CHART --wait {SHORT_LEASE}"))?;
        deploy.until("its record", |_| Ok(records("pending-install")? == 1))?;
        deploy.signal(Signal::KILL)?;
        shop.let_pods_start();
        start("configmap", "recover shop")?.finish()?.exits(0)?.says("has lost its lock")?;
        start("configmap", "deploy shop CHART")?.finish()?.exits(0)?;
        assert_eq!((records("deployed")?, shop.statuses()?.len()), (1, 0));
        Ok(())
    });
}
