//! The StatefulSet controller. It has two revisions here: whatever is outdated, and the update.

use std::ops::Range;

use smallvec::smallvec;

use super::{Birth, Decision, Flock, Member, Stage, Unit};

#[derive(Debug, Clone, Copy, Default)]
pub struct StatefulSet {
    pub first: u32,
    /// Counted from `first`.
    pub partition: u32,
    pub is_ordered: bool,
    pub is_on_delete: bool,
    /// The revision at which pods below the partition are created.
    pub current: u16,
}

fn is_healthy(pods: &[Member]) -> bool {
    pods.first().is_some_and(|pod| pod.stage == Stage::Ready && !pod.is_doomed)
}

impl StatefulSet {
    pub fn ordinals(&self, unit: &Unit) -> Range<u32> {
        self.first..self.first.saturating_add(unit.desired)
    }

    fn is_below_partition(&self, ordinal: u32) -> bool {
        !self.is_on_delete && ordinal < self.first.saturating_add(self.partition)
    }

    /// Whether it replaces an outdated pod of this ordinal by itself.
    pub fn updates(&self, ordinal: u32) -> bool {
        !self.is_on_delete && !self.is_below_partition(ordinal)
    }

    fn birth(&self, unit: &Unit, ordinal: u32) -> Option<(Birth, u32)> {
        let revision = if self.is_below_partition(ordinal) { self.current } else { unit.newest() };
        Some((unit.birth(revision, ordinal)?, 1))
    }

    pub(super) fn births(&self, unit: &Unit, flock: &Flock) -> Vec<(Birth, u32)> {
        let unhealthy = flock.by_slot(self.ordinals(unit)).filter(|(.., pods)| !is_healthy(pods));
        let reached = unhealthy.take(if self.is_ordered { 1 } else { usize::MAX });
        reached.filter(|(.., pods)| pods.is_empty()).filter_map(|(ordinal, ..)| self.birth(unit, ordinal)).collect()
    }

    pub(super) fn deletions(&self, unit: &Unit, flock: &Flock) -> Vec<Decision> {
        let delete = |at: usize| Decision::Delete(smallvec![at as u32]);
        let replicas: Vec<_> = flock.by_slot(self.ordinals(unit)).collect();
        let mut condemned =
            flock.pods.iter().enumerate().rev().filter(|(_, pod)| !self.ordinals(unit).contains(&pod.slot));
        let mut found = Vec::new();
        if !self.is_ordered {
            found.extend(condemned.filter(|(_, pod)| pod.is_active()).map(|(at, _)| delete(at)));
        } else if !replicas.iter().all(|(.., pods)| is_healthy(pods)) {
            return found;
        } else if let Some((at, highest)) = condemned.next() {
            // An unready pod is removed only when it is the lowest that is unhealthy.
            let may_go = highest.stage == Stage::Ready || condemned.all(|(_, pod)| pod.stage == Stage::Ready);
            return Vec::from_iter((highest.is_active() && may_go).then(|| delete(at)));
        }
        for &(_, at, pods) in replicas.iter().rev().take_while(|(ordinal, ..)| self.updates(*ordinal)) {
            if pods.first().is_some_and(|pod| pod.revision != unit.newest() && pod.is_active()) {
                found.push(delete(at));
                break;
            }
            if !is_healthy(pods) {
                break;
            }
        }
        found
    }

    pub(super) fn arrivals(&self, unit: &Unit) -> Vec<(Birth, u32)> {
        let stays = |pods: &[Member]| pods.first().is_some_and(|pod| pod.is_active() && unit.keeps(pod));
        let replaced = unit.flock.by_slot(self.ordinals(unit)).filter(|(.., pods)| !stays(pods));
        replaced.filter_map(|(ordinal, ..)| self.birth(unit, ordinal)).collect()
    }
}
