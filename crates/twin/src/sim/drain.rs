//! The waves of a drain or an upgrade, as they go by.

use super::moves::{Move, PodAt};
use super::outage::{EvictionRefusal, eviction_refusal};
use super::run::{Record, Run};
use crate::answer::Action;
use crate::cluster::{NodeId, NodeState, Resident};
use crate::workloads::Replica;

impl Run<'_> {
    /// The pods that a drain of this node still waits for.
    pub fn leftovers(&self, node: NodeId) -> impl Iterator<Item = &Resident> {
        let is_listed =
            |pod: &&Resident| !self.sim.overlay.class(pod.class).is_daemon && !self.state.latecomers.contains(&pod.pod);
        self.placement.residents(node).iter().filter(is_listed)
    }

    /// Whether the next wave can begin.
    pub(super) fn can_go_on(&self) -> bool {
        let outage = &self.sim.outage;
        let is_given_up = |pod: &Resident| {
            eviction_refusal(self.sim.overlay, &self.placement, pod) == Some(EvictionRefusal::SeveralBudgets)
        };
        let mut draining = outage.waves[..self.state.waves].last().into_iter().flat_map(|wave| &wave.drain);
        self.state.waves < outage.waves.len() && draining.all(|node| self.leftovers(*node).all(is_given_up))
    }

    /// For when nothing else can happen: the drain times out and goes on, so that one run meets every blocker.
    pub fn giving_up(&self) -> Option<Move> {
        (self.sim.outage.times_out && self.state.waves < self.sim.outage.waves.len()).then_some(Move::NextWave)
    }

    /// Whether a run that has ended left a node undrained.
    pub fn is_blocked(&self) -> bool {
        let waves = &self.sim.outage.waves;
        let mut drained = waves.iter().flat_map(|wave| &wave.drain);
        self.state.waves < waves.len() || drained.any(|node| self.leftovers(*node).next().is_some())
    }

    pub(super) fn begin_wave(&mut self) {
        let (begun, rest) = self.sim.outage.waves.split_at(self.state.waves);
        let wave = &rest[0];
        self.state.waves += 1;
        // A node that was not emptied keeps its pods, and its cordon.
        for &node in begun.last().into_iter().flat_map(|last| &last.drain) {
            if self.leftovers(node).next().is_some() {
                self.placement.set_state(node, NodeState::Cordoned);
            } else if wave.remove.contains(&node) {
                self.remove_node(node);
            }
        }
        for &node in &wave.add {
            self.add_node(node);
        }
        for &node in &wave.drain {
            if self.placement.state(node) == NodeState::Present {
                self.note(|| Record::Node { action: Action::NodeCordoned, node });
            }
            self.placement.set_state(node, NodeState::Draining);
            for pod in self.sorted_residents(node) {
                self.touched.extend(self.sim.workload_of.get(&pod.class).map(|id| (*id, false)));
            }
        }
    }

    /// Its daemons come with it, and join their DaemonSets where those are simulated.
    pub(super) fn add_node(&mut self, node: NodeId) {
        let sim = self.sim;
        self.placement.set_state(node, NodeState::Present);
        self.note(|| Record::Node { action: Action::NodeAdded, node });
        for &class in sim.overlay.nodes().addition(node).iter().flat_map(|added| &added.daemons) {
            let mut daemon = Resident::phantom(class, node);
            let set = sim.workload_of.get(&class).filter(|id| sim.workloads[**id].controller.copies_pods());
            if let Some(&id) = set {
                daemon.pod = self.next_pod_id();
                self.state.ledger.book(&sim.plane.quotas.charges(class).of_pod, 1);
                self.pods_mut(id).insert(Replica::of(&daemon, true));
            }
            self.placement.add(daemon, sim.overlay.class(class));
        }
    }

    /// Its daemons and latecomers go with it, whatever their budgets say.
    fn remove_node(&mut self, node: NodeId) {
        for resident in self.sorted_residents(node) {
            let class = self.sim.overlay.class(resident.class);
            let Some(place) = self.find(resident.pod, resident.class) else {
                self.placement.remove(resident);
                continue;
            };
            if class.is_daemon {
                self.remove(place);
            } else {
                self.lose(place);
            }
            self.settle(place.workload);
        }
        self.placement.set_state(node, NodeState::Absent);
        self.note(|| Record::Node { action: Action::NodeRemoved, node });
    }

    fn lose(&mut self, place: PodAt) {
        if !self.pod(place).is_terminating() {
            self.terminate(place, Action::Terminating);
        }
        self.leave(place);
    }

    fn sorted_residents(&self, node: NodeId) -> Vec<Resident> {
        let mut pods = self.placement.residents(node).to_vec();
        pods.sort_unstable_by_key(|pod| (pod.pod, pod.class));
        pods
    }
}
