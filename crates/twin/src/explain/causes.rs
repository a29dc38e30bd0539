//! At which point each pod of a workload has stopped.

use crate::answer::Cause;
use crate::choice::Chooser;
use crate::cluster::WorkloadId;
use crate::refusal::Refusal;
use crate::sim::Run;
use crate::workloads::{Decision, Lifetime, NewPod, PodState, Replica, Start};

/// The pods that a workload is trying to create, all of which are refused once a run has ended.
pub fn refused(run: &Run<'_>, id: WorkloadId) -> Vec<(NewPod, u32)> {
    let mut missing = run.missing(id);
    for decision in run.sim.workloads[id].decisions(run.pods(id), &mut Chooser::default()) {
        if let Decision::Create(pod) = decision {
            missing.push((pod, 1));
        }
    }
    missing
}

fn cause_of(run: &Run<'_>, id: WorkloadId, pod: &Replica) -> Option<Cause> {
    let workload = &run.sim.workloads[id];
    match pod.state {
        PodState::Pending => Some(Cause::Unschedulable),
        PodState::Starting if run.sim.disk_holder(&run.placement, pod).is_some() => Some(Cause::VolumeAttach),
        PodState::Failing => Some(match workload.revision(pod.revision).start {
            Start::Lacks(_) => Cause::MissingReference,
            Start::Refused(..) => Cause::StartRefused,
            _ => Cause::UnreadyPod,
        }),
        PodState::Starting => Some(Cause::UnreadyPod),
        PodState::Stuck => workload.controller.waits_for_exit().map(|_| Cause::UnreadyPod),
        PodState::Ready | PodState::Terminating => None,
    }
}

/// A pod that is failing already is the cause only when there is no other.
pub fn causes(run: &Run<'_>, id: WorkloadId) -> Vec<Cause> {
    if run.pods(id).lifetime == Lifetime::NotApplied {
        return vec![Cause::NotApplied];
    }
    let mut causes: Vec<_> = run.pods(id).all().iter().filter_map(|pod| cause_of(run, id, pod)).collect();
    if !refused(run, id).is_empty() {
        causes.push(Cause::PodRefused);
    }
    causes.sort_unstable();
    causes.dedup();
    if causes.len() > 1 {
        causes.retain(|cause| *cause != Cause::UnreadyPod);
    }
    causes
}

/// The pods that stop for this cause, those of the newest revision first.
pub fn stopped(run: &Run<'_>, id: WorkloadId, cause: Cause) -> Vec<Replica> {
    let mut pods: Vec<_> =
        run.pods(id).all().iter().filter(|pod| cause_of(run, id, pod) == Some(cause)).copied().collect();
    let newest = run.sim.workloads[id].newest();
    pods.sort_by_key(|pod| pod.revision != newest);
    pods
}

pub fn refusal(run: &Run<'_>, id: WorkloadId, pod: NewPod) -> Option<Refusal> {
    let (class, charges) = (run.sim.overlay.class(pod.class), run.sim.plane.quotas.charges(pod.class));
    let by_quota = || run.state.ledger.refusal(class, charges);
    let earlier = || charges.passing_refusal(class).filter(|_| run.pods(id).lifetime == Lifetime::Refused);
    let by_template = run.sim.workloads[id].revision(pod.revision).refusal.as_ref();
    by_template.or(run.sim.outage.refusal(pod.class)).cloned().or_else(by_quota).or_else(earlier)
}
