//! Each command, with exactly the role that is published for it.

use std::fs;

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::json;
use testbed::shop::Shop;
use testbed::tools::workspace;

use crate::{DEPLOYER, PLANNER, SHORT_LEASE, tag, with_each_helm, with_one_helm};

fn create_role(shop: &Shop<'_>, role: &str) -> Result<()> {
    shop.cluster.apply(&shop.namespace, &fs::read_to_string(workspace().join(format!("rbac/{role}.yaml")))?).map(drop)
}

/// Gives the deployer this Role in the shop's namespace, in place of any other.
fn grant(shop: &mut Shop<'_>, role: &str) -> Result<()> {
    create_role(shop, role)?;
    let kubectl =
        |line: &str| shop.cluster.kubectl(&format!("{line} -n {}", shop.namespace).split(' ').collect::<Vec<_>>());
    kubectl("delete rolebinding deployer --ignore-not-found")?;
    kubectl(&format!("create rolebinding deployer --role=plimsoll-{role} --user={DEPLOYER}"))?;
    let can = |what: &str| kubectl(&format!("auth can-i {what} --as={DEPLOYER}")).is_ok();
    let expected = [role != "recover", role != "status"];
    shop.cluster.wait("the binding", || Ok([can("list pods"), can("create leases")] == expected))?;
    shop.kubeconfig = shop.cluster.kubeconfig_for(DEPLOYER, shop.cluster.port())?;
    Ok(())
}

#[test]
fn a_role_in_one_namespace_is_enough() {
    with_each_helm(|shop| {
        shop.kubeconfig = shop.cluster.kubeconfig_for(DEPLOYER, shop.cluster.port())?;
        shop.deploy("")?.exits(2)?.says("leases")?;

        grant(shop, "deploy")?;
        let more = "--set workloads.db.kind=StatefulSet,workloads.db.tag=v1,hook.events=pre-install,hook.image=migrate";
        let report = shop.deploy(&format!("{more} --atomic -o json"))?.exits(0)?.json()?;
        assert_eq!(report["plan"]["verdict"], "unknown");
        let broken = format!("--reuse-values --give-up-after 1s {}", tag("api", "broken"));
        shop.deploy(&broken)?.exits(3)?;
        shop.deploy(&format!("{broken} --on-failure keep"))?.exits(4)?;
        shop.run("reconcile shop CHART")?.exits(0)?;

        shop.hold_pods();
        let mut killed = shop.start_deploy(&format!("--wait --reuse-values {SHORT_LEASE} {}", tag("api", "v2")))?;
        killed.until("helm to begin", |_| shop.latest_is("pending-upgrade"))?;
        killed.signal(Signal::KILL)?;
        grant(shop, "recover")?;
        shop.run("recover shop")?.exits(0)?.says("RECOVERED")?;
        grant(shop, "status")?;
        shop.run("status shop")?.exits(1)?.says("FAILED")?.says("Lock: free")?.says("StatefulSet/db")?;
        Ok(())
    });
}

#[test]
fn the_cluster_roles_leave_nothing_unread() {
    with_one_helm(|shop| {
        shop.install("")?;
        shop.kubeconfig = shop.cluster.kubeconfig_for(PLANNER, shop.cluster.port())?;
        let bind = |role: &str, proof: &str| {
            create_role(shop, role)?;
            let (role, user) = (format!("plimsoll-{role}"), format!("--user={PLANNER}"));
            shop.cluster.kubectl(&["create", "clusterrolebinding", &role, "--clusterrole", &role, &user])?;
            shop.cluster.wait("the binding", || Ok(shop.cluster.api_as(PLANNER)?.get(proof).is_ok()))
        };
        bind("plan", "/api/v1/nodes")?;
        let mut api = shop.cluster.get(&shop.path("apis/apps/v1", "deployments/api"))?;
        (api["metadata"], api["status"]) = (json!({"name": "api"}), json!({}));
        api["spec"]["template"]["spec"]["containers"][0]["image"] = "example.com/api:v2".into();
        fs::write(shop.folder.join("api.json"), api.to_string())?;
        let plan = shop.run("plan -f api.json -o json")?.exits(0)?.never_says("forbidden")?.json()?;
        assert_eq!(plan["verdict"], "lands");
        for line in ["fit -f api.json", "drill", "spread"] {
            ensure!(shop.run(&format!("{line} -o json"))?.never_says("forbidden")?.json()?["schema"] == 1);
        }

        bind("snapshot", "/api/v1/configmaps")?;
        ensure!(shop.run("snapshot all.json -o json")?.exits(0)?.json()?["forbidden"] == json!([]));
        Ok(())
    });
}
