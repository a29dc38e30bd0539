//! The Deployment controller: it only ever sets the sizes of its ReplicaSets.

use smallvec::SmallVec;

use super::{Birth, Decision, Flock, Member, NO_SLOT, Stage, Unit};

pub type Sizes = SmallVec<[u32; 4]>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Deployment {
    pub newest: u16,
    pub surge: u32,
    pub unavailable: u32,
    pub recreates: bool,
    /// Also stands for a ReplicaSet on its own.
    pub is_paused: bool,
}

impl Deployment {
    /// Shares out a new replica count before any rollout. `peak` is the replicas plus surge that `sizes` were set for.
    pub fn rescale(&self, desired: u32, peak: u32, sizes: &mut Sizes) {
        let mut active: Vec<_> = (0..sizes.len()).filter(|revision| sizes[*revision] > 0).collect();
        match active[..] {
            [] => {}
            [only] => sizes[only] = desired,
            _ if self.recreates => {}
            _ => {
                let allowed = if desired == 0 { 0 } else { i64::from(desired) + i64::from(self.surge) };
                let total: i64 = sizes.iter().map(|size| i64::from(*size)).sum();
                let mut left = allowed - total;
                // The largest first; among equals the newer grows first, and the older shrinks first.
                active.sort_by_key(|revision| (std::cmp::Reverse(sizes[*revision]), -left.signum() * *revision as i64));
                let scale = allowed as f64 / if peak == 0 { total as f64 } else { f64::from(peak) };
                for &revision in &active {
                    let size = i64::from(sizes[revision]);
                    let share = (size as f64 * scale).round() as i64 - size;
                    let share = if left > 0 {
                        share.min(left)
                    } else if left < 0 {
                        share.max(left)
                    } else {
                        0
                    };
                    sizes[revision] = (size + share).max(0) as u32;
                    left -= share;
                }
                sizes[active[0]] = (i64::from(sizes[active[0]]) + left).max(0) as u32;
            }
        }
    }

    pub(super) fn scale_up(&self, desired: u32, flock: &mut Flock) {
        let newest = self.newest as usize;
        if self.is_paused {
            return;
        }
        let total: u32 = flock.sizes.iter().sum();
        let size = flock.sizes[newest];
        if !self.recreates {
            flock.sizes[newest] = desired.min(size + desired.saturating_add(self.surge).saturating_sub(total));
        } else if total > size {
            flock
                .sizes
                .iter_mut()
                .enumerate()
                .filter(|(revision, _)| *revision != newest)
                .for_each(|(_, size)| *size = 0);
        }
        if self.recreates && flock.pods.iter().all(|pod| pod.revision == self.newest) {
            flock.sizes[newest] = desired;
        }
    }

    /// Whether the sizes still depend on when its new pods get ready.
    pub fn is_rolling(&self, flock: &Flock) -> bool {
        !self.is_paused && !self.recreates && flock.sizes.iter().sum::<u32>() > flock.sizes[self.newest as usize]
    }

    /// One for each number of new pods that it may have seen get ready, the fewest first.
    pub(super) fn scale_downs(&self, desired: u32, flock: &Flock) -> Vec<Decision> {
        if !self.is_rolling(flock) {
            return Vec::new();
        }
        let mut available = flock.count_by_revision(|pod| pod.stage == Stage::Ready);
        let ready = available[self.newest as usize];
        let mut found: Vec<Decision> = Vec::new();
        for unseen in (0..=flock.unseen.min(ready)).rev() {
            available[self.newest as usize] = ready - unseen;
            let sizes = self.scaled_down(desired, &flock.sizes, &available);
            if sizes != flock.sizes
                && !matches!(found.last(), Some(Decision::Resize { sizes: last, .. }) if *last == sizes)
            {
                found.push(Decision::Resize { sizes, unseen });
            }
        }
        found
    }

    fn scaled_down(&self, desired: u32, sizes: &Sizes, available: &Sizes) -> Sizes {
        let (newest, mut after) = (self.newest as usize, sizes.clone());
        let old = || (0..sizes.len()).filter(move |revision| *revision != newest && sizes[*revision] > 0);
        // It waits for a ReplicaSet that still reports more available pods than it should have.
        if old().any(|revision| available[revision] > sizes[revision]) {
            return after;
        }
        let floor = desired.saturating_sub(self.unavailable);
        let not_yet_available = sizes[newest].saturating_sub(available[newest]);
        let mut allowance = sizes.iter().sum::<u32>().saturating_sub(floor + not_yet_available);
        if allowance == 0 {
            return after;
        }
        for revision in old() {
            let cut = allowance.min(sizes[revision] - available[revision]);
            after[revision] -= cut;
            allowance -= cut;
        }
        let mut spare =
            available.iter().zip(sizes).map(|(ready, size)| ready.min(size)).sum::<u32>().saturating_sub(floor);
        for revision in old() {
            let cut = spare.min(after[revision]);
            after[revision] -= cut;
            spare -= cut;
        }
        after
    }

    pub(super) fn arrivals(&self, unit: &Unit) -> Vec<(Birth, u32)> {
        let present = unit.flock.count_by_revision(Member::is_active);
        let due = |revision: u16| {
            let at = revision as usize;
            let size = if !self.is_paused && revision == self.newest { unit.desired } else { unit.flock.sizes[at] };
            Some((unit.birth(revision, NO_SLOT)?, size.checked_sub(present[at]).filter(|due| *due > 0)?))
        };
        (0..unit.revisions.len() as u16).filter_map(due).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_change_in_mid_rollout_is_shared_in_proportion() {
        let mut sizes = Sizes::from_slice(&[8, 5]);
        Deployment { newest: 1, surge: 3, unavailable: 2, ..Deployment::default() }.rescale(15, 13, &mut sizes);
        assert_eq!(sizes[..], [11, 7]);
    }

    #[test]
    fn unavailable_old_pods_go_first_and_never_past_the_floor() {
        let deployment = Deployment { newest: 1, surge: 1, unavailable: 1, ..Deployment::default() };
        let after =
            |sizes: [u32; 2], ready: [u32; 2]| deployment.scaled_down(4, &sizes[..].into(), &ready[..].into()).to_vec();
        assert_eq!(after([4, 1], [4, 0]), [3, 1]);
        assert_eq!(after([3, 2], [3, 0]), [3, 2]);
        assert_eq!(after([4, 1], [1, 1]), [2, 1]);
    }
}
