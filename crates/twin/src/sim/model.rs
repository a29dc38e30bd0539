//! What stays fixed through every run of one question.

use std::sync::Arc;

use objects::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::control_plane::ControlPlane;
use super::gates::{Gate, StepGraph};
use super::outage::Outage;
use crate::autoscale::Supply;
use crate::cluster::{ClassId, Loan, NodeId, NodeState, Overlay, Placement, Resident, Status, WorkloadId};
use crate::scheduler::Scheduler;
use crate::workloads::{NewPod, Replica, Workload};

pub struct Sim<'a> {
    pub plane: &'a ControlPlane<'a>,
    pub overlay: &'a Overlay<'a>,
    pub scheduler: &'a Scheduler<'a>,
    /// Those that the question is about come first. The last is for bystanders, which preemption can add to.
    pub workloads: Vec<Arc<Workload>>,
    pub watched: usize,
    pub steps: &'a StepGraph,
    pub gates: Vec<Gate>,
    pub outage: Outage,
    pub supply: &'a Supply,
    /// By workload, as [`Workload::arrivals`].
    pub arrivals: Vec<Vec<(NewPod, u32)>>,
    /// The classes whose pods are handed to the scheduler if none is preempted, sorted.
    pub applicants: Vec<ClassId>,
    /// The classes that a spread constraint of those counts, and so sees start to terminate.
    pub(super) counted: FxHashSet<ClassId>,
    pub(super) workload_of: FxHashMap<ClassId, WorkloadId>,
    /// By workload, how many of its pods are drained, and whether it is at rest.
    drained: Vec<u32>,
    at_rest: Vec<bool>,
    lowest_priority: i32,
}

impl<'a> Sim<'a> {
    /// `workloads` ends with the bystanders.
    pub fn new(
        plane: &'a ControlPlane<'a>,
        workloads: Vec<Arc<Workload>>,
        watched: usize,
        steps: &'a StepGraph,
        outage: Outage,
        supply: &'a Supply,
    ) -> Self {
        let scheduler = &plane.scheduler;
        let arrivals: Vec<_> = workloads.iter().map(|workload| workload.arrivals(plane.overlay)).collect();
        let draining: FxHashSet<_> = outage.waves.iter().flat_map(|wave| &wave.drain).copied().collect();
        let is_drained = |pod: &&Replica| {
            pod.node.is_some_and(|node| draining.contains(&node)) && !plane.overlay.class(pod.class).is_daemon
        };
        let evicted = || workloads.iter().map(|workload| workload.pods.all().iter().filter(is_drained));

        let mut applicants: Vec<_> = arrivals.iter().flatten().map(|(pod, _)| pod.class).collect();
        applicants.extend(evicted().flatten().map(|pod| pod.class));
        applicants.sort_unstable();
        applicants.dedup();
        let mut counted = FxHashSet::default();
        for class in &applicants {
            let spreads = scheduler.constraints(*class).spread.iter().chain(&scheduler.preferences(*class).spread);
            counted.extend(spreads.flat_map(|spread| &spread.classes));
        }
        let mut workload_of = FxHashMap::default();
        for (id, workload) in WorkloadId::range(0..workloads.len()).zip(&workloads) {
            workload_of.extend(workload.classes().map(|class| (class, id)));
        }
        let added = ClassId::range(plane.cluster.census.classes.end()..plane.overlay.classes.count());
        let priorities = added.map(|class| plane.overlay.class(class).priority);
        Self {
            plane,
            overlay: plane.overlay,
            scheduler,
            watched,
            steps,
            gates: steps.gates(&workloads),
            outage,
            supply,
            arrivals,
            applicants,
            counted,
            lowest_priority: priorities.fold(plane.cluster.census.lowest_priority, i32::min),
            workload_of,
            drained: evicted().map(|pods| pods.count() as u32).collect(),
            at_rest: workloads.iter().map(|workload| workload.is_at_rest()).collect(),
            workloads,
        }
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = WorkloadId> + Clone + use<> {
        WorkloadId::range(0..self.workloads.len())
    }

    pub fn watched_ids(&self) -> impl DoubleEndedIterator<Item = WorkloadId> + Clone + use<> {
        WorkloadId::range(0..self.watched)
    }

    pub fn bystanders(&self) -> WorkloadId {
        WorkloadId::new(self.workloads.len() - 1)
    }

    /// Where the pods are at the first moment of every run.
    pub fn placement(&self) -> Loan<'a> {
        let mut placement = self.plane.placement();
        self.outage.strike(&mut placement);
        for pod in self.workloads.iter().flat_map(|workload| workload.pods.all()) {
            if let Some(resident) = pod.resident() {
                placement.update(resident);
            } else if let Some(node) = pod.nominated_node() {
                placement.nominate(node, pod.id, pod.class);
            }
        }
        placement
    }

    /// Whether a pod is there from the first moment, and in no workload's set.
    pub fn is_outside(&self, pod: &Resident) -> bool {
        let is_old = pod.pod.index() < self.plane.cluster.snapshot.pods.len() + self.plane.baseline.created;
        let holder = self.workload_of.get(&pod.class);
        is_old && holder.is_none_or(|id| self.workloads[*id].pods.all().iter().all(|held| held.id != pod.pod))
    }

    /// Whether anything of this workload can happen without its being preempted first.
    pub fn is_moving(&self, id: WorkloadId) -> bool {
        !self.at_rest[id] || self.drained[id] > 0
    }

    /// About how many times the scheduler places a pod of this workload.
    pub fn load(&self, id: WorkloadId) -> u32 {
        self.arrivals[id].iter().map(|(_, count)| *count).fold(self.drained[id], u32::saturating_add)
    }

    /// The workloads that must be over before this one is applied.
    pub fn awaited_by(&self, id: WorkloadId) -> &[WorkloadId] {
        let gate = self.gates.iter().find(|gate| Some(gate.step) == self.workloads[id].applied_by);
        gate.map_or(&[], |gate| &gate.awaits)
    }

    /// Whether pods there neither start nor finish terminating.
    pub fn is_dead(&self, placement: &Placement, node: Option<NodeId>) -> bool {
        node.is_some_and(|node| self.overlay.nodes().silent[node] || placement.state(node) == NodeState::Lost)
    }

    /// Whether some pod may never finish terminating.
    pub fn has_stuck_pods(&self) -> bool {
        let cluster = self.plane.cluster;
        let mut unsettled = cluster.census.unsettled.iter().filter_map(|id| cluster.pod(*id));
        cluster.nodes.any_silent || unsettled.any(|pod| cluster.is_overdue(pod))
    }

    pub fn may_preempt(&self, class: ClassId) -> bool {
        self.overlay.class(class).priority > self.lowest_priority && self.scheduler.may_preempt(class)
    }

    /// Whether a pod that is bound elsewhere has a disk that this one needs; if so, the claim and that pod.
    pub fn disk_holder(&self, placement: &Placement, pod: &Replica) -> Option<(Name, Resident)> {
        let node = pod.node?;
        let holds = |other: &&Resident| other.node != node && other.status != Status::Starting;
        self.overlay.claims(pod.class).iter().filter(|mount| mount.one_node).find_map(|mount| {
            Some((mount.claim, *placement.pods_of(&mount.sharers).filter(holds).min_by_key(|other| other.pod)?))
        })
    }
}
