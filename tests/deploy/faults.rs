//! Every way in which helm is known to hang. plimsoll must end on time with its documented code and no helm left, and
//! once the API server is back the next deploy must succeed unaided.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::process::Signal;
use testbed::proxy::{Fault, Request};
use testbed::shop::{Finished, Running, Shop};
use testbed::{Cluster, Component};

use crate::{SHARING, SHORT_LEASE, helms, proxied, shop, tag, together, with_one_helm};

/// Seconds. The later ones are for a machine so busy that a deploy runs out of time before it meets its fault.
const DEADLINES: [u64; 3] = [25, 75, 240];
/// For the process to start and to be seen to end.
const SLACK: Duration = Duration::from_secs(5);

struct Case {
    name: &'static str,
    /// The fault begins with the first request for which this holds.
    begins: fn(&Request) -> bool,
    hits: fn(&Request) -> bool,
    fault: fn() -> Fault,
    /// A rollback may or may not get past the fault in time.
    codes: &'static [i32],
}

fn by_helm(request: &Request) -> bool {
    request.agent.starts_with("Helm")
}

fn is(request: &Request, method: &str, part: &str) -> bool {
    request.method == method && request.path.contains(part) && !request.path.contains("dryRun")
}

fn applies(request: &Request) -> bool {
    is(request, "PATCH", "/deployments/api")
}

const fn stall(
    name: &'static str,
    begins: fn(&Request) -> bool,
    hits: fn(&Request) -> bool,
    codes: &'static [i32],
) -> Case {
    Case { name, begins, hits, fault: || Fault::Stall, codes }
}

const BEFORE_ANY_CHANGE: [Case; 4] = [
    stall("everything stalls", |_| true, |_| true, &[2]),
    stall("the Secret list stalls", |_| true, |request| is(request, "GET", "/secrets?"), &[2]),
    stall("helm's Secret list stalls", |_| true, |request| by_helm(request) && is(request, "GET", "/secrets?"), &[2]),
    stall("the new record lands after helm's death", |_| true, |request| is(request, "POST", "/secrets"), &[2]),
];
const WHILE_WRITING: [Case; 4] = [
    stall("the workload's PATCH stalls", |_| true, applies, &[3, 4]),
    stall("the record's PUT stalls", |_| true, |request| is(request, "PUT", "/secrets/"), &[4]),
    Case {
        fault: || Fault::status(503, "etcd is away"),
        ..stall("the record's PUT is answered 503", |_| true, |request| is(request, "PUT", "/secrets/"), &[4])
    },
    Case { fault: || Fault::LoseAnswer, ..stall("the PATCH lands and its answer is lost", |_| true, applies, &[4]) },
];
const WHILE_WAITING: [Case; 4] = [
    stall(
        "helm's reads stall",
        applies,
        |request| by_helm(request) && is(request, "GET", "/apis/apps/v1/namespaces"),
        &[3, 4],
    ),
    stall("all reads of workloads stall", applies, |request| is(request, "GET", "/apis/apps/v1/"), &[4]),
    stall("everything stalls", applies, |_| true, &[4]),
    stall("the lock cannot be renewed", applies, |request| !by_helm(request) || request.method == "GET", &[4]),
];

fn start(shop: &Shop<'_>, seconds: u64) -> Result<Running> {
    shop.start_deploy(&format!("--wait --deadline {seconds}s {SHORT_LEASE} {}", tag("api", "v2")))
}

fn ends_well(shop: &Shop<'_>, ended: Finished, seconds: u64, codes: &[i32]) -> Result<Finished> {
    ensure!(ended.code.is_some_and(|code| codes.contains(&code)), "expected one of {codes:?}, got {ended}");
    ensure!(ended.took < Duration::from_secs(seconds) + SLACK, "it overran its deadline: {ended}");
    ensure!(shop.live_helms()?.is_empty(), "helm outlived {ended}");
    Ok(ended)
}

fn deploys_unaided(shop: &Shop<'_>) -> Result<()> {
    shop.let_pods_start();
    shop.deploy(&tag("api", "v3"))?.exits(0)?;
    ensure!(shop.serving("api")? == ["v3"; 2] && shop.latest_is("deployed")? && !shop.is_locked()?);
    shop.helm_writes().map(drop)
}

fn inject(cluster: &'static Cluster, helm: &Path, case: &'static Case) -> Result<()> {
    for seconds in DEADLINES {
        let mut shop = shop(cluster, helm)?;
        shop.install("")?;
        let (proxy, mut has_begun) = (proxied(&mut shop)?, false);
        proxy.set(move |request| {
            has_begun |= (case.begins)(request);
            (case.fault)().when(has_begun && (case.hits)(request))
        });
        let ended = start(&shop, seconds)?.finish()?;
        if proxy.faults() > 0 {
            ends_well(&shop, ended, seconds, case.codes)?;
            proxy.heal()?;
            return deploys_unaided(&shop);
        }
    }
    bail!("no deploy got as far as the fault")
}

fn inject_each(cases: &'static [Case]) {
    let Some((cluster, helms)) = helms() else { return };
    let _shared = SHARING.read().unwrap_or_else(PoisonError::into_inner);
    let with = |(helm, version)| cases.iter().map(move |case| (format!("Helm {version}, {}", case.name), (helm, case)));
    let cases: Vec<(String, (&std::path::PathBuf, _))> = helms.iter().zip(3..).flat_map(with).collect();
    together(&cases, |(helm, case)| inject(cluster, helm, case));
}

