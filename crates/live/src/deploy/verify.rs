//! The prediction beside what happened, and what nothing was seen of.

use objects::workload::Kind;
use outcomes::deploy::{Checked, NotVerified};
use twin::plan::WorkloadPlan;

use super::custom;
use super::rollout::Rollout;
use super::workload::{Pod, Seen, Sightings};

pub fn check(rollout: &Rollout<'_>, after: &Sightings) -> Vec<Checked> {
    let workloads = rollout.intended.iter().filter(|intended| !intended.is_hook);
    let checked = workloads.map(|intended| {
        let key = &intended.key;
        let planned =
            rollout.forecast.plan.workloads.iter().find(|planned| planned.key == *key && planned.hook.is_none());
        let (before, after, accepted) = (rollout.before.get(key), after.get(key), rollout.excused.contains(key));
        let earlier = before.iter().flat_map(|before| &before.pods).filter(|pod| pod.is_active());
        let surprises = match (planned, before, after) {
            (Some(planned), Some(before), Some(after))
                if !accepted
                    && !intended.kind.is_batch()
                    && !after.finished
                    && !after.is_reloaded
                    && intended.kind.has_template() =>
            {
                surprises(planned, before, after)
            }
            _ => Vec::new(),
        };
        Checked {
            progress: intended.progress(after),
            predicted: planned.map(|planned| (planned.verdict, planned.pods_removed)),
            pods_removed: earlier.filter(|pod| after.and_then(|after| survivor(after, pod)).is_none()).count() as u32,
            accepted,
            surprises,
        }
    });
    checked.collect()
}

/// The release's objects that can fail in ways that neither a pod nor an EndpointSlice shows.
pub fn unwatched(rollout: &Rollout<'_>, after: &Sightings) -> Vec<NotVerified> {
    let steps = rollout.forecast.change.steps.iter().filter(|step| step.hook.is_none());
    let kept = steps.flat_map(|step| &step.edits).filter(|edit| edit.after.is_some()).map(|edit| edit.key);
    let unwatched = kept.filter_map(|key| {
        let reason = if Kind::of(&key).is_some_and(|kind| !kind.is_built_in()) {
            after.get(&key)?.caveat?
        } else if custom::is_custom(&key) {
            "a custom resource's status is not read"
        } else if key.kind == "Ingress" {
            "no request is sent through an Ingress"
        } else if Kind::of(&key).is_some_and(Kind::is_scheduled) {
            "a CronJob's next run is not waited for"
        } else {
            return None;
        };
        Some(NotVerified { key, reason })
    });
    unwatched.collect()
}

fn survivor<'a>(after: &'a Seen, pod: &Pod) -> Option<&'a Pod> {
    after.pods.iter().find(|now| now.uid == pod.uid && !now.terminating)
}

/// A pod that was not serving anyway is no loss, and neither are those that an autoscaler took meanwhile.
fn surprises(planned: &WorkloadPlan, before: &Seen, after: &Seen) -> Vec<String> {
    let mut scaled_away = planned.desired.saturating_sub(after.desired);
    let kept = before.pods.iter().filter(|pod| pod.is_serving() && planned.kept.iter().any(|kept| **kept == *pod.name));
    let surprise = |pod: &Pod| match survivor(after, pod) {
        Some(now) if now.restarts == pod.restarts => None,
        Some(_) => Some(format!("pod {} was to stay as it was, and has restarted", pod.name)),
        None if scaled_away > 0 => {
            scaled_away -= 1;
            None
        }
        None => Some(format!("pod {} was to stay, and is gone", pod.name)),
    };
    kept.filter_map(surprise).collect()
}
