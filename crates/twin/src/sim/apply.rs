//! What each move does.

use objects::workload::Replacement;

use super::moves::{Move, PodAt};
use super::run::{Record, Run};
use crate::answer::Action;
use crate::cluster::{NodeId, NodeState, PodId, Resident, WorkloadId};
use crate::scheduler::volume_binding;
use crate::workloads::{Decision, Lifetime, NewPod, PodState, Replica};

impl Run<'_> {
    /// Applies the workloads that wait for no step.
    pub(super) fn begin(&mut self) {
        for id in self.sim.ids() {
            if self.sim.workloads[id].applied_by.is_none() {
                self.take_over(id);
            }
            self.settle(id);
        }
        self.apply_steps_at_once();
    }

    pub fn apply(&mut self, next: &Move) {
        match *next {
            Move::Apply { gate } => self.open(gate),
            Move::Decide { workload, ref decision } => {
                self.decide(workload, decision);
                self.settle(workload);
            }
            Move::Terminate(pod) => self.terminate(pod, Action::Terminating),
            Move::Evict(pod) => self.terminate(pod, Action::Evicted),
            Move::Provision { pod, claim, binding } => {
                let class = self.pod(pod).class;
                self.note(|| Record::Claim { class, claim, binding });
                self.placement.bind(self.sim.overlay.class(class).namespace, claim, binding);
            }
            Move::Bind { pod, node } => self.bind(pod, node),
            Move::Preempt { pod, node, ref victims } => self.preempt(pod, node, victims),
            Move::Start(pod) => self.start(pod),
            Move::Leave(pod) => self.leave(pod),
            Move::NextWave => self.begin_wave(),
            Move::Grow(node) => {
                self.state.grown.push(node);
                self.add_node(node);
            }
        }
        if let Some((_, pod)) = next.on_pod() {
            self.settle(pod.workload);
        }
        self.apply_steps_at_once();
    }

    fn apply_steps_at_once(&mut self) {
        if self.shortcuts.apply_at_once {
            // A gate comes after those that it waits for, so one pass opens all that can.
            for gate in 0..self.sim.gates.len() {
                if self.can_open(gate) {
                    self.open(gate);
                }
            }
        }
    }

    fn open(&mut self, index: usize) {
        let gate = &self.sim.gates[index];
        self.state.is_open[index] = true;
        self.note(|| Record::Step(gate.step));
        for &id in &gate.deletes {
            let pods = self.pods_mut(id);
            pods.lifetime = Lifetime::Deleted;
            pods.owed.clear();
            self.settle(id);
        }
        for &id in &gate.applies {
            self.take_over(id);
            self.settle(id);
        }
    }

    fn take_over(&mut self, id: WorkloadId) {
        let controller = &self.sim.workloads[id].controller;
        let pods = self.pods_mut(id);
        pods.lifetime = Lifetime::Applied;
        controller.begin(pods);
    }

    /// Does what follows at once from a change to a workload's pods.
    pub(super) fn settle(&mut self, id: WorkloadId) {
        let workload = &self.sim.workloads[id];
        if self.pods(id).lifetime == Lifetime::Applied {
            workload.controller.adjust(workload, self.pods_mut(id));
        }
        let mut lacks_pods = false;
        for (pod, count) in self.missing(id) {
            // Under a quota, who asks first matters.
            let is_free = self.sim.plane.quotas.charges(pod.class).is_free();
            if self.shortcuts.create_at_once && is_free && self.admits(id, pod) {
                for _ in 0..count {
                    self.create(id, pod);
                }
            } else {
                lacks_pods = true;
            }
        }
        let pods = self.pods_mut(id);
        pods.fewest = pods.fewest.min(pods.ready().saturating_sub(pods.unseen));
        self.touched.push((id, lacks_pods));
    }

    pub(super) fn admits(&self, id: WorkloadId, pod: NewPod) -> bool {
        let charges = self.sim.plane.quotas.charges(pod.class);
        let is_within_quota = if self.state.claimed.contains(&pod.class) {
            !charges.of_pod.iter().any(|charge| self.state.ledger.is_over(charge))
        } else {
            self.state.ledger.admits(charges)
        };
        let is_copy = self.sim.plane.cluster.census.classes.end() > pod.class.index();
        is_within_quota
            && self.pods(id).lifetime != Lifetime::Refused
            && self.sim.outage.refusal(pod.class).is_none()
            && (is_copy || self.sim.workloads[id].revision(pod.revision).refusal.is_none())
    }

    pub(super) fn next_pod_id(&mut self) -> PodId {
        self.state.created += 1;
        PodId::new(self.sim.plane.cluster.snapshot.pods.len() + self.state.created - 1)
    }

    fn create(&mut self, id: WorkloadId, new: NewPod) {
        let pod = Replica::pending(self.next_pod_id(), new);
        let charges = self.sim.plane.quotas.charges(new.class);
        self.state.ledger.book(&charges.of_pod, 1);
        if !charges.of_claims.is_empty() && !self.state.claimed.contains(&new.class) {
            self.state.claimed.push(new.class);
            self.state.ledger.book(&charges.of_claims, 1);
        }
        let pods = self.pods_mut(id);
        pods.pay(new);
        pods.insert(pod);
        self.note_pod(Action::Created, pod);
    }

    pub(super) fn note_pod(&mut self, action: Action, pod: Replica) {
        self.note(|| Record::Pod { action, pod, detail: None });
    }

    fn decide(&mut self, workload: WorkloadId, decision: &Decision) {
        match decision {
            Decision::Resize { sizes, unseen } => {
                let pods = self.pods_mut(workload);
                pods.sizes.clone_from(sizes);
                pods.unseen = *unseen;
            }
            Decision::Create(pod) => self.create(workload, *pod),
            Decision::GiveUp => {
                for (pod, _) in self.missing(workload) {
                    self.note_pod(Action::Refused, Replica::pending(PodId::PHANTOM, pod));
                }
                self.pods_mut(workload).lifetime = Lifetime::Refused;
            }
            Decision::Delete(batch) => {
                let mut batch = batch.clone();
                batch.sort_unstable();
                for at in batch.into_iter().rev() {
                    self.delete(PodAt { workload, at: at as usize });
                }
            }
        }
    }

    fn delete(&mut self, place: PodAt) {
        let pod = self.pod(place);
        let is_picked = self.sim.workloads[place.workload].controller.ranks_pods() && pod.host().is_some();
        if is_picked && (!self.shortcuts.delete_at_once || self.sim.counted.contains(&pod.class)) {
            self.pods_mut(place.workload).change(place.at, |pod| pod.is_doomed = true);
        } else {
            self.terminate(place, Action::Terminating);
        }
    }

    fn set_state(&mut self, place: PodAt, state: PodState) -> Replica {
        let pod = self.pods_mut(place.workload).change(place.at, |pod| {
            pod.state = state;
            pod.is_doomed &= !pod.is_terminating();
        });
        if let Some(resident) = pod.resident() {
            self.placement.update(resident);
        }
        pod
    }

    fn owe_successor(&mut self, id: WorkloadId, pod: &Replica, moment: Replacement) {
        if self.sim.overlay.class(pod.class).replacement == moment && self.sim.workloads[id].copies(self.pods(id), pod)
        {
            self.pods_mut(id).owe(pod.successor(), 1);
        }
    }

    pub(super) fn terminate(&mut self, place: PodAt, action: Action) {
        let pod = *self.pod(place);
        self.note_pod(action, pod);
        self.owe_successor(place.workload, &pod, Replacement::AtOnce);
        if pod.state == PodState::Pending {
            self.nominate(place, None);
            self.remove(place);
            self.owe_successor(place.workload, &pod, Replacement::WhenGone);
        } else if self.sim.is_dead(&self.placement, pod.node) {
            self.state.ledger.book(&self.sim.plane.quotas.charges(pod.class).of_pod, -1);
            self.set_state(place, PodState::Stuck);
        } else {
            self.set_state(place, PodState::Terminating);
        }
    }

    pub(super) fn leave(&mut self, place: PodAt) {
        let pod = self.remove(place);
        if pod.is_terminating() {
            self.note_pod(Action::Gone, pod);
            self.owe_successor(place.workload, &pod, Replacement::WhenGone);
        } else {
            self.note_pod(Action::Finished, pod);
        }
    }

    pub(super) fn remove(&mut self, place: PodAt) -> Replica {
        let pod = self.pods_mut(place.workload).remove(place.at);
        if let Some(resident) = pod.resident() {
            self.placement.remove(resident);
        }
        self.state.ledger.book(&self.sim.plane.quotas.charges(pod.class).of_pod, -1);
        pod
    }

    /// For a pending pod.
    fn nominate(&mut self, place: PodAt, node: Option<NodeId>) {
        let pod = *self.pod(place);
        if let Some(former) = pod.node {
            self.placement.withdraw(former, pod.id);
        }
        if let Some(node) = node {
            self.placement.nominate(node, pod.id, pod.class);
        }
        self.pods_mut(place.workload).change(place.at, |pod| pod.node = node);
    }

    fn bind(&mut self, place: PodAt, node: Option<NodeId>) {
        let sim = self.sim;
        let detail = self.ties(place, node);
        self.nominate(place, None);
        let pod = self.pods_mut(place.workload).change(place.at, |pod| {
            pod.state = PodState::Starting;
            pod.node = node;
        });
        self.note(|| Record::Pod { action: Action::Scheduled, pod, detail });
        if let Some(resident) = pod.resident() {
            let class = sim.overlay.class(pod.class);
            let bindings = volume_binding::bindings_on(sim.scheduler, &self.placement, pod.class, resident.node);
            for (claim, binding) in bindings.unwrap_or_default() {
                self.note(|| Record::Claim { class: pod.class, claim, binding });
                self.placement.bind(class.namespace, claim, binding);
            }
            self.placement.add(resident, class);
            if self.placement.state(resident.node) == NodeState::Draining && !class.is_daemon {
                self.state.latecomers.push(pod.id);
            }
        }
        if self.shortcuts.start_at_once
            && sim.workloads[place.workload].keeps(&pod)
            && !self.is_disk_contested(&pod)
            && self.can_start(&pod)
        {
            self.start(place);
            self.count_late(place);
        }
    }

    /// Whether some other pod may want one of its disks while it has it.
    fn is_disk_contested(&self, pod: &Replica) -> bool {
        let overlay = self.sim.overlay;
        let class = overlay.class(pod.class);
        overlay.claims(pod.class).iter().filter(|mount| mount.one_node).any(|mount| {
            class.replacement != Replacement::WhenGone
                || mount.sharers.iter().any(|other| overlay.class(*other).owner != class.owner)
                || self.placement.pods_of(&mount.sharers).any(|other| Some(other.node) != pod.node)
        })
    }

    /// For a pod that was started at once: its Deployment may go on for a while as if it were not ready.
    fn count_late(&mut self, place: PodAt) {
        let pod = self.pod(place);
        let controller = &self.sim.workloads[place.workload].controller;
        if pod.state == PodState::Ready && controller.watches_readiness(self.pods(place.workload), pod.revision) {
            self.pods_mut(place.workload).unseen += 1;
        }
    }

    fn start(&mut self, place: PodAt) {
        let starts = self.sim.workloads[place.workload].revision(self.pod(place).revision).starts();
        let (state, action) =
            if starts { (PodState::Ready, Action::Ready) } else { (PodState::Failing, Action::Failing) };
        let pod = self.set_state(place, state);
        self.note_pod(action, pod);
    }

    fn preempt(&mut self, place: PodAt, node: Option<NodeId>, victims: &[Resident]) {
        let overlay = self.sim.overlay;
        let priority = overlay.class(self.pod(place).class).priority;
        self.nominate(place, node);
        // Nominees of lower priority lose their place.
        for (id, class) in node.map_or_else(Vec::new, |node| self.placement.nominees(node).to_vec()) {
            if overlay.class(class).priority < priority
                && let Some(outranked) = self.find(id, class)
            {
                self.nominate(outranked, None);
            }
        }
        for victim in victims.iter().filter(|victim| !victim.is_terminating()) {
            let held = self.find(victim.pod, victim.class).unwrap_or_else(|| {
                let workload = self.sim.bystanders();
                let pod = Replica::of(victim, overlay.class(victim.class).is_daemon);
                PodAt { workload, at: self.pods_mut(workload).insert(pod) }
            });
            self.state.preempted.push(*victim);
            self.terminate(held, Action::Preempted);
            self.settle(held.workload);
        }
    }
}
