//! The StatefulSet controller.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::choice::Chooser;
use crate::workloads::pod_set::PodSet;
use crate::workloads::replica::{NewPod, PodState, Replica, Slot};
use crate::workloads::workload::{Controller, Decision, NewPods, Rounds, Workload};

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
    /// `None` while the feature gate is off.
    pub max_unavailable: Option<u32>,
    /// In parallel, an outdated pod that is down already is replaced whatever `max_unavailable` says.
    pub mends_first: bool,
}

fn is_healthy(pods: &[Replica]) -> bool {
    pods.first().is_some_and(|pod| pod.state == PodState::Ready && !pod.is_doomed)
}

pub fn is_among(slot: Slot, ordinals: Range<u32>) -> bool {
    slot.ordinal().is_some_and(|ordinal| ordinals.contains(&ordinal))
}

impl StatefulSet {
    /// Its revisions in a plan: the last that completed, any that were begun since, and the one that it is heading for.
    pub const CURRENT: u16 = 0;
    pub const ABANDONED: u16 = 1;
    pub const UPDATE: u16 = 2;

    /// With no partition, as many ordinals are created at the current revision as it has pods.
    pub fn implied_partition(&self, end: u32, pods: &[Replica]) -> u32 {
        if !self.lacks_partition {
            return self.first;
        }
        // In parallel, the pods past the end are the first to be deleted.
        let counts = |pod: &&Replica| {
            pod.revision == Self::CURRENT && pod.is_active() && (self.is_ordered || is_among(pod.slot, self.first..end))
        };
        self.first.saturating_add(pods.iter().filter(counts).count() as u32).min(end)
    }

    /// Whether it replaces an outdated pod in this slot by itself.
    pub fn updates(&self, slot: Slot) -> bool {
        !self.is_on_delete && !self.is_below_partition(slot)
    }

    fn ordinals(&self, workload: &Workload) -> Range<u32> {
        self.first..self.first.saturating_add(workload.desired)
    }

    fn slots(&self, workload: &Workload) -> impl Iterator<Item = Slot> + use<> {
        self.ordinals(workload).map(Slot::Ordinal)
    }

    fn is_below_partition(&self, slot: Slot) -> bool {
        !self.is_on_delete && slot < Slot::Ordinal(self.first.saturating_add(self.partition))
    }

    /// The outdated pods that go together: from the highest ordinal down, until `most` ordinals have no ready pod.
    fn next_batch(&self, workload: &Workload, replicas: &[(Slot, usize, &[Replica])], most: u32) -> Option<Decision> {
        let down = replicas.iter().filter(|(.., pods)| !is_healthy(pods)).count();
        let is_outdated = |pod: &Replica| pod.revision != workload.newest() && pod.is_active();
        let updated = replicas.iter().rev().take_while(|(slot, ..)| self.updates(*slot));
        let outdated = updated.filter(|(.., pods)| pods.first().is_some_and(is_outdated));
        let (free, counted): (Vec<_>, Vec<_>) = outdated.partition(|(.., pods)| self.mends_first && !is_healthy(pods));
        let going = free.into_iter().chain(counted.into_iter().take((most as usize).saturating_sub(down)));
        let going: SmallVec<_> = going.map(|(_, at, _)| at as u32).collect();
        (!going.is_empty()).then_some(Decision::Delete(going))
    }

    fn new_pod(&self, workload: &Workload, slot: Slot) -> Option<NewPod> {
        workload.new_pod(if self.is_below_partition(slot) { self.current } else { workload.newest() }, slot)
    }
}

impl Controller for StatefulSet {
    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods {
        let unhealthy = pods.by_slot(self.slots(workload)).filter(|(.., pods)| !is_healthy(pods));
        let reached = unhealthy.take(if self.is_ordered { 1 } else { usize::MAX });
        let boundary = Slot::Ordinal(self.implied_partition(self.ordinals(workload).end, pods.all()));
        let mut missing = Vec::new();
        for (slot, ..) in reached.filter(|(.., pods)| pods.is_empty()) {
            let old = if slot < boundary { workload.new_pod(Self::CURRENT, slot) } else { None };
            missing.extend(old.or_else(|| self.new_pod(workload, slot)).map(|pod| (pod, 1)));
        }
        missing
    }

