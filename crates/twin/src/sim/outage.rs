//! What a drill does to nodes: some are lost at the start, and others are drained in waves.

use objects::api::Phase;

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

    /// The pods that a drain of this node still waits for.
    pub fn leftovers<'a>(scene: &'a Scene<'_>, board: &'a Board, node: NodeId) -> impl Iterator<Item = &'a Resident> {
        board.residents(node).iter().filter(|pod| !scene.class(pod.class).is_daemon)
    }

    /// Whether the next wave can begin when this many have.
    pub fn can_go_on(&self, scene: &Scene<'_>, board: &Board, begun: usize) -> bool {
        let is_given_up = |pod: &Resident| {
            !self.stops_at_failure && eviction_refusal(scene, board, pod) == Some(EvictionRefusal::SeveralBudgets)
        };
        let mut draining = self.waves[..begun].last().into_iter().flat_map(|wave| &wave.drain);
        begun < self.waves.len() && draining.all(|node| Self::leftovers(scene, board, *node).all(is_given_up))
    }

    /// Whether a run that has ended with this many waves begun left a node undrained.
    pub fn is_blocked(&self, scene: &Scene<'_>, board: &Board, begun: usize) -> bool {
        let mut drained = self.waves.iter().flat_map(|wave| &wave.drain);
        begun < self.waves.len() || drained.any(|node| Self::leftovers(scene, board, *node).next().is_some())
    }
}
