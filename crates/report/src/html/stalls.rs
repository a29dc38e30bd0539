//! A run tells what happens, and a stall is what does not. These steps end a run on the pods that stop it.

use objects::api::PodName;
use twin::answer::{Action, Cause, Event};
use twin::plan::{Verdict, WorkloadPlan};

use super::{Map, Move};

/// The first of the workloads comes last, which is where the page opens.
pub(super) fn last_steps(map: &mut Map, workloads: &[&WorkloadPlan], run: &[Event]) -> Vec<Move> {
    let mut steps = Vec::new();
    for one in workloads.iter().rev() {
        for problem in &one.problems {
            let (action, verb, seen) = match problem.cause {
                Cause::Unschedulable => ("unschedulable", "cannot be scheduled", left_pending(map, one, run)),
                Cause::PodRefused => ("uncreated", "cannot be created", None),
                _ => continue,
            };
            // A run may be cut short of the pod. One that only may stall can also get by in this run.
            let unseen = || (one.verdict == Verdict::Stalls).then(|| PodName::from(format!("{}-(new)", one.key.name)));
            let Some(subject) = seen.or_else(unseen) else { continue };
            let description = format!("{subject} {verb}: {}", problem.message);
            steps.push(Move {
                action,
                workload: Some(map.workload(one.key)),
                subject,
                node: None,
                description,
                place: None,
            });
        }
    }
    steps
}

/// The last of its pods that has no node when the run ends.
fn left_pending(map: &mut Map, workload: &WorkloadPlan, run: &[Event]) -> Option<PodName> {
    let mut pending = map.pending_of(workload.key);
    for event in run.iter().filter(|event| event.workload == Some(workload.key)) {
        pending.retain(|pod| *pod != event.subject);
        if event.action == Action::Created {
            pending.push(event.subject.clone());
        }
    }
    pending.pop()
}
