//! Two bounds on where the pods of a run can be. Each is a placement of the pods that stay put, and competitors that may
//! be anywhere else.

use std::collections::BTreeMap;

use crate::admission::quota::{Charge, Ledger, Quotas};
use crate::cluster::{ClassId, Loan, Resident, WorkloadId};
use crate::sim::Sim;
use crate::workloads::{NewPod, PodState, Replica, Slot, Start, Workload};

use super::competitors::{Competitors, Lot};

pub struct View<'a> {
    pub placement: Loan<'a>,
    pub competitors: Competitors<'a>,
    /// What the quotas hold with all of those.
    pub ledger: Ledger,
}

/// Whether the quotas hold a class's pods, which `ledger` already counts.
pub fn is_within_quota(quotas: &Quotas<'_>, ledger: &Ledger, class: ClassId) -> bool {
    let charges = quotas.charges(class);
    charges.refusal.is_none() && charges.all().all(|charge| ledger.used(charge) <= charge.hard)
}

struct Builder<'a> {
    sim: &'a Sim<'a>,
    placement: Loan<'a>,
    lots: Vec<Lot>,
    ledger: Ledger,
}

impl<'a> View<'a> {
    /// Any moment of a run in which nobody has been preempted: every new pod may have come, and no old one has left.
    pub fn at_any_moment(sim: &'a Sim<'a>) -> Self {
        let mut builder = Builder::new(sim);
        for id in sim.ids() {
            builder.add_arrivals(&sim.arrivals[id]);
        }
        builder.finish(None)
    }

    /// A state in which a run stops. Nothing is terminating then but what never ends, so each workload holds only as
    /// many pods as its controller lets it have at once, and one that is known to complete holds no old pod at all. A
    /// surge pod that had found a node would have let its rollout go on, so it takes no room either.
    /// Pods below the priority `threat` may have been preempted, and their successors may be anywhere.
    pub fn at_a_stop(sim: &'a Sim<'a>, threat: Option<i32>, completes: impl Fn(WorkloadId) -> bool) -> Self {
        let mut builder = Builder::new(sim);
        for id in sim.ids() {
            let workload = &sim.workloads[id];
            let is_exposed = is_exposed(sim, id, threat);
            let is_per_node = workload.classes().any(|class| sim.overlay.class(class).is_daemon);
            let finishes = workload.revision(0).start == Start::Finishes;
            if workload.controller.copies_pods() || is_per_node {
                builder.give_back(workload, |pod| pod.state == PodState::Terminating);
                if is_exposed && !workload.controller.copies_pods() {
                    let each: Vec<_> = workload.creations().into_iter().flatten().map(|pod| (pod, 1)).collect();
                    builder.add_arrivals(&each);
                } else if !(finishes && completes(id)) {
                    builder.add_arrivals(&sim.arrivals[id]);
                }
            } else if !is_exposed && (completes(id) || !sim.is_moving(id)) {
                builder.give_back(workload, |pod| pod.is_terminating() || !workload.keeps(pod));
                builder.add_arrivals(&sim.arrivals[id]);
            } else {
                builder.add_slots(id, is_exposed, completes(id));
            }
        }
        builder.finish(threat)
    }
}

/// Whether one of a workload's pods may be preempted.
pub fn is_exposed(sim: &Sim<'_>, id: WorkloadId, threat: Option<i32>) -> bool {
    threat.is_some_and(|threat| sim.workloads[id].classes().any(|class| sim.overlay.class(class).priority < threat))
}

impl<'a> Builder<'a> {
    fn new(sim: &'a Sim<'a>) -> Self {
        Self { sim, placement: sim.placement(), lots: Vec::new(), ledger: Ledger::default() }
    }

