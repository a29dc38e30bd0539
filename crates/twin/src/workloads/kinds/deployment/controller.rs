//! The Deployment controller: it only ever sets the sizes of its ReplicaSets.

use crate::choice::Chooser;
use crate::workloads::kinds::replica_set::{ReplicaSets, short_of};
use crate::workloads::pod_set::{PodSet, Sizes};
use crate::workloads::replica::{NewPod, Replica, Slot};
use crate::workloads::workload::{Controller, Decision, NewPods, Rounds, Workload};

#[derive(Debug, Clone, Copy, Default)]
pub struct Deployment {
    pub newest: u16,
    pub surge: u32,
    pub unavailable: u32,
    pub recreates: bool,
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

    /// Whether the sizes still depend on when its new pods get ready.
    fn is_rolling(&self, pods: &PodSet) -> bool {
        !self.is_paused && !self.recreates && pods.sizes.iter().sum::<u32>() > pods.sizes[self.newest as usize]
    }

    /// One for each number of new pods that it may have seen get ready, the fewest first.
    fn scale_downs(&self, desired: u32, pods: &PodSet) -> Vec<Decision> {
        if !self.is_rolling(pods) {
            return Vec::new();
        }
        let mut available: Sizes = (0..pods.sizes.len()).map(|revision| pods.of_revision(revision).ready).collect();
        let ready = available[self.newest as usize];
        let mut found: Vec<Decision> = Vec::new();
        for unseen in (0..=pods.unseen.min(ready)).rev() {
            available[self.newest as usize] = ready - unseen;
            let sizes = self.scaled_down(desired, &pods.sizes, &available);
            if sizes != pods.sizes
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
}

impl Controller for Deployment {
    fn newest(&self, _workload: &Workload) -> u16 {
        self.newest
    }

    /// Scales the new ReplicaSet up.
    fn adjust(&self, workload: &Workload, pods: &mut PodSet) {
        if self.is_paused {
            return;
        }
        let newest = usize::from(self.newest);
        let size = pods.sizes[newest];
        if self.recreates {
            let has_old_pods = (pods.of_revision(newest).all as usize) < pods.all().len();
            pods.sizes.fill(0);
            pods.sizes[newest] = if has_old_pods { size } else { workload.desired };
        } else {
            let room = workload.desired.saturating_add(self.surge).saturating_sub(pods.sizes.iter().sum());
            pods.sizes[newest] = workload.desired.min(size + room);
        }
    }

    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods {
        ReplicaSets.missing(workload, pods)
    }

    fn decisions(&self, workload: &Workload, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        let mut all = self.scale_downs(workload.desired, pods);
        all.append(&mut ReplicaSets.decisions(workload, pods, chooser));
        all
    }

    fn keeps(&self, _workload: &Workload, pod: &Replica) -> bool {
        pod.revision == self.newest || self.is_paused
    }

    fn ranks_pods(&self) -> bool {
        true
    }

    fn watches_readiness(&self, pods: &PodSet, revision: u16) -> bool {
        revision == self.newest && self.is_rolling(pods)
    }

    fn arrivals(&self, workload: &Workload) -> NewPods {
        let due = |(revision, size): (u16, &u32)| {
            if !self.is_paused && revision == self.newest { workload.desired } else { *size }
        };
        short_of(workload, &workload.pods, (0..).zip(&workload.pods.sizes).map(due))
    }

    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>> {
        let mut all = ReplicaSets.creations(workload)?;
        if !self.is_paused && workload.desired > 0 {
            all.push(workload.new_pod(self.newest, Slot::Any)?);
        }
        Some(all)
    }

    fn most_in_slot(&self, workload: &Workload) -> u32 {
        let has_old_sets = (0..).zip(&workload.pods.sizes).any(|(at, size)| at != self.newest && *size > 0);
        let surge = if has_old_sets && !self.recreates && !self.is_paused { self.surge } else { 0 };
        ReplicaSets.most_in_slot(workload).max(workload.desired.saturating_add(surge))
    }

    /// With one more than its replicas ready, it would scale a ReplicaSet down.
    fn most_ready_at_a_stop(&self, workload: &Workload) -> u32 {
        if self.is_paused { self.most_in_slot(workload) } else { workload.desired }
    }

    fn forerunners<'a>(&self, workload: &'a Workload, pod: NewPod) -> &'a [Replica] {
        let starts_empty = workload.pods.sizes[usize::from(self.newest)] == 0;
        let waits = self.recreates && !self.is_paused && pod.revision == self.newest && starts_empty;
        if waits { workload.pods.all() } else { &[] }
    }

    fn rounds(&self, workload: &Workload) -> Rounds {
        let pods = &workload.pods;
        let new: u32 = self.arrivals(workload).iter().map(|(_, count)| count).sum();
        let old = pods.ready() - pods.of_revision(self.newest.into()).ready;
        if new == 0 || old == 0 || self.is_paused || self.recreates {
            return Rounds::new(new.min(1), u32::from(self.recreates && new > 0 && old > 0));
        }
        // Only so many new pods can be on their way at once, and at first also those that the present ones fall short by.
        let width = self.surge.saturating_add(self.unavailable).max(1);
        let short = workload.desired.saturating_sub(self.unavailable).saturating_sub(pods.ready());
        Rounds::new(new.saturating_sub(short).div_ceil(width).max(1), 0)
    }

    fn waits_for_exit(&self) -> Option<&'static str> {
        self.recreates.then_some("Recreate waits until every old pod is gone")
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
