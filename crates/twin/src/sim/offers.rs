//! What can happen next.

use super::moves::{Actor, Move, PodAt};
use super::outage::eviction_refusal;
use super::run::Run;
use crate::choice::Chooser;
use crate::cluster::{NodeId, NodeState, Resident, WorkloadId};
use crate::scheduler::{Applicant, volume_binding};
use crate::workloads::{Decision, Lifetime, PodState, Replica, Start};

impl Run<'_> {
    /// Whether this actor may have something to do to this workload, at no cost.
    pub fn concerns(&self, actor: Actor, workload: WorkloadId) -> bool {
        let pods = self.pods(workload);
        match actor {
            Actor::Controller | Actor::Creator => true,
            Actor::Deleter => pods.doomed() > 0,
            Actor::Scheduler => pods.count(PodState::Pending) > 0,
            Actor::Starter => pods.count(PodState::Starting) > 0,
            Actor::Stopper => {
                let finishes = self.sim.workloads[workload].revision(0).start == Start::Finishes;
                pods.count(PodState::Terminating) > 0 || (finishes && pods.ready() > 0)
            }
            Actor::Evictor => self.state.waves > 0,
        }
    }

    /// What this actor can do to this workload. In a sample, the ties within each move are already broken.
    pub fn offers(&mut self, actor: Actor, workload: WorkloadId, chooser: &mut Chooser) -> Vec<Move> {
        if !self.concerns(actor, workload) {
            return Vec::new();
        }
        chooser.charge(3);
        let decide = |decision| Move::Decide { workload, decision };
        match actor {
            Actor::Controller => {
                let mut decisions = self.sim.workloads[workload].decisions(self.pods(workload), chooser);
                decisions.retain(|decision| !matches!(decision, Decision::Create(pod) if !self.admits(workload, *pod)));
                decisions.into_iter().map(decide).collect()
            }
            Actor::Creator => {
                let attempt = |(pod, _)| match self.admits(workload, pod) {
                    true => Some(Decision::Create(pod)),
                    false => self.may_give_up(workload).then_some(Decision::GiveUp),
                };
                self.missing(workload).into_iter().filter_map(attempt).map(decide).collect()
            }
            Actor::Scheduler => {
                let mut pending = self.pending(workload, chooser);
                let sort = |place: &PodAt| (self.pod(*place).successor(), self.pod(*place).node, self.pod(*place).tag);
                pending.sort_by_key(sort);
                pending.dedup_by_key(|place| sort(place));
                pending.into_iter().flat_map(|pod| self.placements(pod, chooser)).collect()
            }
            Actor::Deleter | Actor::Starter | Actor::Stopper | Actor::Evictor => {
                let count = self.pods(workload).all().len();
                chooser.charge(count / 4);
                (0..count).filter_map(|at| self.offer_on(actor, PodAt { workload, at })).collect()
            }
        }
    }

    /// A bare pod is sent once, and not before the one that had its name is gone.
    fn may_give_up(&self, id: WorkloadId) -> bool {
        let workloads = &self.sim.workloads;
        let has_its_name =
            |other: WorkloadId| workloads[other].key == workloads[id].key && !self.pods(other).all().is_empty();
        self.pods(id).lifetime == Lifetime::Applied && workloads[id].is_sent_once() && !self.sim.ids().any(has_its_name)
    }

    /// For an actor that has just one thing to do to a pod.
    #[inline]
    pub fn offer_on(&self, actor: Actor, place: PodAt) -> Option<Move> {
        let pod = self.pod(place);
        let is_possible = match (actor, pod.state) {
            (Actor::Deleter, _) => pod.is_doomed,
            (Actor::Starter, _) => self.can_start(pod),
            (Actor::Stopper, PodState::Terminating) => true,
            (Actor::Stopper, PodState::Ready) => {
                self.sim.workloads[place.workload].revision(pod.revision).start == Start::Finishes
            }
            (Actor::Evictor, _) => self.awaits_eviction(pod).is_some_and(|pod| self.may_evict(&pod)),
            _ => false,
        };
        if is_possible { actor.move_on(place) } else { None }
    }

    /// The steps that can be applied, and the next wave of a drain.
    pub fn orders(&self) -> Vec<Move> {
        let gates = (0..self.sim.gates.len()).filter(|gate| self.can_open(*gate));
        gates.map(|gate| Move::Apply { gate }).chain(self.can_go_on().then_some(Move::NextWave)).collect()
    }

    pub(super) fn can_open(&self, index: usize) -> bool {
        let gate = &self.sim.gates[index];
        !self.state.is_open[index]
            && gate.after.iter().all(|earlier| self.state.is_open[*earlier])
            && gate.awaits.iter().all(|id| self.sim.workloads[*id].is_over(self.pods(*id)))
    }

    pub(super) fn can_start(&self, pod: &Replica) -> bool {
        pod.state == PodState::Starting
            && !self.sim.is_dead(&self.placement, pod.node)
            && self.sim.disk_holder(&self.placement, pod).is_none()
    }

    /// The pod, if a drain is trying to evict it.
    pub fn awaits_eviction(&self, pod: &Replica) -> Option<Resident> {
        let resident = pod.resident()?;
        let is_listed = pod.is_active()
            && self.placement.state(resident.node) == NodeState::Draining
            && !self.sim.overlay.class(pod.class).is_daemon
            && self.sim.overlay.class(pod.class).controller.is_some()
            && !self.state.latecomers.contains(&pod.id);
        is_listed.then_some(resident)
    }

    fn may_evict(&self, pod: &Resident) -> bool {
        eviction_refusal(self.sim.overlay, &self.placement, pod).is_none()
    }

    pub fn pending(&self, workload: WorkloadId, chooser: &mut Chooser) -> Vec<PodAt> {
        self.last_pending(workload, usize::MAX, chooser)
    }

    /// No more than `most` of them.
    pub fn last_pending(&self, workload: WorkloadId, most: usize, chooser: &mut Chooser) -> Vec<PodAt> {
        let pods = self.pods(workload);
        // New pods come last, so this seldom walks them all.
        let from_last = pods.all().iter().enumerate().rev().filter(|(_, pod)| pod.state == PodState::Pending);
        let found: Vec<_> = from_last
            .take(most.min(pods.count(PodState::Pending) as usize))
            .map(|(at, _)| PodAt { workload, at })
            .collect();
        chooser.charge(found.last().map_or(0, |first| pods.all().len() - first.at) / 16 + found.len() / 4);
        found
    }

    /// What the scheduler can do with a pending pod.
    pub fn placements(&mut self, place: PodAt, chooser: &mut Chooser) -> Vec<Move> {
        let scheduler = self.sim.scheduler;
        let pod = *self.pod(place);
        let bind = |node| Move::Bind { pod: place, node };
        if scheduler.constraints(pod.class).outside_model.is_some() {
            return vec![bind(None)];
        }
        if let Some((mount, supply)) = volume_binding::awaited(scheduler, &self.placement, pod.class).next() {
            chooser.charge(scheduler.nodes().count());
            let choices = volume_binding::immediate_choices(scheduler, &self.placement, supply).into_iter();
            return choices.map(|binding| Move::Provision { pod: place, claim: mount.claim, binding }).collect();
        }
        if pod.node.is_some_and(|nominated| scheduler.fits_on(&mut self.placement, pod.applicant(), nominated)) {
            chooser.charge(30);
            return vec![bind(pod.node)];
        }
        let nodes = self.best_nodes(pod.applicant(), chooser);
        if nodes.is_empty() {
            return self.preemptions(place, chooser);
        }
        nodes.into_iter().map(Some).map(bind).collect()
    }

    fn best_nodes(&mut self, pod: Applicant, chooser: &mut Chooser) -> Vec<NodeId> {
        let scheduler = self.sim.scheduler;
        let placement = &mut *self.placement;
        let candidates = if pod.target.is_some() { 1 } else { scheduler.constraints(pod.class).nodes.passing.len() };
        let enough = if candidates > 100 { scheduler.sample_size(placement, pod.class) } else { usize::MAX };
        let mut nodes = if chooser.is_sampling() && candidates > enough {
            // The scheduler may come upon any feasible node first, and an earlier run shows that this one can win.
            if let Some(wished) = chooser.wish.iter().find(|node| scheduler.fits_on(placement, pod, **node)) {
                return vec![*wished];
            }
            scheduler.feasible_sample(placement, pod, chooser.below(scheduler.nodes().count()), enough)
        } else {
            scheduler.feasible(placement, pod)
        };
        let filtered = if nodes.len() == enough { (2 * enough).min(candidates) } else { candidates };
        let per_node = if scheduler.class(pod.class).mount_count > 0 { 8 } else { 1 };
        chooser.charge(40 + filtered * per_node / 4 + nodes.len() / 2 + scheduler.nodes().count() / 64);
        if !chooser.ignores_scores {
            chooser.is_cut |= nodes.len() > enough;
            scheduler.keep_best(placement, pod.class, &mut nodes);
        }
        chooser.narrow_nodes(&mut nodes);
        nodes
    }

    fn preemptions(&mut self, place: PodAt, chooser: &mut Chooser) -> Vec<Move> {
        let scheduler = self.sim.scheduler;
        let pod = *self.pod(place);
        let priority = scheduler.class(pod.class).priority;
        let is_making_way =
            |other: &Resident| other.is_terminating() && scheduler.class(other.class).priority < priority;
        let is_waiting = pod.node.is_some_and(|node| self.placement.residents(node).iter().any(is_making_way));
        if is_waiting || !self.sim.may_preempt(pod.class) {
            return Vec::new();
        }
        let mut best = scheduler.preemptions(&mut self.placement, pod.applicant(), chooser);
        if best.is_empty() && pod.node.is_some() {
            return vec![Move::Preempt { pod: place, node: None, victims: Vec::new() }];
        }
        chooser.narrow_to_wish(&mut best, |found| Some(found.node));
        best.into_iter()
            .map(|found| Move::Preempt { pod: place, node: Some(found.node), victims: found.victims })
            .collect()
    }

    /// The nodes that an autoscaler could add. It is asked only once nothing else can happen, so it adds no more than
    /// is needed.
    pub fn growth(&mut self, chooser: &mut Chooser) -> Vec<Move> {
        let sim = self.sim;
        let mut spares = sim.supply.next_spares(&self.state.grown);
        spares.retain(|node| {
            !sim.outage.loses_zone || !sim.supply.is_cut_off(sim.overlay.nodes(), &sim.outage.lost, *node)
        });
        if spares.is_empty() {
            return Vec::new();
        }
        let mut classes = Vec::new();
        for id in sim.ids() {
            let pending = self.pending(id, chooser).into_iter().map(|place| self.pod(place).class);
            classes.extend(pending.filter(|class| !sim.overlay.class(*class).is_daemon));
        }
        classes.dedup();
        chooser.charge(sim.workloads.len() / 4 + 2 * classes.len());
        if chooser.is_sampling() {
            chooser.shuffle(&mut spares);
            chooser.shuffle(&mut classes);
        }
        let most = if chooser.is_sampling() { 1 } else { usize::MAX };
        let helps = |node: &NodeId| {
            self.placement.try_out(|placement| {
                sim.plane.cluster.open(placement, *node);
                classes.iter().any(|class| {
                    chooser.charge(15);
                    sim.scheduler.fits_on(placement, Applicant::of(*class), *node)
                })
            })
        };
        spares.into_iter().filter(helps).take(most).map(Move::Grow).collect()
    }
}
