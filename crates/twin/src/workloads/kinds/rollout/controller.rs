//! Argo Rollouts' controller. It sets the sizes of its ReplicaSets, stage by stage, and every wait is taken to end well.

use super::canary::{Canary, Pair};
use super::steps::{Course, Stage};
use crate::choice::Chooser;
use crate::workloads::kinds::replica_set::ReplicaSets;
use crate::workloads::pod_set::{PodSet, Sizes};
use crate::workloads::replica::{NewPod, Replica, Slot};
use crate::workloads::workload::{Controller, Decision, NewPods, Rounds, Workload};

#[derive(Debug)]
pub struct Rollout {
    pub newest: u16,
    /// `None` when that is the newest, or there is none yet.
    pub stable: Option<u16>,
    pub counts: Canary,
    pub course: Course,
    /// It goes no further than its one stage, with both sides standing.
    pub is_held: bool,
    pub has_older: bool,
}

impl Rollout {
    fn pair(&self, of: impl Fn(usize) -> u32) -> Pair {
        Pair { canary: of(self.newest.into()), stable: self.stable.map_or(0, |stable| of(stable.into())) }
    }

    fn set(&self, sizes: &mut Sizes, pair: Pair) {
        sizes[usize::from(self.newest)] = pair.canary;
        if let Some(stable) = self.stable {
            sizes[usize::from(stable)] = pair.stable;
        }
    }

    /// The revisions that are neither side's, the newest first.
    fn older(&self, pods: &PodSet) -> impl Iterator<Item = usize> {
        (0..pods.sizes.len()).rev().filter(|at| ![Some(self.newest), self.stable].contains(&Some(*at as u16)))
    }

    fn older_size(&self, pods: &PodSet) -> u32 {
        self.older(pods).map(|at| pods.sizes[at]).sum()
    }

    fn stage(&self, pods: &PodSet) -> &Stage {
        &self.course.stages[pods.stage as usize]
    }

    /// With no router, when `unseen` of the canary's ready pods are not counted yet.
    fn scaled_down(&self, pods: &PodSet, unseen: u32) -> Sizes {
        let ready = |at: usize| pods.of_revision(at).ready - if at == usize::from(self.newest) { unseen } else { 0 };
        let mut sizes = pods.sizes.clone();
        if self.older_size(pods) == 0 {
            let pair = self.counts.shrunk(self.pair(|at| sizes[at]), self.pair(ready), self.stage(pods).sizes);
            self.set(&mut sizes, pair);
            return sizes;
        }
        let available: u32 = (0..sizes.len()).map(|at| ready(at).min(sizes[at])).sum();
        let mut spare = available.saturating_sub(self.counts.fewest_available());
        for at in self.older(pods) {
            let healthy = sizes[at].min(ready(at));
            sizes[at] = healthy.saturating_sub(spare);
            spare -= healthy - sizes[at];
        }
        sizes
    }

    /// The most pods that its ReplicaSets are set to at once.
    pub fn peak(&self, pods: &PodSet) -> u32 {
        let mut before = self.pair(|at| pods.sizes[at]);
        let mut older = self.older_size(pods);
        let mut peak: u32 = pods.sizes.iter().sum();
        for Stage { sizes, .. } in &self.course.stages {
            let needed = if self.counts.is_routed {
                sizes.canary + sizes.stable + if self.stable.is_none() { older } else { 0 }
            } else {
                self.counts.most_pods().min(before.canary.max(sizes.canary) + before.stable.max(sizes.stable) + older)
            };
            peak = peak.max(needed);
            (before, older) = (*sizes, 0);
        }
        peak
    }
}

impl Controller for Rollout {
    fn newest(&self, _workload: &Workload) -> u16 {
        self.newest
    }