#[test]
fn faults_before_any_change() {
    inject_each(&BEFORE_ANY_CHANGE);
}

#[test]
fn faults_while_helm_writes() {
    inject_each(&WHILE_WRITING);
}

#[test]
fn faults_while_helm_waits() {
    inject_each(&WHILE_WAITING);
}

#[derive(Clone, Copy, PartialEq)]
enum Frozen {
    BeforeTheStart,
    DuringTheWait,
    AndCancelled,
}

/// Freezes a component under six deploys. `None` when they ran out of time before that.
fn freeze(
    cluster: &'static Cluster,
    shops: &[(Shop<'_>, Frozen)],
    component: Component,
    seconds: u64,
) -> Result<Option<Vec<Finished>>> {
    let mut runs = Vec::new();
    for (shop, when) in shops {
        shop.hold_pods();
        runs.push((*when != Frozen::BeforeTheStart).then(|| start(shop, seconds)).transpose()?);
    }
    for ((shop, _), run) in shops.iter().zip(&mut runs) {
        if run.as_mut().is_some_and(|run| run.until("helm's wait", |_| Ok(shop.pods("api")?.len() > 2)).is_err()) {
            return Ok(None);
        }
    }
    if !shops
        .iter()
        .all(|(shop, when)| *when == Frozen::BeforeTheStart || shop.latest_is("pending-upgrade").unwrap_or(false))
    {
        return Ok(None);
    }
    cluster.pause(component)?;
    let go_on = |((shop, when), run): (&(Shop<'_>, Frozen), Option<Running>)| {
        let mut run = run.map_or_else(|| start(shop, seconds), Ok)?;
        if *when == Frozen::AndCancelled {
            run.signal(Signal::TERM)?;
        }
        run.finish()
    };
    let ended = std::thread::scope(|scope| {
        let threads: Vec<_> = shops.iter().zip(runs).map(|pair| scope.spawn(|| go_on(pair))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).collect::<Result<_>>()
    });
    cluster.resume(component)?;
    ended.map(Some)
}

#[test]
fn a_frozen_api_server_or_etcd() -> Result<()> {
    let Some((cluster, helms)) = helms() else { return Ok(()) };
    let _alone = SHARING.write().unwrap_or_else(PoisonError::into_inner);
    for component in [Component::ApiServer, Component::Etcd] {
        let mut deadlines = DEADLINES.into_iter();
        let (shops, ended, seconds) = loop {
            let Some(seconds) = deadlines.next() else { bail!("no deploy got as far as its wait") };
            let mut shops = Vec::new();
            for when in [Frozen::BeforeTheStart, Frozen::DuringTheWait, Frozen::AndCancelled] {
                for helm in &helms {
                    let shop = shop(cluster, helm)?;
                    shop.install("")?;
                    shops.push((shop, when));
                }
            }
            if let Some(ended) = freeze(cluster, &shops, component, seconds)? {
                break (shops, ended, seconds);
            }
        };
        for ((shop, when), ended) in shops.iter().zip(ended) {
            match when {
                Frozen::BeforeTheStart => ends_well(shop, ended, seconds, &[2])?,
                _ => ends_well(shop, ended, seconds, &[4])?.says("the next deploy takes the lock over")?,
            };
        }
        cluster.wait("the control plane", || Ok(cluster.get("/readyz").is_ok()))?;
        let cases: Vec<_> =
            shops.iter().map(|(shop, _)| (format!("{component:?}, {}", shop.namespace), shop)).collect();
        together(&cases, |shop| deploys_unaided(shop));
    }
    Ok(())
}

#[test]
fn an_outage_that_passes_does_not_fail_a_deploy() {
    with_one_helm(|shop| {
        shop.install("")?;
        let (proxy, is_down) = (proxied(shop)?, Arc::new(AtomicBool::new(false)));
        let down = Arc::clone(&is_down);
        proxy.set(move |_| Fault::status(503, "away").when(down.load(Ordering::SeqCst)));
        shop.hold_pods();
        let mut deploy = shop.start_deploy(&tag("api", "v2"))?;
        deploy.until("helm to finish", |_| {
            Ok(shop.statuses()? == ["superseded", "deployed"] && shop.live_helms()?.is_empty())
        })?;
        is_down.store(true, Ordering::SeqCst);
        deploy.until_it_says("still trying")?;
        is_down.store(false, Ordering::SeqCst);
        shop.let_pods_start();
        deploy.finish()?.exits(0).map(drop)
    });
}

#[test]
fn a_credential_plugin_that_hangs_is_under_the_deadline_too() {
    with_one_helm(|shop| {
        let mut config: serde_json::Value = serde_json::from_slice(&std::fs::read(&shop.kubeconfig)?)?;
        let plugin =
            serde_json::json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sleep", "args": ["600"]});
        config["users"][0]["user"] = serde_json::json!({"exec": plugin});
        shop.kubeconfig = shop.folder.join("kubeconfig");
        std::fs::write(&shop.kubeconfig, config.to_string())?;
        ends_well(shop, start(shop, 10)?.finish()?, 10, &[2])?.says("credential plugin").map(drop)
    });
}
