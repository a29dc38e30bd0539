use serde_json::{Value, json};

use objects::api::{self, Pod, Time, Workload};
use objects::workload::*;
use objects::{ObjectKey, key};

const NOW: &str = "2026-01-01T12:00:00Z";
const JUST_NOW: &str = "2026-01-01T11:59:00Z";
const LONG_AGO: &str = "2026-01-01T11:00:00Z";

fn now() -> Time {
    NOW.parse().unwrap()
}

fn pod(mut metadata: Value, status: Value) -> Pod {
    metadata["name"] = "db-1".into();
    api::view(&json!({"metadata": metadata, "spec": {"nodeName": "a"}, "status": status})).unwrap()
}

fn unready(since: &str) -> Pod {
    pod(json!({}), json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}]}))
}

#[test]
fn a_kind_is_known_by_its_group_and_name() {
    for kind in Kind::ALL {
        assert_eq!(key::qualify(kind.name(), kind.group()), kind.qualified());
        assert_eq!(Kind::of(&kind.key("shop", "api")), Some(kind));
        assert_eq!(Kind::named(kind.name()), kind.is_built_in().then_some(kind));
        assert_eq!(Kind::spelt(&format!("{}s.{}", kind.name().to_lowercase(), kind.group())), Some(kind));
    }
    for other in ["StatefulSet.apps.kruise.io", "Job.batch.volcano.sh", "Deployment", "Service"] {
        assert_eq!(Kind::of(&ObjectKey::new(other, "shop", "api")), None, "{other}");
    }
    assert_eq!(["cluster", "clusters.cluster.x-k8s.io"].map(Kind::spelt), [Some(Kind::PostgresCluster), None]);
    assert_eq!(["sts", "DS", "s", ""].map(Kind::spelt), [Some(Kind::StatefulSet), Some(Kind::DaemonSet), None, None]);
}

#[test]
fn every_kind_is_read_into_one_shape_and_errors_name_its_own_fields() {
    let object = |kind: Kind, template: Value| {
        let path = kind.template_path().to_string();
        path.rsplit('.').filter(|key| !key.is_empty()).fold(template, |below, key| json!({key: below}))
    };
    for kind in Kind::ALL.into_iter().filter(|kind| kind.has_template()) {
        let template = json!({"spec": {"containers": [{"image": "api:v2"}]}});
        let good = object(kind, template.clone());
        assert_eq!(kind.template(&good), &template);
        assert_eq!(kind.view::<Workload>(&good).unwrap().spec.template.spec.containers[0].image, "api:v2");

        let error = kind.view::<Workload>(&object(kind, json!({"spec": {"containers": 1}}))).unwrap_err();
        assert!(error.starts_with(&format!("{}:", kind.template_path().then("spec.containers"))), "{error}");
    }
    let controller: Workload = Kind::ReplicationController.view(&json!({"spec": {"selector": {"a": "b"}}})).unwrap();
    assert_eq!(controller.spec.selector.unwrap().to_string(), "a=b");
}

#[test]
fn only_a_count_of_replicas_must_be_met_exactly() {
    let done = Progress { wanted: 3, active: 3, ready: 3, outdated: 0 };
    for kind in Kind::ALL {
        assert!(kind.is_complete(done));
        assert!(!kind.is_complete(Progress { ready: 2, ..done }));
        assert!(!kind.is_complete(Progress { outdated: 1, ..done }));
    }
    let surplus = Progress { active: 4, ..done };
    assert!(Kind::DaemonSet.is_complete(surplus) && !Kind::Deployment.is_complete(surplus));
}

#[test]
fn a_pod_is_judged_by_its_state_and_how_long_that_has_lasted() {
    let waiting = |reason| pod(json!({}), json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}));
    let cases = [
        (pod(json!({}), json!({"conditions": [{"type": "Ready", "status": "True"}]})), Health::Healthy),
        (Pod::default(), Health::Unscheduled),
        (unready(JUST_NOW), Health::Starting),
        (unready(LONG_AGO), Health::Failing),
        (waiting("ContainerCreating"), Health::Starting),
        (waiting("CrashLoopBackOff"), Health::Failing),
        (waiting("ErrImagePull"), Health::Failing),
        (pod(json!({"deletionTimestamp": JUST_NOW}), json!({})), Health::Terminating),
        (pod(json!({"deletionTimestamp": LONG_AGO}), json!({})), Health::StuckTerminating),
        (pod(json!({}), json!({"phase": "Failed"})), Health::Finished),
    ];
    for (pod, expected) in cases {
        assert_eq!(Health::of(&pod, Some(now())), expected, "{pod:?}");
    }
    assert_eq!(Health::of(&unready(LONG_AGO), None), Health::Starting);

    let for_ever = json!({"spec": {"nodeName": "a", "tolerations": [{"operator": "Exists"}]}});
    assert_eq!(Health::on_silent_node(&api::view(&for_ever).unwrap()), Health::Failing);
    assert_eq!(Health::on_silent_node(&unready(JUST_NOW)), Health::StuckTerminating);
}

#[test]
fn a_status_counts_only_for_the_generation_that_it_saw() {
    let stalled = json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    let pods = Progress { wanted: 1, active: 1, ready: 1, outdated: 0 };
    for (observed, counts) in [(1, false), (2, true)] {
        let status = json!({"observedGeneration": observed, "availableReplicas": 1, "conditions": stalled});
        let workload = api::view(&json!({"metadata": {"generation": 2}, "status": status})).unwrap();
        let rollout = Rollout { kind: Kind::Deployment, workload: &workload };
        assert_eq!(rollout.is_complete(pods), counts);
        assert_eq!(rollout.has_given_up(), counts);
        assert_eq!(rollout.stuck([], now()).is_some(), counts);
    }
}

#[test]
fn a_stateful_set_is_stuck_once_a_pod_has_long_held_it_between_revisions() {
    let is_stuck = |strategy: &str, update: &str, since: &str| {
        let status = json!({"currentRevision": "a", "updateRevision": update});
        let workload = api::view(&json!({"spec": {"updateStrategy": {"type": strategy}}, "status": status})).unwrap();
        Rollout { kind: Kind::StatefulSet, workload: &workload }.stuck([&unready(since)], now()).is_some()
    };
    assert!(is_stuck("RollingUpdate", "b", LONG_AGO));
    assert!(!is_stuck("RollingUpdate", "b", JUST_NOW));
    assert!(!is_stuck("RollingUpdate", "a", LONG_AGO));
    assert!(!is_stuck("OnDelete", "b", LONG_AGO));
}
