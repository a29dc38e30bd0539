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
    a_foreseen_stall_happens(&cluster, &desk)?;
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

fn a_foreseen_stall_happens(cluster: &Cluster, desk: &Desk) -> Result<()> {
    let apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
                 [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}\n      containers:";
    let manifest = WEB.replace("containers:", apart).replace("web", "lone");
    let audit = |rest: &str| desk.run(&format!("audit -n shop --rule next-rollout-stalls {rest}"));
    desk.write("lone.yaml", &manifest);
    audit("-f lone.yaml").exits(1).says("its next rollout will stall").says("lone.yaml:15:");
    cluster.apply("shop", &manifest)?;
    cluster.kubectl(&["rollout", "status", "-n", "shop", "deployment/lone", "--timeout=120s"])?;

    // The budget restarts nothing, so it is added; the preStop hook would stall, so it is not.
    desk.run("audit -n shop -f lone.yaml --fix").exits(1).says("its plan does not land (stalls)");
    assert!(desk.read("lone.yaml").contains("PodDisruptionBudget") && !desk.read("lone.yaml").contains("preStop"));

    let foreseen = audit("-o json").exits(1).json()["findings"][0]["message"].to_string();
    cluster.kubectl(&["rollout", "restart", "-n", "shop", "deployment/lone"])?;
    cluster.wait("the scheduler to refuse the surge pod in the same words", || {
        let pending = cluster.list("/api/v1/namespaces/shop/pods?fieldSelector=status.phase%3DPending")?;
        let mut said =
            pending.iter().filter_map(|pod| pod["status"]["conditions"][0]["message"].as_str()?.split(". ").next());
        Ok(said.any(|said| foreseen.contains(said)))
    })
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