    fn decisions(&self, workload: &Workload, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        chooser.charge(pods.all().len());
        // Each pass creates first, and ends there if a creation fails.
        if !self.is_ordered && !self.missing(workload, pods).is_empty() {
            return Vec::new();
        }
        let delete = |at: usize| Decision::Delete(smallvec![at as u32]);
        let replicas: Vec<_> = pods.by_slot(self.slots(workload)).collect();
        let mut condemned =
            pods.all().iter().enumerate().rev().filter(|(_, pod)| !is_among(pod.slot, self.ordinals(workload)));
        let mut found = Vec::new();
        if !self.is_ordered {
            found.extend(condemned.filter(|(_, pod)| pod.is_active()).map(|(at, _)| delete(at)));
        } else if !replicas.iter().all(|(.., pods)| is_healthy(pods)) {
            return found;
        } else if let Some((at, highest)) = condemned.next() {
            // An unready pod is removed only when it is the lowest that is unhealthy.
            let may_go = highest.state == PodState::Ready || condemned.all(|(_, pod)| pod.state == PodState::Ready);
            return Vec::from_iter((highest.is_active() && may_go).then(|| delete(at)));
        }
        if let Some(most) = self.max_unavailable {
            found.extend(self.next_batch(workload, &replicas, most));
            return found;
        }
        for &(_, at, pods) in replicas.iter().rev().take_while(|(slot, ..)| self.updates(*slot)) {
            if pods.first().is_some_and(|pod| pod.revision != workload.newest() && pod.is_active()) {
                found.push(delete(at));
                break;
            }
            if !is_healthy(pods) {
                break;
            }
        }
        found
    }

    fn keeps(&self, workload: &Workload, pod: &Replica) -> bool {
        is_among(pod.slot, self.ordinals(workload)) && (pod.revision == workload.newest() || !self.updates(pod.slot))
    }

    fn arrivals(&self, workload: &Workload) -> NewPods {
        let mut all = Vec::new();
        for (slot, _, pods) in workload.pods.by_slot(self.slots(workload)) {
            if pods.first().is_some_and(|pod| pod.is_active() && workload.keeps(pod)) {
                continue;
            }
            if self.lacks_partition && !pods.iter().any(Replica::is_active) {
                all.extend(workload.new_pod(Self::CURRENT, slot));
            }
            all.extend(self.new_pod(workload, slot));
        }
        all.into_iter().map(|pod| (pod, 1)).collect()
    }

    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>> {
        let mut all = Vec::new();
        for slot in self.slots(workload) {
            if self.lacks_partition {
                all.extend(workload.new_pod(Self::CURRENT, slot));
            }
            all.push(self.new_pod(workload, slot)?);
        }
        Some(all)
    }

    fn most_in_slot(&self, _workload: &Workload) -> u32 {
        1
    }

    fn forerunners<'a>(&self, workload: &'a Workload, pod: NewPod) -> &'a [Replica] {
        workload.pods.in_slot(pod.slot)
    }

    fn rounds(&self, workload: &Workload) -> Rounds {
        let arrivals = self.arrivals(workload);
        let replaced = arrivals.iter().filter(|(pod, _)| is_healthy(workload.pods.in_slot(pod.slot))).count() as u32;
        // A batch stops together, and in order it still starts one pod at a time.
        let replaced = replaced.div_ceil(self.max_unavailable.unwrap_or(1));
        if self.is_ordered {
            return Rounds::new(arrivals.len() as u32, replaced);
        }
        let starts = replaced.max(u32::from(!arrivals.is_empty()));
        Rounds { starts, settlings: starts.min(1), stops: replaced }
    }

    fn waits_for_exit(&self) -> Option<&'static str> {
        Some("a StatefulSet does not replace a pod until it is gone")
    }

    fn waits_for_outdated(&self) -> Option<&'static str> {
        Some(match self.max_unavailable {
            Some(_) if !self.is_ordered => {
                "it counts against the StatefulSet's maxUnavailable, even with a fixed template"
            }
            _ => "an ordered StatefulSet waits for it to be ready, even with a fixed template",
        })
    }
}
