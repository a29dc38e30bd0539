//! Whose an object or a field is, and what helm prunes.

use serde_json::json;

use crate::release::{config_map, deployment, on_both};

#[test]
fn an_object_of_another_release_is_refused_unless_taken_over() {
    on_both(|mut release| {
        release.name = "other";
        release.chart(&[&config_map("shared", "theirs")]).deploy(&[]);
        release.name = "shop";
        release.chart(&[&config_map("own", "a")]).deploy(&[]);
        release.chart(&[&config_map("own", "a"), &config_map("shared", "ours")]);
        assert!(release.plan_both_ways(&[]).rejection().contains("belongs to the release other"));
        assert!(release.upgrade(&[]).unwrap_err().contains("cannot be imported into the current release"));

        let plan = release.plan_both_ways(&["--take-ownership"]).expect("lands");
        plan.warning("takes-ownership", "shared");
        release.upgrade(&["--take-ownership"]).unwrap();
        assert_eq!(release.live("ConfigMap", "shared")["data"]["key"], "ours");
    });
}

#[test]
fn a_hand_edit_is_reverted_or_conflicts_and_a_hand_added_field_stays() {
    on_both(|release| {
        release.chart(&[&deployment("api", "api:1", "", "")]).deploy(&[]);
        release.kubectl(&["set", "image", "deployment/api", "app=api:hotfix"]);
        release.kubectl(&["set", "env", "deployment/api", "DEBUG=1"]);
        release.settle();
        if release.is_v4 {
            assert!(release.plan_both_ways(&[]).rejection().contains("conflict with \"kubectl-set\""));
        }
        let flags: &[&str] = if release.is_v4 { &["--force-conflicts"] } else { &[] };
        let plan = release.plan_both_ways(flags).expect("lands");
        assert!(plan.warning("hand-edit-reverted", "api").contains("containers[name=app].image"));
        assert_eq!(plan.changed(), ["api spec.template.spec.containers[0].image"]);
        assert_eq!(release.plan_both_ways(&["--live-images"]).expect("lands").changed(), [""; 0]);

        assert_eq!(release.upgrade(&[]).is_err(), release.is_v4);
        release.upgrade(flags).unwrap();
        let container = &release.live("Deployment", "api")["spec"]["template"]["spec"]["containers"][0];
        assert_eq!((&container["image"], &container["env"][0]["name"]), (&json!("api:1"), &json!("DEBUG")));
    });
}

#[test]
fn a_pruned_config_map_that_is_still_mounted_stalls() {
    on_both(|release| {
        let api = |image| {
            deployment("api", image, "", "volumes: [{name: settings, configMap: {name: settings}}]")
                .replace("name: app,", "name: app, volumeMounts: [{name: settings, mountPath: /etc/api}],")
        };
        release.chart(&[&api("api:1"), &config_map("settings", "a")]).deploy(&[]);
        let plan = release.chart(&[&api("api:2")]).plan_both_ways(&[]).expect("stalls");
        assert_eq!(plan.workload("api")["causes"], json!(["missing-reference"]));
        plan.warning("pruned", "settings");

        release.fail();
        assert!(release.live("ConfigMap", "settings").is_null());
        release.cluster.wait("the new pod", || Ok(release.pods_of("api").len() == 2)).unwrap();
        assert_eq!(release.pods_of("api").iter().filter(|pod| testbed::json::is_ready(pod)).count(), 1);
    });
}

#[test]
fn a_pruned_claim_is_called_out_and_a_kept_object_stays() {
    on_both(|release| {
        let claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {storageClassName: disk, \
                     accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
        let kept = config_map("kept, annotations: {helm.sh/resource-policy: keep}", "a");
        release.chart(&[claim, &kept, &config_map("own", "a")]).deploy(&[]);
        let claim = || release.live("PersistentVolumeClaim", "data");
        release.cluster.wait("the claim to bind", || Ok(claim()["status"]["phase"] == "Bound")).unwrap();
        assert_eq!(release.plan_both_ways(&[]).expect("lands").changed(), [""; 0]);

        let plan = release.chart(&[&config_map("own", "a")]).plan_both_ways(&[]);
        assert!(plan.warning("prunes-claim", "data").contains("the data on it go too"));
        assert_eq!(plan.changed(), ["data deleted"]);
        release.upgrade(&[]).unwrap();
        release.cluster.wait("the claim to go", || Ok(claim().is_null())).unwrap();
        assert!(!release.live("ConfigMap", "kept").is_null());
    });
}
