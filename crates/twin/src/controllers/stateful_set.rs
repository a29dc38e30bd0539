//! The StatefulSet controller.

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
    /// `type: RollingUpdate` with no `rollingUpdate`, to which the API server gives no default.
    pub lacks_partition: bool,
    /// The revision at which pods below the partition are created.
    pub current: u16,
}

fn is_healthy(pods: &[Member]) -> bool {
    pods.first().is_some_and(|pod| pod.stage == Stage::Ready && !pod.is_doomed)
}

impl StatefulSet {
    /// Its revisions in a plan: the last that completed, any that were begun since, and the one that it is heading for.
    pub const CURRENT: u16 = 0;
    pub const ABANDONED: u16 = 1;
    pub const UPDATE: u16 = 2;

    /// With no partition, as many ordinals are created at the current revision as it has pods.
    pub fn implied_partition(&self, end: u32, pods: &[Member]) -> u32 {
        // In parallel, the pods past the end are the first to be deleted.
        let counts = |pod: &&Member| {
            pod.revision == Self::CURRENT
                && pod.is_active()
                && (self.is_ordered || (self.first..end).contains(&pod.slot))
        };
        let count = if self.lacks_partition { pods.iter().filter(counts).count() as u32 } else { 0 };
        self.first.saturating_add(count).min(end)
    }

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
        let boundary = self.implied_partition(self.ordinals(unit).end, &flock.pods);
        let birth = |ordinal| {
            let old = unit.birth(Self::CURRENT, ordinal).filter(|_| ordinal < boundary);
            old.map(|birth| (birth, 1)).or_else(|| self.birth(unit, ordinal))
        };
        reached.filter(|(.., pods)| pods.is_empty()).filter_map(|(ordinal, ..)| birth(ordinal)).collect()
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
        let births = |(ordinal, _, pods): (u32, usize, &[Member])| {
            let may_return = self.lacks_partition && !pods.iter().any(Member::is_active);
            let old = unit.birth(Self::CURRENT, ordinal).filter(|_| may_return);
            old.map(|birth| (birth, 1)).into_iter().chain(self.birth(unit, ordinal))
        };
        replaced.flat_map(births).collect()
    }
}
