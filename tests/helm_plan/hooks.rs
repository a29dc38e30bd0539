//! Hooks run before or after the release's objects, on the state that there is then.

use serde_json::json;
use testbed::tools::Tool;

use crate::release::{Release, config_map, deployment, on, on_both};

fn migration(annotations: &str, image: &str, account: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: migrate, annotations: {{{annotations}}}}}\nspec: {{template: \
         {{spec: {{restartPolicy: Never, serviceAccountName: {account}, containers: [{{name: m, image: '{image}'}}]}}}}}}\n"
    )
}

fn account(annotations: &str) -> String {
    format!("apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: migrator, annotations: {{{annotations}}}}}\n")
}

/// Returns once the quota has counted `used`.
fn add_quota(release: &Release, resource: &str, hard: u32, used: u32) {
    release.kubectl(&["create", "quota", "most", &format!("--hard={resource}={hard}")]);
    let used = used.to_string();
    let is_counted = || Ok(release.live("ResourceQuota", "most")["status"]["used"][resource] == used);
    release.cluster.wait("the quota's count", is_counted).unwrap();
}

#[test]
fn a_hook_stalls_on_a_service_account_that_is_created_after_it() {
    on_both(|release| {
        let (own, job) = (config_map("own", "a"), migration("helm.sh/hook: pre-upgrade", "m:1", "migrator"));
        release.chart(&[&own]).deploy(&[]);
        let plan = release
            .chart(&[&own, &job, &account(""), &deployment("api", "api:1", "", "")])
            .plan_both_ways(&[])
            .expect("stalls");
        assert_eq!(plan.workload("migrate")["hook"], "pre-upgrade");
        assert_eq!(plan.workload("migrate")["causes"], json!(["pod-refused"]));
        assert_eq!(plan.workload("api")["causes"], json!(["not-applied"]));
        release.fail();
        let is_refused = || Ok(json!(release.list("/api/v1", "events")).to_string().contains("migrator\\\" not found"));
        release.cluster.wait("the pod to be refused", is_refused).unwrap();

        let with_weight = |weight| account(&format!("helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '{weight}'"));
        release.chart(&[&own, &job, &with_weight(1)]).plan(&[]).expect("stalls");
        release.plan(&["--no-hooks"]).expect("lands");
        release.chart(&[&own, &job, &with_weight(-1)]).plan(&[]).expect("lands");
        release.upgrade(&[]).unwrap();
    });
}

#[test]
fn a_hook_job_is_replaced_and_its_tag_is_in_the_scope_of_a_tag_bump() {
    on_both(|release| {
        let chart = |tag: &str, policy: &str| {
            let job = migration(&format!("helm.sh/hook: 'post-install,pre-upgrade'{policy}"), tag, "default");
            release.chart(&[&deployment("api", tag, "", ""), &job])
        };
        chart("api:1", "").deploy(&[]);
        let plan = chart("api:2", "").plan_both_ways(&["--only", "images=api"]).expect("lands");
        assert_eq!((plan.code, plan.changed().len()), (0, 2), "{}", plan.json);
        release.deploy(&[]);

        // Without before-hook-creation, the last run's Job is in the way.
        let plan = chart("api:3", ", helm.sh/hook-delete-policy: hook-failed").plan_both_ways(&[]);
        let words = if release.is_v4 { "immutable" } else { "already exists" };
        assert!(plan.rejection().contains(words), "{}", plan.json);
        assert!(release.upgrade(&[]).unwrap_err().contains(words));
    });
}

#[test]
fn a_hook_pod_meets_its_quota_as_the_rollout_has_it_then() {
    on(Tool::Helm4, |release| {
        let api = |image, replicas: u32| deployment("api", image, &format!("replicas: {replicas}"), "");
        let hook = "apiVersion: v1\nkind: Pod\nmetadata: {name: check, annotations: {helm.sh/hook: post-upgrade}}\n\
                    spec: {restartPolicy: Never, containers: [{name: c, image: 'c:1'}]}\n";
        release.chart(&[&api("api:1", 2)]).deploy(&[]);
        add_quota(&release, "pods", 3, 2);

        // The surge pod may have the last share when the hook is sent.
        let plan = release.chart(&[&api("api:2", 2), hook]).plan_both_ways(&[]).expect("may-stall");
        assert_eq!(plan.workload("check")["causes"], json!(["pod-refused"]));
        assert!(plan.workload("check").to_string().contains("nothing retries a bare pod"), "{}", plan.json);

        release.chart(&[&api("api:1", 3), hook]).plan_both_ways(&["--wait"]).expect("stalls");
        assert!(release.upgrade(&["--wait"]).unwrap_err().contains("exceeded quota: most"));
    });
}

