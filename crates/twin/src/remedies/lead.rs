//! What the end of a failing run suggests trying.

use objects::api::PodName;
use objects::{Name, ObjectKey, Quantity};

use crate::answer::Cause;
use crate::cluster::{Placement, WorkloadId};
use crate::explain;
use crate::explore::Guide;
use crate::scheduler::{self, Applicant, Reason, Scheduler};
use crate::sim::Run;
use crate::workloads::{PodState, Replica};

#[derive(Debug, Clone, Default)]
pub struct Lead {
    /// The places in the template of the spread constraints and anti-affinity terms that turn nodes away.
    pub spreads: Vec<usize>,
    pub repulsions: Vec<usize>,
    /// One of those rules is about another workload's pods, which `matchLabelKeys` would hide from it.
    pub involves_others: bool,
    pub needs_company: bool,
    /// A taint keeps it off some node.
    pub meets_taints: bool,
    /// A resource that is short, and by how much on the node that comes closest.
    pub shortage: Option<(Name, i64, i64)>,
    /// Each line of a quota that is full: its limit once one more pod is in, and what each pod takes.
    pub quota: Vec<(ObjectKey, Name, Quantity, Quantity)>,
    pub missing_account: Option<ObjectKey>,
    /// Live pods that hold the workload up, and whether they are terminating already.
    pub blockers: Vec<(PodName, bool)>,
    /// A spread constraint that a run which lands can end up breaking.
    pub skew: Option<usize>,
    /// The run that a remedy has to survive, and the work that went into the search and the samples that found it.
    pub failing_run: Option<Guide>,
    pub searched: u64,
    pub sampled: u64,
}

impl Lead {
    pub fn follow(&mut self, run: &mut Run<'_>, id: WorkloadId, cause: Cause) {
        let sim = run.sim;
        let pods = explain::stopped(run, id, cause);
        let blocker =
            |pod: &Replica| Some((sim.plane.cluster.pod(pod.id)?.metadata.name.clone(), pod.state == PodState::Stuck));
        match (cause, pods.first()) {
            (Cause::Unschedulable, Some(pod)) => {
                self.follow_filters(sim.scheduler, &mut run.placement, pod.applicant());
                self.blockers.extend(pods.iter().filter(|pod| !sim.workloads[id].keeps(pod)).filter_map(blocker));
            }
            (Cause::UnreadyPod | Cause::MissingReference | Cause::StartRefused, _) => {
                self.blockers.extend(pods.iter().filter_map(blocker))
            }
            (Cause::PodRefused, _) => {
                let Some((pod, _)) = explain::refused(run, id).pop() else { return };
                let refusing = explain::refusal(run, id, pod).and_then(|refusal| refusal.object);
                self.missing_account = refusing.filter(|key| key.kind == "ServiceAccount");
                let ledger = &run.state.ledger;
                let full = sim.plane.quotas.charges(pod.class).all().filter(|charge| ledger.is_over(charge));
                self.quota = full
                    .map(|charge| (charge.quota, charge.resource, ledger.used(charge) + charge.amount, charge.amount))
                    .collect();
            }
            _ => {}
        }
    }

    fn follow_filters(&mut self, scheduler: &Scheduler<'_>, placement: &mut Placement, pod: Applicant) {
        let rules = scheduler.constraints(pod.class);
        let owner = scheduler.class(pod.class).owner;
        let refused = scheduler.diagnose(placement, pod).refused();
        let mut reasons: Vec<_> = refused.iter().map(|(_, reason)| *reason).collect();
        reasons.sort_unstable();
        reasons.dedup();
        for reason in reasons {
            let mut counted = &[][..];
            match reason {
                Reason::Spread(at) | Reason::SpreadLabel(at) => {
                    self.spreads.extend(rules.spread[at].index.filter(|at| !self.spreads.contains(at)));
                    if reason == Reason::Spread(at) {
                        counted = &rules.spread[at].classes;
                    }
                }
                Reason::AntiAffinity(at) => {
                    self.repulsions.extend(rules.pods.repulsions[at].term.filter(|at| !self.repulsions.contains(at)));
                    counted = &rules.pods.repulsions[at].classes;
                }
                Reason::PodAffinity => self.needs_company = true,
                Reason::Taint | Reason::Unschedulable => self.meets_taints = true,
                _ => {}
            }
            self.involves_others |= counted.iter().any(|other| scheduler.class(*other).owner != owner);
        }
        for (node, reason) in refused {
            if reason == Reason::Resources
                && pod.target.is_none_or(|target| target == node)
                && let [short] = scheduler::shortages(scheduler, placement, pod.class, node)[..]
                && self.shortage.is_none_or(|(resource, _, free)| resource == short.resource && free < short.free)
            {
                self.shortage = Some((short.resource, short.wanted, short.free));
            }
        }
    }
}
