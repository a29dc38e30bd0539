//! What a drill does to nodes: some are lost at the start, and others are drained in waves.

use objects::api::Phase;

use super::Run;
use crate::model::{Board, NodeId, NodeState, Resident, Scene, Standing};

#[derive(Debug, Clone, Default)]
pub struct Outage {
    /// Sorted.
    pub lost: Vec<NodeId>,
    /// The loss is of a place, not of machines that could be made again there.
    pub loses_zone: bool,
    /// The lost nodes' objects are deleted, and with them these pods.
    pub is_deleted: bool,
    pub vanished: Vec<Resident>,
    pub cordoned: Vec<NodeId>,
    pub waves: Vec<Wave>,
    /// An upgrade stops at a node that it cannot empty, where kubectl goes on to the next.
    pub stops_at_failure: bool,
}

/// These happen in this order, once the wave before has emptied its nodes.
#[derive(Debug, Clone, Default)]
pub struct Wave {
    pub remove: Vec<NodeId>,
    pub add: Vec<NodeId>,
    pub drain: Vec<NodeId>,
}

/// Why the Eviction API keeps a pod for now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EvictionRefusal {
    /// A 429, which kubectl retries.
    NoBudget,
    /// A 500, which it does not.
    SeveralBudgets,
}

pub fn eviction_refusal(scene: &Scene<'_>, board: &Board, pod: &Resident) -> Option<EvictionRefusal> {
    let never_ran = || scene.twin.pod(pod.pod).is_some_and(|pod| pod.phase == Phase::Pending);
    match (pod.standing, scene.budgets(pod.class)) {
        (Standing::Starting | Standing::Terminating, _) | (_, []) => None,
        (Standing::Unready, _) if never_ran() => None,
        (standing, [budget]) => {
            (!budget.allows(board, standing == Standing::Ready)).then_some(EvictionRefusal::NoBudget)
        }
        _ => Some(EvictionRefusal::SeveralBudgets),
    }
}

impl Outage {
    pub fn is_calm(&self) -> bool {
        self.lost.is_empty() && self.cordoned.is_empty() && self.waves.is_empty()
    }

    pub fn strike(&self, scene: &Scene<'_>, board: &mut Board) {
        self.vanished.iter().for_each(|pod| board.remove(*pod, scene.class(pod.class)));
        let state = if self.is_deleted { NodeState::Absent } else { NodeState::Lost };
        self.lost.iter().for_each(|node| board.set_state(*node, state));
        self.cordoned.iter().for_each(|node| board.set_state(*node, NodeState::Cordoned));
    }
}

impl Run<'_, '_> {
    /// The pods that a drain of this node still waits for.
    pub fn leftovers(&self, node: NodeId) -> impl Iterator<Item = &Resident> {
        let is_listed =
            |pod: &&Resident| !self.sim.scene.class(pod.class).is_daemon && !self.state.latecomers.contains(&pod.pod);
        self.board.residents(node).iter().filter(is_listed)
    }

    /// Whether the next wave can begin.
    pub(super) fn can_go_on(&self) -> bool {
        let (outage, begun) = (&self.sim.outage, self.state.waves);
        let is_given_up = |pod: &Resident| {
            !outage.stops_at_failure
                && eviction_refusal(self.sim.scene, self.board, pod) == Some(EvictionRefusal::SeveralBudgets)
        };
        let mut draining = outage.waves[..begun].last().into_iter().flat_map(|wave| &wave.drain);
        begun < outage.waves.len() && draining.all(|node| self.leftovers(*node).all(is_given_up))
    }

    /// Whether a run that has ended left a node undrained.
    pub fn is_blocked(&self) -> bool {
        let waves = &self.sim.outage.waves;
        let mut drained = waves.iter().flat_map(|wave| &wave.drain);
        self.state.waves < waves.len() || drained.any(|node| self.leftovers(*node).next().is_some())
    }
}
