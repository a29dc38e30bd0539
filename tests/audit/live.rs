//! `audit` on a real control plane.

use anyhow::Result;
use testbed::tools::{self, Tool};
use testbed::{Cluster, Node};

use crate::{Desk, Ran, WEB};

#[test]
fn a_cluster_from_new_to_troubled() -> Result<()> {
    let _turn = crate::turn();
    let Some((helm, cluster)) = Tool::Helm4.or_skip().zip(Cluster::builder().start_or_skip()) else { return Ok(()) };
    let desk = Desk::at(&cluster);
    cluster.add_node(Node::new("a-0").zone("zone-a"))?;
    cluster.wait("aggregated roles", || {
        Ok(cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin")?["rules"].is_array())
    })?;
    desk.run("audit --fail-on advice --include-managed").exits(0).says("No findings.");

    cluster.create_namespace("shop")?;
    printed_patches_clear_their_findings(&cluster, &desk)?;
    failed_releases_are_explained(&desk, &helm);
    crate::chart::its_job_audits_with_its_own_rights(&cluster, &helm)
}

fn printed_patches_clear_their_findings(cluster: &Cluster, desk: &Desk) -> Result<()> {
    let settle = || cluster.kubectl(&["rollout", "status", "-n", "shop", "deployment/web", "--timeout=120s"]);
    cluster.apply("shop", WEB)?;
    settle()?;
    for (name, zone) in [("b-0", "zone-b"), ("c-0", "zone-c")] {
        cluster.add_node(Node::new(name).zone(zone))?;
    }
    let expected = ["no-pdb", "no-prestop", "no-spread", "replicas-share-node", "replicas-share-zone"];
    assert_eq!(desk.run("audit -o json").exits(1).rules(), expected);
    desk.run("snapshot saved.json").exits(0);
    assert_eq!(desk.run("audit --snapshot saved.json -o json").rules(), expected);
    desk.run("audit -n default").exits(0);

    let script = desk.run("audit --diff").exits(1).out;
    let mut shell = desk.write("fix.sh", script).command("sh");
    Ran::of(shell.args(["-e", "fix.sh"]).env("PATH", tools::path_with(&[&cluster.kubectl_path()]))).exits(0);
    settle()?;
    desk.run("audit --fail-on advice").exits(0);
    Ok(())
}

fn failed_releases_are_explained(desk: &Desk, helm: &std::path::Path) {
    desk.write("api/Chart.yaml", "{apiVersion: v2, name: api, version: 1.0.0}");
    desk.write("api/templates/api.yaml", WEB.replace("web:1", "{{ .Values.image }}").replace("web", "api"));
    let upgrade = |image: &str, timeout: &str| {
        let words =
            format!("upgrade --install api ./api -n shop --wait=legacy --timeout={timeout} --set image={image}");
        Ran::of(desk.command(helm).args(words.split(' ')))
    };
    upgrade("api:1", "120s").exits(0);
    upgrade("broken:2", "3s").exits(1);
    let rules = "--rule release-failed,image-not-running";
    testbed::wait("the new pod to fail", || Ok(desk.run(&format!("audit {rules} -o json")).rules().len() == 2))
        .unwrap();
    let ran = desk
        .run(&format!("audit {rules}"))
        .exits(1)
        .says("Release shop/api")
        .says("revision 1 was the last to succeed");
    ran.says("ImagePullBackOff").says("serving pods run api:1");
    desk.run("snapshot --releases saved.json").exits(0);
    assert_eq!(desk.run(&format!("audit {rules} --snapshot saved.json -o json")).rules().len(), 2);
    let mut of_chart = desk.plimsoll(&format!("audit {rules} api ./api -n shop --set image=api:3 -o json"));
    assert_eq!(Ran::of(of_chart.env("HELM_BIN", helm)).rules().len(), 2);
    desk.run("audit --rule release-failed --skip-secrets").exits(0).says("release records were not read");
}
