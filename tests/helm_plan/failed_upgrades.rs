//! An upgrade that stalls, and what it leaves for the next one.

use serde_json::json;
use testbed::json::text;
use testbed::tools::Tool;

use crate::release::{Release, config_map, deployment, on, on_both};

const ON_DATA: &str = "nodeSelector: {pool: data}";
const AWAY_FROM_SEARCH: &str = "nodeSelector: {pool: data}, affinity: {podAntiAffinity: \
    {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, \
    labelSelector: {matchLabels: {app: search}}}]}}";

fn shop(release: &Release, api_image: &str, graph_pod: &str, more: &str) {
    let api = deployment("api", api_image, "replicas: 2", "");
    release.chart(&[
        &api,
        &deployment("graph", "graph:1", "", graph_pod),
        &deployment("search", "search:1", "", ON_DATA),
        more,
    ]);
}

/// Revision 2 rolls `api`, adds a ConfigMap, and stalls on `graph`.
fn fail_half_way(release: &Release, flags: &[&str]) {
    shop(release, "api:1", ON_DATA, "");
    release.deploy(flags);
    shop(release, "api:2", AWAY_FROM_SEARCH, &config_map("extra", "a"));
    release.fail();
    release.await_rollout("api");
    release.await_unschedulable("graph");
}

#[test]
fn a_tag_bump_that_carries_another_teams_anti_affinity_stalls() {
    on_both(|release| {
        shop(&release, "api:1", ON_DATA, "");
        release.deploy(&[]);
        shop(&release, "api:2", AWAY_FROM_SEARCH, "");
        let plan = release.plan_both_ways(&["--only", "images"]).expect("stalls");
        assert_eq!(plan.workload("api")["verdict"], "lands");
        assert_eq!(plan.workload("search")["edit"], "unchanged");
        assert_eq!(plan.workload("graph")["causes"], json!(["unschedulable"]));
        assert_eq!(crate::release::changes(&plan.json["out_of_scope"]), ["graph spec.template.spec.affinity"]);

        release.fail();
        release.await_rollout("api");
        let real = release.await_unschedulable("graph");
        let said = text(&plan.workload("graph")["problems"][0]["message"]);
        assert!(!said.is_empty() && real.starts_with(said), "said {said:?}, real {real:?}");
    });
}

#[test]
fn retrying_a_partly_applied_upgrade_restarts_nothing() {
    on_both(|release| {
        fail_half_way(&release, &[]);
        let pods = ["api", "graph"].map(|app| release.pod_names(app));
        let plan = release.plan_both_ways(&[]).expect("stalls");
        assert_eq!(plan.changed(), [""; 0]);
        assert_eq!(plan.workload("api")["pods_removed"]["max"], 0);
        assert!(plan.warning("already-applied", "api").contains("containers[name=app].image"));
        assert!(plan.warning("already-applied", "extra").contains("created it"));
        let problem = &plan.workload("graph")["problems"][0];
        assert_eq!((&problem["introduced"], &problem["since_revision"]), (&json!(false), &json!(2)), "{problem}");

        release.fail();
        assert_eq!(["api", "graph"].map(|app| release.pod_names(app)), pods);
    });
}

fn go_back_by_upgrading(release: &Release, is_server_side: bool) {
    shop(release, "api:2", ON_DATA, "");
    let plan = release.plan_both_ways(&[]).expect(if is_server_side { "lands" } else { "stalls" });
    assert!(plan.warning("leftover-object", "extra").contains("revision 2"));
    assert_eq!(plan.warning_ids().contains("leftover-field"), !is_server_side);

    release.upgrade(&[]).unwrap();
    let affinity = || release.live("Deployment", "graph")["spec"]["template"]["spec"]["affinity"].clone();
    assert_eq!(affinity().is_null(), is_server_side);
    assert!(!release.live("ConfigMap", "extra").is_null());
    if !is_server_side {
        assert!(plan.warning("leftover-field", "graph").contains("left spec.template.spec.affinity behind"));
        release.await_unschedulable("graph");
        // It is still found once a later revision is the deployed one, and the way out that it names works.
        release.plan(&[]).expect("stalls").warning("leftover-field", "graph");
        let force = if release.is_v4 { &["--force-replace", "--server-side=false"][..] } else { &["--force"] };
        release.plan(force).expect("lands");
        release.upgrade(force).unwrap();
        assert!(affinity().is_null());
    }
    release.settle();
}

#[test]
fn a_field_that_only_a_failed_upgrade_had_stays_unless_applied_server_side() {
    on_both(|release| {
        fail_half_way(&release, &[]);
        go_back_by_upgrading(&release, release.is_v4);
    });
}

#[test]
fn the_releases_apply_method_decides_and_not_the_helm_version() {
    on(Tool::Helm4, |release| {
        fail_half_way(&release, &["--server-side=false"]);
        go_back_by_upgrading(&release, false);
    });
}
