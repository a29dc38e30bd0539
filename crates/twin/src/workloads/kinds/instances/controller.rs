//! An operator that owns numbered pods itself, and restarts them one at a time.

use smallvec::smallvec;

use crate::choice::Chooser;
use crate::workloads::pod_set::PodSet;
use crate::workloads::replica::{NewPod, PodState, Replica, Slot};
use crate::workloads::workload::{Controller, Decision, NewPods, Rounds, Workload};

#[derive(Debug, Default)]
pub struct Instances {
    /// Those that it wants, sorted.
    pub slots: Vec<Slot>,
    /// Those that it restarts by itself, in that order.
    pub order: Vec<Slot>,
    /// From this one up, each is created only once all below it are ready.
    pub first_to_join: Option<Slot>,
    /// It restarts a pod only while all are ready. Otherwise the unready ones go first.
    pub needs_all_ready: bool,
}

fn is_ready(pods: &PodSet, slot: Slot) -> bool {
    pods.in_slot(slot).first().is_some_and(|pod| pod.state == PodState::Ready)
}

impl Instances {
    fn wants(&self, slot: Slot) -> bool {
        self.slots.binary_search(&slot).is_ok()
    }

    fn next_to_restart(&self, workload: &Workload, pods: &PodSet) -> Option<Slot> {
        let is_outdated =
            |slot: &Slot| pods.in_slot(*slot).first().is_some_and(|pod| pod.is_active() && !workload.keeps(pod));
        let mut unready = self.slots.iter().copied().filter(|slot| !is_ready(pods, *slot));
        match unready.clone().next() {
            None => self.order.iter().copied().find(is_outdated),
            Some(first) => (!self.needs_all_ready && unready.all(|slot| is_outdated(&slot))).then_some(first),
        }
    }
}

impl Controller for Instances {
    fn missing(&self, workload: &Workload, pods: &PodSet) -> NewPods {
        let mut missing = Vec::new();
        let mut all_ready = true;
        for &slot in &self.slots {
            if pods.in_slot(slot).is_empty() && (all_ready || self.first_to_join.is_none_or(|first| slot < first)) {
                missing.extend(workload.new_pod(workload.newest(), slot).map(|pod| (pod, 1)));
            }
            all_ready &= is_ready(pods, slot);
        }
        missing
    }

    fn decisions(&self, workload: &Workload, pods: &PodSet, chooser: &mut Chooser) -> Vec<Decision> {
        chooser.charge(2 * pods.all().len());
        let surplus = pods.all().iter().rposition(|pod| pod.is_active() && !self.wants(pod.slot));
        let next = surplus.or_else(|| {
            let slot = self.next_to_restart(workload, pods)?;
            pods.all().iter().position(|pod| pod.slot == slot)
        });
        Vec::from_iter(next.map(|at| Decision::Delete(smallvec![at as u32])))
    }

    fn keeps(&self, workload: &Workload, pod: &Replica) -> bool {
        self.wants(pod.slot) && (pod.revision == workload.newest() || !self.order.contains(&pod.slot))
    }

    fn arrivals(&self, workload: &Workload) -> NewPods {
        let stays = |slot: &Slot| workload.pods.in_slot(*slot).iter().any(|pod| pod.is_active() && workload.keeps(pod));
        let due = self.slots.iter().filter(|slot| !stays(slot));
        due.filter_map(|slot| Some((workload.new_pod(workload.newest(), *slot)?, 1))).collect()
    }

    fn creations(&self, workload: &Workload) -> Option<Vec<NewPod>> {
        self.slots.iter().map(|slot| workload.new_pod(workload.newest(), *slot)).collect()
    }

    fn most_in_slot(&self, _workload: &Workload) -> u32 {
        1
    }

    fn forerunners<'a>(&self, workload: &'a Workload, pod: NewPod) -> &'a [Replica] {
        workload.pods.in_slot(pod.slot)
    }

    fn rounds(&self, workload: &Workload) -> Rounds {
        let arrivals = self.arrivals(workload);
        let replaced = arrivals.iter().filter(|(pod, _)| is_ready(&workload.pods, pod.slot)).count() as u32;
        let joining =
            arrivals.iter().filter(|(pod, _)| self.first_to_join.is_some_and(|first| pod.slot >= first)).count();
        Rounds::new((replaced + joining as u32).max(u32::from(!arrivals.is_empty())), replaced)
    }

    fn waits_for_exit(&self) -> Option<&'static str> {
        Some("its operator does not replace a pod until it is gone")
    }

    fn waits_for_outdated(&self) -> Option<&'static str> {
        self.needs_all_ready.then_some("its operator restarts a pod only while all are ready")
    }
}
