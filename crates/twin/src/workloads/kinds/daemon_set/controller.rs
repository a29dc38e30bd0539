//! The DaemonSet controller. It has two revisions here: whatever is outdated, and the update.

use smallvec::smallvec;

use crate::choice::Chooser;
use crate::cluster::NodeId;
use crate::workloads::kinds::replica_set::{Batch, break_tie};
use crate::workloads::pod_set::PodSet;
use crate::workloads::replica::{NewPod, PodState, Replica, Slot};
use crate::workloads::workload::{Controller, Decision, NewPods, Rounds, Workload};

#[derive(Debug, Clone, Default)]
pub struct DaemonSet {
    /// The nodes that should have a pod, sorted.
    pub nodes: Vec<Slot>,
    /// The nodes where its pod may stay though a taint keeps a new one off, sorted.
    pub suffered: Vec<Slot>,
    pub surge: u32,
    pub unavailable: u32,
    pub is_on_delete: bool,
    pub has_quota: bool,
}

/// A node's pods that are not on their way out, each with its place in the set.
#[derive(Default)]
struct Pair {
    old: Option<(usize, PodState)>,
    new: Option<(usize, PodState)>,
}

fn delete(at: usize) -> Decision {
    Decision::Delete(smallvec![at as u32])
}

impl DaemonSet {
    fn wants(&self, node: Slot) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    fn only_suffers(&self, node: Slot) -> bool {
        self.suffered.binary_search(&node).is_ok()
    }
}

impl Controller for DaemonSet {
    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods {
        let bare = pods.by_slot(self.nodes.iter().copied()).filter(|(.., pods)| pods.is_empty());
        bare.filter_map(|(node, ..)| Some((workload.new_pod(workload.newest(), node)?, 1))).collect()
    }

    fn decisions(&self, workload: &Workload, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        chooser.charge(2 * pods.all().len());
        let mut wanted = self.nodes.iter().peekable();
        // What it does at once, and what it does only within its limits.
        let mut found = Vec::new();
        let mut candidates = Vec::new();
        // Without surge, the outdated pods that go whatever its limit is, and those that count against it.
        let (mut unready, mut ready) = (Batch::new(), Vec::new());
        let mut in_flight = 0;
        let mut start = 0;
        let mut covered = 0;
        for pods in pods.all().chunk_by(|a, b| a.slot == b.slot) {
            let (node, places) = (pods[0].slot, start..start + pods.len());
            start = places.end;
            while wanted.next_if(|other| **other < node).is_some() {}
            let is_wanted = wanted.peek() == Some(&&node);
            covered += usize::from(is_wanted);
            let mut pair = Pair::default();
            for (at, pod) in places.zip(pods).filter(|(_, pod)| pod.is_active()) {
                let held = if pod.revision == workload.newest() { &mut pair.new } else { &mut pair.old };
                if held.is_some() || !(is_wanted || self.only_suffers(node)) {
                    found.push(delete(at));
                } else {
                    *held = Some((at, pod.state));
                }
            }
            let surged = || workload.new_pod(workload.newest(), node).map(Decision::Create).filter(|_| is_wanted);
            match (self.surge, pair.old, pair.new) {
                (0, Some(_), Some((at, _))) => found.push(delete(at)),
                _ if self.is_on_delete => {}
                (0, Some((at, PodState::Ready)), None) => ready.push(at as u32),
                (0, None, Some((_, PodState::Ready))) => {}
                (0, old, _) => {
                    in_flight += 1;
                    unready.extend(old.map(|(at, _)| at as u32));
                }
                (_, None, _) => {}
                (_, Some((at, PodState::Ready)), None) if !is_wanted => found.push(delete(at)),
                (_, Some((_, PodState::Ready)), None) => candidates.extend(surged()),
                (_, Some(_), None) => found.extend(surged()),
                (_, Some((at, old)), Some((_, new))) => {
                    in_flight += usize::from(new != PodState::Ready);
                    found.extend((new == PodState::Ready || old != PodState::Ready).then(|| delete(at)));
                }
            }
        }
        if in_flight < self.surge as usize {
            found.append(&mut candidates);
        }
        let bare = self.nodes.len() - covered;
        let room = (self.unavailable as usize).saturating_sub(in_flight + bare).min(ready.len());
        if !self.has_quota && workload.revision(workload.newest()).refusal.is_none() {
            // Every pod is created when it is wanted, so one deletion at a time ends as any batch would.
            let going = unready.into_iter().chain(ready.into_iter().filter(|_| room > 0));
            found.extend(going.map(|at| delete(at as usize)));
        } else if bare == 0 && unready.len() + room > 0 {
            // Each pass creates first, and ends there if a creation fails.
            let size = unready.len() + room;
            found.extend(break_tie(pods, unready, ready, size, chooser).into_iter().map(Decision::Delete));
        }
        found
    }

    fn keeps(&self, workload: &Workload, pod: &Replica) -> bool {
        self.wants(pod.slot) && (pod.revision == workload.newest() || self.is_on_delete)
    }

    /// A pod that may stay on a node where no new one would go is left alone.
    fn counts(&self, pod: &Replica) -> bool {
        !self.only_suffers(pod.slot)
    }

    fn role_of(&self, node: NodeId) -> u8 {
        u8::from(self.wants(Slot::Node(node))) + 2 * u8::from(self.only_suffers(Slot::Node(node)))
    }

    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>> {
        self.nodes.iter().map(|node| workload.new_pod(workload.newest(), *node)).collect()
    }

    fn most_in_slot(&self, _workload: &Workload) -> u32 {
        if self.surge > 0 { 2 } else { 1 }
    }

    fn forerunners<'a>(&self, workload: &'a Workload, pod: NewPod) -> &'a [Replica] {
        if self.surge == 0 { workload.pods.in_slot(pod.slot) } else { &[] }
    }

    fn rounds(&self, workload: &Workload) -> Rounds {
        let arrivals = self.arrivals(workload);
        let serves = |slot| workload.pods.in_slot(slot).iter().any(|pod| pod.state == PodState::Ready);
        let replaced = arrivals.iter().filter(|(pod, _)| serves(pod.slot)).count() as u32;
        let rounds = replaced.div_ceil(if self.surge > 0 { self.surge } else { self.unavailable.max(1) });
        Rounds::new(rounds.max(u32::from(!arrivals.is_empty())), if self.surge > 0 { 0 } else { rounds })
    }

    fn waits_for_exit(&self) -> Option<&'static str> {
        Some("that node uses up the DaemonSet's maxUnavailable")
    }

    fn arrivals(&self, workload: &Workload) -> NewPods {
        let stays = |pod: &Replica| pod.is_active() && (self.is_on_delete || pod.revision == workload.newest());
        let replaced = workload.pods.by_slot(self.nodes.iter().copied()).filter(|(.., pods)| !pods.iter().any(stays));
        replaced.filter_map(|(node, ..)| Some((workload.new_pod(workload.newest(), node)?, 1))).collect()
    }
}
