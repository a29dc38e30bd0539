//! From a failed release to a deployed one, with no serving pod replaced.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::shop::Shop;

use crate::{tag, with_each_helm, with_one_helm};

/// Leaves the worker on v2 and the api on v1, which no revision has together.
fn fail_half_way(shop: &Shop<'_>) -> Result<()> {
    shop.install("--set password=first-secret")?;
    let flags = format!("--set password=second-secret {} {}", tag("api", "broken"), tag("worker", "v2"));
    shop.deploy(&format!("{flags} --give-up-after 1s --on-failure keep"))?.exits(4)?;
    shop.cluster.wait("the worker", || Ok(shop.serving("worker")? == ["v2"]))
}

#[test]
fn finds_the_values_of_what_is_serving() {
    with_each_helm(|shop| {
        fail_half_way(shop)?;
        let pods = shop.serving_pods()?;
        shop.run("reconcile shop CHART --dry-run")?.exits(0)?.says("workloads.api.tag unset, as in revision 1")?;
        ensure!(shop.latest_is("failed")?);
        let report = shop.run("reconcile shop CHART -o json")?.exits(0)?.never_says("-secret")?.json()?;
        assert_eq!(
            report["values"],
            json!([{"path": "workloads.api.tag", "value": null, "unset": true, "revision": 1}])
        );
        ensure!(shop.latest_is("deployed")? && shop.serving_pods()? == pods);
        shop.start_helm("get values shop")?.finish()?.says("second-secret")?.never_says("broken")?;
        shop.run("reconcile shop CHART")?.exits(0)?.says("NOTHING TO DO")?;
        Ok(())
    });
}

#[test]
fn names_the_difference_that_no_revision_explains_and_takes_it_from_set() {
    with_one_helm(|shop| {
        fail_half_way(shop)?;
        let by_hand = ["set", "image", "-n", &shop.namespace, "deployment/worker", "main=example.com/worker:hand"];
        shop.cluster.kubectl(&by_hand)?;
        shop.cluster.wait("the hand edit", || Ok(shop.serving("worker")? == ["hand"]))?;
        let pods = shop.serving_pods()?;
        shop.run("reconcile shop CHART")?.exits(1)?.says("no values tried give what Deployment/worker serves")?;
        shop.run("reconcile shop CHART --force-conflicts")?
            .exits(1)?
            .says("Deployment/worker would lose serving pods")?
            .says("worker:hand")?;
        shop.run(&format!("reconcile shop CHART {}", tag("worker", "hand")))?.exits(0)?;
        ensure!(shop.latest_is("deployed")? && shop.serving_pods()? == pods);
        Ok(())
    });
}