#[test]
fn a_quota_counts_the_objects_that_earlier_hooks_leave() {
    on(Tool::Helm4, |release| {
        let hook = |policy: &str| {
            let annotations = format!("helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: {policy}");
            format!(
                "apiVersion: v1\nkind: PodTemplate\nmetadata: {{name: early, annotations: {{{annotations}}}}}\n{POD}"
            )
        };
        const POD: &str = "template: {spec: {containers: [{name: c, image: 'c:1'}]}}\n";
        let own = format!("apiVersion: v1\nkind: PodTemplate\nmetadata: {{name: own}}\n{POD}");
        release.chart(&[&config_map("settings", "a")]).deploy(&[]);
        add_quota(&release, "count/podtemplates", 1, 0);

        release.chart(&[&hook("hook-succeeded"), &own]).plan(&[]).expect("lands");
        let plan = release.chart(&[&hook("before-hook-creation"), &own]).plan(&[]).expect("rejected");
        let words = "podtemplates \"own\" is forbidden: exceeded quota: most";
        assert!(plan.rejection().contains(words), "{}", plan.json);
        assert!(release.upgrade(&[]).unwrap_err().contains(words));
    });
}

#[test]
fn a_quota_counts_a_finished_hook_job_until_helm_deletes_it() {
    on(Tool::Helm4, |release| {
        let job = |name: &str, event: &str, policy: &str| {
            format!(
                "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\n  \
                 annotations: {{helm.sh/hook: {event}, helm.sh/hook-delete-policy: {policy}}}\n\
                 spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: c, image: 'c:1'}}]}}}}}}\n"
            )
        };
        let (settings, late) = (config_map("settings", "a"), job("late", "post-upgrade", "before-hook-creation"));
        release.chart(&[&settings]).deploy(&[]);
        add_quota(&release, "count/jobs.batch", 1, 0);

        release.chart(&[&settings, &job("early", "pre-upgrade", "hook-succeeded"), &late]).plan(&[]).expect("lands");
        release.chart(&[&settings, &job("early", "pre-upgrade", "before-hook-creation"), &late]);
        let words = "jobs.batch \"late\" is forbidden: exceeded quota: most";
        assert!(release.plan(&[]).expect("rejected").rejection().contains(words));
        assert!(release.upgrade(&[]).unwrap_err().contains(words));
    });
}

#[test]
fn a_quota_counts_a_deleted_claim_while_a_pod_mounts_it() {
    on(Tool::Helm4, |release| {
        let claim = |metadata: &str| {
            format!(
                "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{{metadata}}}\n\
                 spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}\n"
            )
        };
        let (settings, new) =
            (config_map("settings", "a"), claim("name: new, annotations: {helm.sh/hook: post-upgrade}"));
        release.chart(&[&settings, &claim("name: old")]).deploy(&[]);
        add_quota(&release, "persistentvolumeclaims", 1, 1);
        assert_eq!(release.chart(&[&settings, &new]).plan(&[]).json["rejections"], json!([]));

        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "old"}}]);
        let overrides = json!({"spec": {"nodeName": "data-0", "volumes": volumes}});
        release.kubectl(&["run", "reader", "--image=c:1", &format!("--overrides={overrides}")]);
        let words = "persistentvolumeclaims \"new\" is forbidden: exceeded quota: most";
        assert!(release.plan(&[]).expect("rejected").rejection().contains(words));
        assert!(release.upgrade(&[]).unwrap_err().contains(words));
    });
}

#[test]
fn a_hook_pod_takes_the_share_of_the_one_that_it_replaces() {
    on(Tool::Helm4, |release| {
        let api = deployment("api", "api:1", "replicas: 1", "");
        let hook = "apiVersion: v1\nkind: Pod\nmetadata: {name: check, annotations: {helm.sh/hook: post-upgrade}}\n\
                    spec: {restartPolicy: Never, containers: [{name: c, image: 'c:1'}]}\n";
        release.chart(&[&api]).deploy(&[]);
        release.kubectl(&["run", "check", "--image=c:1"]);
        add_quota(&release, "pods", 2, 2);
        release.chart(&[&api, hook]).plan_both_ways(&[]).expect("lands");
    });
}