    fn finish(self, threat: Option<i32>) -> View<'a> {
        let mut competitors = Competitors::new(self.sim.scheduler, self.lots);
        if let Some(threat) = threat {
            competitors = competitors.with_victims(&self.placement, threat);
        }
        View { placement: self.placement, competitors, ledger: self.ledger }
    }

    fn add_arrivals(&mut self, arrivals: &[(NewPod, u32)]) {
        for &(pod, count) in arrivals {
            self.ledger.book(self.sim.plane.quotas.charges(pod.class).all(), count.into());
            match pod.slot {
                // It can be nowhere else, so it is taken to be there.
                Slot::Node(node) => {
                    self.placement.add(Resident::phantom(pod.class, node), self.sim.overlay.class(pod.class))
                }
                _ => self.lots.push(Lot::of(pod.class, count)),
            }
        }
    }

    fn give_back(&mut self, workload: &Workload, goes: impl Fn(&Replica) -> bool) {
        for pod in workload.pods.all().iter().filter(|pod| goes(pod)) {
            if pod.state == PodState::Stuck || self.sim.is_dead(&self.placement, pod.host()) {
                continue;
            }
            self.ledger.book(&self.sim.plane.quotas.charges(pod.class).of_pod, -1);
            if let Some(resident) = pod.resident() {
                self.placement.remove(resident);
            }
        }
    }

    /// Takes the pods of each slot that can change off their nodes, and lets as many as it can hold compete instead.
    fn add_slots(&mut self, id: WorkloadId, is_exposed: bool, completes: bool) {
        let workload = &self.sim.workloads[id];
        let mut coming: Vec<_> = self.sim.arrivals[id].iter().map(|(pod, _)| *pod).collect();
        coming.extend(workload.creations().unwrap_or_default());
        let mut changing: Vec<_> = self.sim.arrivals[id].iter().map(|(pod, _)| pod.slot).collect();
        let leaving =
            workload.pods.all().iter().filter(|pod| is_exposed || pod.is_terminating() || !workload.keeps(pod));
        changing.extend(leaving.map(|pod| pod.slot).chain([Slot::Any]));
        let mut lots: BTreeMap<Slot, Lot> = changing
            .into_iter()
            .map(|slot| (slot, Lot { classes: Default::default(), pods: 0, has_surge: false, hosts: Vec::new() }))
            .collect();

        for pod in workload.pods.all().iter().filter(|pod| pod.state != PodState::Stuck) {
            if let Some(lot) = lots.get_mut(&pod.slot) {
                lot.classes.push(pod.class);
                lot.hosts.extend(pod.node);
                lot.pods += u32::from(pod.is_active());
            }
        }
        for pod in coming {
            if let Some(lot) = lots.get_mut(&pod.slot) {
                lot.classes.push(pod.class);
            }
        }
        self.give_back(workload, |pod| lots.contains_key(&pod.slot));
        let most_bound = self.most_bound(workload);
        for mut lot in lots.into_values().filter(|lot| !lot.classes.is_empty()) {
            lot.classes.sort_unstable();
            lot.classes.dedup();
            lot.pods = lot.pods.max(workload.controller.most_in_slot(workload));
            if completes {
                lot.pods = lot.pods.min(workload.desired);
            }
            self.book_largest(&lot);
            if let Some(bound) = most_bound.filter(|bound| *bound < lot.pods) {
                (lot.pods, lot.has_surge) = (bound, true);
            }
            self.lots.push(lot);
        }
    }

    /// The most pods of one slot that hold room at a stop, if each that does is then ready. A pod that has preempted
    /// holds room too, but at a stop it waits only for a victim that never goes.
    fn most_bound(&self, workload: &Workload) -> Option<u32> {
        let is_plain = |pod: &Replica| pod.state != PodState::Failing && pod.nominated_node().is_none();
        let gets_ready = !self.sim.has_stuck_pods()
            && workload.revisions.iter().all(|revision| revision.start == Start::Serves)
            // A Deployment whose new ReplicaSet is refused scales no other down.
            && workload.revision(workload.newest()).refusal.is_none()
            && workload.pods.all().iter().all(is_plain)
            && workload.classes().all(|class| self.sim.overlay.claims(class).is_empty());
        // Until its step, it keeps the pods that it has.
        let before = if workload.applied_by.is_some() { workload.pods.all().len() as u32 } else { 0 };
        gets_ready.then(|| workload.controller.most_ready_at_a_stop(workload).max(before))
    }

    /// Charges each line of a quota what the dearest of a lot's classes takes from it.
    fn book_largest(&mut self, lot: &Lot) {
        let mut largest: Vec<Charge> = Vec::new();
        for class in &lot.classes {
            let charges = self.sim.plane.quotas.charges(*class);
            self.ledger.book(&charges.of_claims, 1);
            for charge in &charges.of_pod {
                match largest.iter_mut().find(|held| (held.quota, held.resource) == (charge.quota, charge.resource)) {
                    Some(held) => held.amount = held.amount.max(charge.amount),
                    None => largest.push(*charge),
                }
            }
        }
        self.ledger.book(&largest, lot.pods.into());
    }
}
