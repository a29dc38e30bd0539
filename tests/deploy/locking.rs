//! One helm at a time, and none that outlives its lock.

use anyhow::{Result, ensure};
use rustix::process::Signal;
use testbed::shop::Running;

use crate::{SHORT_LEASE, tag, with_each_helm, with_one_helm};

#[test]
fn of_five_deploys_started_together_one_runs_helm_at_a_time() {
    with_each_helm(|shop| {
        shop.hold_pods();
        let start = |number| {
            let mut deploy =
                shop.plimsoll(&format!("deploy shop CHART --wait=legacy {}", tag("api", &format!("v{number}"))));
            Running::start(deploy.env("PLIMSOLL_HOLDER", format!("job {number}")), &shop.folder)
        };
        let deploys = (1..=5).map(start).collect::<Result<Vec<_>>>()?;
        let is_waiting = |deploy: &&Running| deploy.stderr().contains("Waiting for the lock, held by job ");
        shop.cluster.wait("four to wait", || Ok(deploys.iter().filter(is_waiting).count() == 4))?;
        shop.run("status shop")?.exits(1)?.says("held by job ")?;
        shop.run("recover shop --stale-after 0s --deadline 8s")?.exits(1)?.says("still locked by job ")?;
        shop.let_pods_start();
        deploys.into_iter().try_for_each(|deploy| deploy.finish()?.exits(0).map(drop))?;
        assert_eq!(shop.helm_writes()?, 5);
        assert_eq!(shop.statuses()?, ["superseded", "superseded", "superseded", "superseded", "deployed"]);
        Ok(())
    });
}

#[test]
fn a_plain_helm_that_inherits_our_label_is_left_alone() {
    with_each_helm(|shop| {
        // Our run dies with its revision written, so its Lease stays behind and still names it.
        shop.hold_pods();
        let mut ours = shop.start_deploy(SHORT_LEASE)?;
        ours.until("helm to finish", |_| shop.latest_is("deployed"))?;
        ours.signal(Signal::KILL)?;

        let mut plain = shop.start_helm(&format!("upgrade shop CHART --wait --timeout 10m {}", tag("api", "v2")))?;
        plain.until("its record", |_| shop.latest_is("pending-upgrade"))?;
        assert_eq!(shop.list("api/v1", "secrets?labelSelector=plimsoll.dev/run,version%3D2")?.len(), 1);
        shop.deploy(&tag("api", "v3"))?.exits(1)?.says("may still be running")?;
        shop.run("recover shop")?.exits(1)?;
        shop.run("status shop")?.exits(1)?.says("--stale-after 0s")?;
        ensure!(plain.is_running() && shop.latest_is("pending-upgrade")?);
        shop.let_pods_start();
        plain.finish()?.exits(0)?;
        assert_eq!(shop.statuses()?, ["superseded", "deployed"]);
        Ok(())
    });
}

#[test]
fn helm_dies_before_the_lock_lapses_even_if_plimsoll_is_frozen() {
    with_one_helm(|shop| {
        shop.install("")?;
        shop.hold_pods();
        let mut frozen = shop.start_deploy(&format!("--wait {SHORT_LEASE} {}", tag("api", "v2")))?;
        frozen.until("helm to begin", |_| shop.latest_is("pending-upgrade"))?;
        frozen.signal(Signal::STOP)?;
        let mut next = shop.start_deploy(&tag("api", "v3"))?;
        next.until_it_says("Deploying revision 3")?;
        shop.let_pods_start();
        next.finish()?.exits(0)?;
        assert_eq!(shop.helm_writes()?, 2);

        frozen.signal(Signal::CONT)?;
        frozen.finish()?.exits(4)?.says("taken over")?;
        assert_eq!((shop.serving("api")?, shop.statuses()?.len()), (vec!["v3".to_owned(); 2], 3));
        Ok(())
    });
}

#[test]
fn a_revision_that_another_helm_has_overtaken_is_not_rolled_back() {
    with_one_helm(|shop| {
        shop.install("")?;
        shop.hold_pods();
        let mut ours = shop.start_deploy(&tag("api", "v2"))?;
        ours.until("helm to finish", |_| Ok(shop.statuses()? == ["superseded", "deployed"]))?;
        shop.start_helm(&format!("upgrade shop CHART {}", tag("api", "v3")))?.finish()?.exits(0)?;
        shop.let_pods_start();
        ours.finish()?.exits(4)?.says("another helm has written revision 3")?;
        assert_eq!(shop.statuses()?, ["superseded", "superseded", "deployed"]);
        Ok(())
    });
}
