//! A pod that waits for a node, and the nodes that are still in the running for it.

use super::reason::Reason;
use crate::cluster::{ClassId, NodeId, Placement, PodId};

#[derive(Debug, Clone, Copy)]
pub struct Applicant {
    pub id: PodId,
    pub class: ClassId,
    /// The one node that a DaemonSet made it for.
    pub target: Option<NodeId>,
}

impl Applicant {
    /// One more pod of this class.
    pub fn of(class: ClassId) -> Self {
        Self { id: PodId::PHANTOM, class, target: None }
    }
}

pub struct Sieve<'a> {
    pub nodes: Vec<NodeId>,
    /// The others, by why they dropped out, when that is wanted. A reason may come more than once.
    pub refused: Option<&'a mut Vec<(Reason, Vec<NodeId>)>>,
}

impl Sieve<'_> {
    pub fn of(nodes: Vec<NodeId>) -> Self {
        Self { nodes, refused: None }
    }

    #[inline]
    pub fn keep(&mut self, reason: Reason, passes: impl Fn(NodeId) -> bool) {
        if let Some(refused) = &mut self.refused {
            let Some(first) = self.nodes.iter().position(|node| !passes(*node)) else { return };
            if first == 0 && !self.nodes[1..].iter().any(|node| passes(*node)) {
                return refused.push((reason, std::mem::take(&mut self.nodes)));
            }
            let mut dropped = self.nodes[first..].to_vec();
            let mut kept = first;
            for at in first..self.nodes.len() {
                let node = self.nodes[at];
                self.nodes[kept] = node;
                dropped[at - kept] = node;
                kept += usize::from(passes(node));
            }
            dropped.truncate(self.nodes.len() - kept);
            refused.push((reason, dropped));
            return self.nodes.truncate(kept);
        }
        // Without a branch, since the outcome is too irregular to predict.
        let mut kept = 0;
        for at in 0..self.nodes.len() {
            let node = self.nodes[at];
            self.nodes[kept] = node;
            kept += usize::from(passes(node));
        }
        self.nodes.truncate(kept);
    }

    /// Drops the nodes that hold a pod of these sorted classes.
    pub fn avoid(&mut self, reason: Reason, placement: &Placement, classes: &[ClassId]) {
        if classes.is_empty() {
            return;
        }
        if self.nodes.len() == 1 {
            let is_free = |node| placement.residents(node).iter().all(|pod| classes.binary_search(&pod.class).is_err());
            return self.keep(reason, is_free);
        }
        let mut taken = vec![false; placement.states.len()];
        for pod in placement.pods_of(classes) {
            taken[pod.node] = true;
        }
        self.keep(reason, |node| !taken[node]);
    }
}
