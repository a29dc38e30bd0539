//! What a drill does to nodes: some are lost at the start, and others are drained in waves.

use objects::api::Phase;

use crate::cluster::{ClassId, NodeId, NodeState, Overlay, Placement, Resident, Status};
use crate::refusal::Refusal;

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
    /// A node that is never emptied is given up for the next. Without a timeout, kubectl waits there for ever.
    pub times_out: bool,

    /// The classes whose pods are not created, since a webhook is down; sorted.
    pub refused: Vec<(ClassId, Refusal)>,
}

/// These happen in this order, once the wave before has emptied its nodes or been given up.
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

pub fn eviction_refusal(overlay: &Overlay<'_>, placement: &Placement, pod: &Resident) -> Option<EvictionRefusal> {
    let never_ran = || overlay.cluster.pod(pod.pod).is_some_and(|pod| pod.phase == Phase::Pending);
    match (pod.status, overlay.budgets(pod.class)) {
        (Status::Starting | Status::Terminating, _) | (_, []) => None,
        (Status::Unready, _) if never_ran() => None,
        (status, [budget]) => (!budget.allows(placement, status == Status::Ready)).then_some(EvictionRefusal::NoBudget),
        _ => Some(EvictionRefusal::SeveralBudgets),
    }
}

impl Outage {
    pub fn is_calm(&self) -> bool {
        self.lost.is_empty() && self.cordoned.is_empty() && self.waves.is_empty()
    }

    pub fn refusal(&self, class: ClassId) -> Option<&Refusal> {
        Some(&self.refused[self.refused.binary_search_by_key(&class, |(class, _)| *class).ok()?].1)
    }

    pub fn strike(&self, placement: &mut Placement) {
        for pod in &self.vanished {
            placement.remove(*pod);
        }
        for node in &self.lost {
            placement.set_state(*node, if self.is_deleted { NodeState::Absent } else { NodeState::Lost });
        }
        for node in &self.cordoned {
            placement.set_state(*node, NodeState::Cordoned);
        }
    }
}