    fn adjust(&self, _workload: &Workload, pods: &mut PodSet) {
        loop {
            let target = self.stage(pods).sizes;
            let is_ready = pods.of_revision(self.newest.into()).ready >= target.canary;
            let mut sizes = target;
            if !self.counts.is_routed {
                sizes = self.counts.grown(self.pair(|at| pods.sizes[at]), self.older_size(pods), target);
            } else if is_ready || self.stable.is_some() {
                // No traffic goes to them any more.
                for at in Vec::from_iter(self.older(pods)) {
                    pods.sizes[at] = 0;
                }
            }
            self.set(&mut pods.sizes, sizes);
            let active = self.pair(|at| pods.of_revision(at).active);
            let has_shrunk = active.canary <= target.canary && active.stable <= target.stable;
            let is_over = is_ready && has_shrunk && sizes == target && self.older_size(pods) == 0;
            if !is_over || pods.stage as usize + 1 == self.course.stages.len() {
                return;
            }
            pods.stage += 1;
            pods.unseen = 0;
        }
    }

    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods {
        ReplicaSets.missing(workload, pods)
    }

    fn decisions(&self, workload: &Workload, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        let mut found = Vec::new();
        let most_unseen = pods.unseen.min(pods.of_revision(self.newest.into()).ready);
        for unseen in (0..=most_unseen).rev().filter(|_| !self.counts.is_routed) {
            let sizes = self.scaled_down(pods, unseen);
            let is_repeat = matches!(found.last(), Some(Decision::Resize { sizes: last, .. }) if *last == sizes);
            if sizes != pods.sizes && !is_repeat {
                found.push(Decision::Resize { sizes, unseen });
            }
        }
        found.append(&mut ReplicaSets.decisions(workload, pods, chooser));
        found
    }

    fn keeps(&self, _workload: &Workload, pod: &Replica) -> bool {
        let end = self.course.stages[0].sizes;
        if !self.is_held {
            return pod.revision == self.newest;
        }
        (pod.revision == self.newest && end.canary > 0) || (Some(pod.revision) == self.stable && end.stable > 0)
    }

    fn ranks_pods(&self) -> bool {
        true
    }

    fn watches_readiness(&self, pods: &PodSet, revision: u16) -> bool {
        let has_surplus =
            self.older_size(pods) > 0 || self.pair(|at| pods.sizes[at]).stable > self.stage(pods).sizes.stable;
        revision == self.newest && !self.counts.is_routed && has_surplus
    }

    fn arrivals(&self, workload: &Workload) -> NewPods {
        let pods = &workload.pods;
        let mut counts: Sizes =
            (0..pods.sizes.len()).map(|at| pods.sizes[at].saturating_sub(pods.of_revision(at).active)).collect();
        let mut added = self.pair(|at| counts[at]);
        let mut before = self.pair(|at| pods.sizes[at]);
        // Over its limit, either side may be cut and then grow again.
        if !self.counts.is_routed && self.stable.is_some() && before.canary + before.stable > self.counts.most_pods() {
            before = Pair::default();
        }
        for Stage { sizes, .. } in &self.course.stages {
            added.canary = added.canary.saturating_add(sizes.canary.saturating_sub(before.canary));
            added.stable = added.stable.saturating_add(sizes.stable.saturating_sub(before.stable));
            before = *sizes;
        }
        self.set(&mut counts, added);
        let due = (0..).zip(counts).filter(|(_, count)| *count > 0);
        due.filter_map(|(revision, count)| Some((workload.new_pod(revision, Slot::Any)?, count))).collect()
    }

    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>> {
        let mut all = ReplicaSets.creations(workload)?;
        all.extend(self.arrivals(workload).into_iter().map(|(pod, _)| pod));
        Some(all)
    }

    fn most_in_slot(&self, workload: &Workload) -> u32 {
        self.peak(&workload.pods)
    }

    fn rounds(&self, workload: &Workload) -> Rounds {
        let mut ready = workload.pods.of_revision(self.newest.into()).ready;
        let mut starts = 0;
        for stage in &self.course.stages {
            starts += u32::from(stage.sizes.canary > ready);
            ready = stage.sizes.canary;
        }
        Rounds::new(starts, 0)
    }

    fn pause_seconds(&self) -> u32 {
        self.course.pause_seconds
    }

    fn position(&self, pods: &PodSet) -> Option<String> {
        let Stage { sizes: Pair { canary, stable }, place } = self.stage(pods);
        self.stable.map(|_| format!("it stops at {place}, which takes {canary} new and {stable} stable pods"))
    }

    fn waits_for_outdated(&self) -> Option<&'static str> {
        (self.has_older && !self.counts.is_routed).then_some("an abandoned canary goes only when enough pods are ready")
    }
}
