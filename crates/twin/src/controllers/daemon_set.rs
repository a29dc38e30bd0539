//! The DaemonSet controller. It has two revisions here: whatever is outdated, and the update.

use smallvec::smallvec;

use super::{Birth, Decision, Flock, Member, Stage, Unit};
use crate::model::NodeId;

#[derive(Debug, Clone, Default)]
pub struct DaemonSet {
    /// The nodes that should have a pod, sorted.
    pub nodes: Vec<NodeId>,
    /// The nodes where its pod may stay though a taint keeps a new one off, sorted.
    pub suffered: Vec<NodeId>,
    pub surge: u32,
    pub unavailable: u32,
    pub is_on_delete: bool,
}

/// A node's pods that are not on their way out, each with its place in the flock.
#[derive(Default)]
struct Pair {
    old: Option<(usize, Stage)>,
    new: Option<(usize, Stage)>,
}

fn delete(at: usize) -> Decision {
    Decision::Delete(smallvec![at as u32])
}

impl DaemonSet {
    pub fn wants(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    pub fn only_suffers(&self, node: NodeId) -> bool {
        self.suffered.binary_search(&node).is_ok()
    }

    pub(super) fn births(&self, unit: &Unit, flock: &Flock) -> Vec<(Birth, u32)> {
        let bare = flock.by_slot(self.nodes.iter().copied()).filter(|(.., pods)| pods.is_empty());
        bare.filter_map(|(node, ..)| Some((unit.birth(unit.newest(), node)?, 1))).collect()
    }

    pub(super) fn decisions(&self, unit: &Unit, flock: &Flock) -> Vec<Decision> {
        let mut wanted = self.nodes.iter().peekable();
        let (mut found, mut candidates, mut in_flight, mut start) = (Vec::new(), Vec::new(), 0, 0);
        let mut covered = 0;
        for pods in flock.pods.chunk_by(|a, b| a.slot == b.slot) {
            let (node, places) = (pods[0].slot, start..start + pods.len());
            start = places.end;
            while wanted.next_if(|other| **other < node).is_some() {}
            let is_wanted = wanted.peek() == Some(&&node);
            covered += usize::from(is_wanted);
            let mut pair = Pair::default();
            for (at, pod) in places.zip(pods).filter(|(_, pod)| pod.is_active()) {
                let held = if pod.revision == unit.newest() { &mut pair.new } else { &mut pair.old };
                if held.is_some() || !(is_wanted || self.only_suffers(node)) {
                    found.push(delete(at));
                } else {
                    *held = Some((at, pod.stage));
                }
            }
            let surged = || unit.birth(unit.newest(), node).map(Decision::Create).filter(|_| is_wanted);
            match (self.surge, pair.old, pair.new) {
                (0, Some(_), Some((at, _))) => found.push(delete(at)),
                _ if self.is_on_delete => {}
                (0, Some((at, Stage::Ready)), None) => candidates.push(delete(at)),
                (0, None, Some((_, Stage::Ready))) => {}
                (0, old, _) => {
                    in_flight += 1;
                    found.extend(old.map(|(at, _)| delete(at)));
                }
                (_, None, _) => {}
                (_, Some((at, Stage::Ready)), None) if !is_wanted => found.push(delete(at)),
                (_, Some((_, Stage::Ready)), None) => candidates.extend(surged()),
                (_, Some(_), None) => found.extend(surged()),
                (_, Some((at, old)), Some((_, new))) => {
                    in_flight += usize::from(new != Stage::Ready);
                    found.extend((new == Stage::Ready || old != Stage::Ready).then(|| delete(at)));
                }
            }
        }
        let has_room = match self.surge {
            0 => in_flight + self.nodes.len() - covered < self.unavailable as usize,
            surge => in_flight < surge as usize,
        };
        if has_room {
            found.append(&mut candidates);
        }
        found
    }

    pub(super) fn arrivals(&self, unit: &Unit) -> Vec<(Birth, u32)> {
        let stays = |pod: &Member| pod.is_active() && (self.is_on_delete || pod.revision == unit.newest());
        let replaced = unit.flock.by_slot(self.nodes.iter().copied()).filter(|(.., pods)| !pods.iter().any(stays));
        replaced.filter_map(|(node, ..)| Some((unit.birth(unit.newest(), node)?, 1))).collect()
    }
}
