use objects::FieldPath;
use objects::api::Time;

use super::shared::{PATIENCE_SECONDS, pod_troubles};
use super::{Findings, Needs};
use crate::words;
use crate::world::{Shape, StatusCondition, Workload, World};

rule! {
    /// A rollout in the cluster has stopped short of its end.
    ///
    /// **Harm.** The workload runs on what is left of the old revision, and the next deploy that waits for it fails.
    /// A Deployment is stuck when it is past its progress deadline or cannot create pods. A StatefulSet or DaemonSet is
    /// stuck when it is between revisions and a pod has not been ready for ten minutes.
    ///
    /// **Fix.** The finding says why the pods are not ready. Mend that, or roll back. An ordered StatefulSet does not
    /// replace a broken pod by itself: delete the pod once the template is right.
    "rollout-stuck", Error, Needs::Cluster(&[])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| workload.is_long_running()) {
        let Some(live) = workload.live.as_deref().filter(|live| !live.spec.paused) else { continue };
        let is_bad = |condition: &&StatusCondition| match condition.kind.as_str() {
            "Progressing" => condition.status == "False",
            "ReplicaFailure" => condition.status == "True",
            _ => false,
        };
        let bad: Vec<_> = live.details.status.conditions.iter().filter(is_bad).collect();
        let since = match bad.is_empty() {
            true => held_since(world, workload, live).map(Some),
            false => Some(bad.iter().filter_map(|condition| condition.last_transition_time).min()),
        };
        let Some(since) = since else { continue };
        let how_long = since.map_or(String::new(), |since| format!(" for {}", world.since(since)));
        let serving = words::count(workload.serving().count(), "pod");
        let finding = findings.add(workload.key, format!("its rollout has been stuck{how_long}, with {serving} serving"));
        finding.details(bad.iter().map(|condition| format!("{}: {}", condition.reason, condition.message)));
        finding.details(pod_troubles(world, workload)).at(FieldPath::dotted("spec.template"));
    }
}

/// These kinds have no deadline of their own.
fn held_since(world: &World<'_>, workload: &Workload<'_>, live: &Shape) -> Option<Time> {
    let status = &live.details.status;
    let is_between_revisions = live.status.current_revision != live.status.update_revision
        || status.updated_number_scheduled < status.desired_number_scheduled;
    let unready = workload.pods.iter().filter(|pod| !pod.ready);
    let since = unready.filter_map(|pod| pod.ready_changed.or(pod.metadata.creation_timestamp)).min()?;
    let is_long = words::seconds_between(since, world.now) >= PATIENCE_SECONDS;
    (is_between_revisions && is_long && live.spec.strategy.kind != "OnDelete").then_some(since)
}
