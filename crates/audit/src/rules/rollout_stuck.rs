use objects::FieldPath;
use objects::credentials::Known;
use objects::workload::{Rollout, STUCK_AFTER_SECONDS, Stuck};
use twin::answer::Cause;

use super::shared::pod_troubles;
use super::{Findings, Needs};
use crate::words;
use crate::world::{Workload, World};

rule! {
    /// A rollout in the cluster has stopped short of its end.
    ///
    /// **Harm.** The workload runs on what is left of the old revision, and the next deploy that waits for it fails.
    /// A Deployment is stuck when it is past its progress deadline or cannot create pods. A StatefulSet or DaemonSet is
    /// stuck when it is between revisions and a pod has not been ready for ten minutes. Any of them is stuck when it
    /// has been short of pods that long, and `plimsoll status` knows why.
    ///
    /// **Fix.** The finding says why the pods are not ready. Mend that, or roll back. An ordered StatefulSet does not
    /// replace a broken pod by itself: delete the pod once the template is right.
    "rollout-stuck", Error, Needs::Cluster(&[])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for workload in world.audited().filter(|workload| workload.is_long_running()) {
        let Some(live) = &workload.live else { continue };
        let rollout = Rollout { kind: workload.kind, workload: &live.workload };
        let stuck = rollout.stuck(workload.pods.iter().copied(), world.now);
        let Some(stuck) = stuck.or_else(|| short_for_a_cause(world, workload)) else { continue };
        let how_long = stuck.since.map_or(String::new(), |since| format!(" for {}", world.since(since)));
        let serving = words::count(workload.serving().count(), "pod");
        let finding = findings.add(workload.key, format!("its rollout has been stuck{how_long}, with {serving} serving"));
        let known = Known::of(world.catalog.cluster.and_then(|cluster| Some(cluster.get(&workload.key)?.value())));
        finding.details(stuck.complaints.iter().map(|complaint| known.hide(&complaint.explained())));
        finding.details(pod_troubles(world, workload)).at(FieldPath::dotted("spec.template"));
    }
}

fn short_for_a_cause<'a>(world: &World<'_>, workload: &Workload<'_>) -> Option<Stuck<'a>> {
    if workload.serving().count() >= workload.replicas as usize {
        return None;
    }
    let since = workload.pods.iter().filter(|pod| pod.is_active() && !pod.ready).filter_map(|pod| pod.unready_since()).min();
    if since.is_some_and(|since| world.now.as_second() - since.as_second() < STUCK_AFTER_SECONDS) {
        return None;
    }
    let problems = twin::stuck::problems(world.twin?, &world.options.config, workload.key);
    problems.iter().any(|problem| problem.cause != Cause::UnreadyPod).then_some(Stuck { since, complaints: Vec::new() })
}
