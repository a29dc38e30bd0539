//! `replicas` in a chart, beside an autoscaler.

use crate::release::{Release, deployment, on_both};

/// With no metrics to go by, the real autoscaler scales to its minimum.
fn scaled_to_four(release: &Release) {
    release.chart(&[&deployment("api", "api:1", "replicas: 2", "")]).deploy(&[]);
    release.kubectl(&["autoscale", "deployment/api", "--min=4", "--max=8"]);
    release.cluster.wait("the autoscaler", || Ok(replicas(release) == 4)).unwrap();
    release.settle();
}

fn replicas(release: &Release) -> i64 {
    release.live("Deployment", "api")["spec"]["replicas"].as_i64().unwrap()
}

/// Or it would hide what helm does.
fn remove_autoscaler(release: &Release) {
    release.kubectl(&["delete", "hpa/api"]);
}

#[test]
fn replicas_override_the_autoscaler_or_conflict_with_it() {
    on_both(|release| {
        scaled_to_four(&release);
        release.chart(&[&deployment("api", "api:2", "replicas: 2", "")]);
        let flags: &[&str] = if release.is_v4 { &["--force-conflicts"] } else { &[] };
        let plan = release.plan_both_ways(flags).expect("lands");
        assert!(plan.warning("replicas-overrides-hpa", "api").contains("replicas: 2 overrides the 4"));
        assert_eq!(plan.workload("api")["desired"], 2);
        if release.is_v4 {
            let unforced = release.plan_both_ways(&[]);
            assert!(unforced.rejection().contains("spec.replicas: conflict with \"kube-controller-manager\""));
            assert!(release.upgrade(&[]).unwrap_err().contains(".spec.replicas"));
        }
        remove_autoscaler(&release);
        release.upgrade(flags).unwrap();
        assert_eq!(replicas(&release), 2);
    });
}

#[test]
fn dropping_replicas_after_scaling_falls_to_one_on_the_clients_side_only() {
    on_both(|release| {
        scaled_to_four(&release);
        let plan = release.chart(&[&deployment("api", "api:1", "", "")]).plan_both_ways(&[]).expect("lands");
        assert_eq!(plan.warning_ids().contains("replicas-fall-to-one"), !release.is_v4);
        remove_autoscaler(&release);
        release.upgrade(&[]).unwrap();
        assert_eq!(replicas(&release), if release.is_v4 { 4 } else { 1 });
        assert_eq!(plan.workload("api")["desired"], replicas(&release));
    });
}

#[test]
fn dropping_replicas_that_nobody_scaled_falls_to_one() {
    on_both(|release| {
        release.chart(&[&deployment("api", "api:1", "replicas: 2", "")]).deploy(&[]);
        let plan = release.chart(&[&deployment("api", "api:1", "", "")]).plan_both_ways(&[]).expect("lands");
        assert!(plan.warning("replicas-fall-to-one", "api").contains("from 2 to 1"));
        release.upgrade(&[]).unwrap();
        assert_eq!(replicas(&release), 1);
    });
}
