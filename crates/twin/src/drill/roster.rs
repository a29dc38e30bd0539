//! The cluster's workloads, each worked out once for all the scenarios that touch it.

use std::sync::{Arc, OnceLock};

use objects::config::Intent;
use objects::workload::Kind;
use objects::{Name, ObjectKey};
use rustc_hash::FxHashMap;

use super::request::Options;

use crate::admission::webhooks::{self, Webhook};
use crate::answer::StateLoss;
use crate::autoscale::Supply;
use crate::cluster::{ClassId, NodeId, Placement, PodId, Resident, SharedCache};
use crate::sim::{ControlPlane, StepGraph};
use crate::state_loss::state_loss;
use crate::workloads::{self, PodState, Replica, Workload};

pub struct Roster<'a> {
    pub plane: &'a ControlPlane<'a>,
    pub supply: &'a Supply,
    pub options: &'a Options,
    /// Every pod that is pending, starting or terminating.
    pub moving: Vec<Replica>,
    pub lowest_priority: i32,
    pub webhooks: Vec<Webhook>,
    /// A scenario has none.
    pub steps: StepGraph,
    owners: Vec<ObjectKey>,
    /// By namespace, the workloads whose pods are refused.
    short: SharedCache<Name, Vec<ObjectKey>>,
    /// By class.
    owner_of: Vec<u32>,
    entries: Vec<OnceLock<Result<Box<Entry>, String>>>,
}

pub struct Entry {
    pub workload: Arc<Workload>,
    pub ready: u32,
    pub is_daemon: bool,
    pub is_batch: bool,
    /// None of its pods is on its way in or out.
    pub is_steady: bool,
    pub intent: Intent,
    /// The fewest that must serve.
    pub line: Option<u32>,
    pub state_loss: Vec<StateLoss>,
    /// The seconds that its pods take to stop and to get ready, once a drain has asked.
    pub delays: OnceLock<(u32, u32)>,
}

/// A workload, and its pods on the nodes of a scenario.
pub struct Hit<'a> {
    pub entry: &'a Entry,
    pub pods: Vec<Resident>,
}

impl<'a> Roster<'a> {
    pub fn new(plane: &'a ControlPlane<'a>, supply: &'a Supply, options: &'a Options) -> Self {
        let mut owners = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut owner_of = Vec::new();
        for class in ClassId::range(0..plane.overlay.classes.count()) {
            let owner = plane.overlay.class(class).owner;
            owner_of.push(*numbers.entry(owner).or_insert_with(|| {
                owners.push(owner);
                owners.len() as u32 - 1
            }));
        }
        let entries = owners.iter().map(|_| OnceLock::new()).collect();
        let census = &plane.cluster.census;
        let added = ClassId::range(census.classes.end()..plane.overlay.classes.count());
        let lowest_priority =
            added.map(|class| plane.overlay.class(class).priority).fold(census.lowest_priority, i32::min);
        Self {
            plane,
            supply,
            options,
            lowest_priority,
            webhooks: webhooks::on_pods(plane.overlay, plane.overlay.store()),
            moving: plane.moving_pods(),
            steps: StepGraph::default(),
            owners,
            short: SharedCache::default(),
            owner_of,
            entries,
        }
    }

    fn entry(&self, class: ClassId) -> Result<&Entry, String> {
        let at = self.owner_of[class] as usize;
        self.entries[at]
            .get_or_init(|| self.work_out(self.owners[at], class).map(Box::new))
            .as_deref()
            .map_err(String::clone)
    }

    fn work_out(&self, key: ObjectKey, class: ClassId) -> Result<Entry, String> {
        let ControlPlane { cluster, overlay, .. } = self.plane;
        let workload = workloads::as_it_stands(overlay, key, self.plane.pods_of(&key));
        let first = workload.pods.all().first();
        let live = cluster.live_pods_of(&key).next().map(|(_, pod)| pod);
        let mut annotations = overlay.store().metadata(&key).unwrap_or_default().annotations;
        if let Some(pod) = live {
            annotations.merge(&pod.metadata.annotations, |own, _| own);
        }
        let is_batch = Kind::of(&key).is_some_and(Kind::is_batch);
        let default_line = if workload.desired > 1 && !is_batch { self.options.min_serving } else { None };
        let line = self.options.config.min_serving(&key, &annotations)?.or(default_line);
        let is_steady = |pod: &Replica| matches!(pod.state, PodState::Ready | PodState::Failing | PodState::Stuck);
        Ok(Entry {
            ready: workload.pods.ready(),
            is_daemon: overlay.class(class).is_daemon,
            is_batch,
            is_steady: workload.pods.all().iter().all(is_steady),
            intent: self.options.config.intent(&key, &annotations)?,
            line: line.map(|line| line.of(workload.desired)),
            state_loss: first.map(|pod| state_loss(cluster, overlay.class(pod.class), live)).unwrap_or_default(),
            delays: OnceLock::new(),
            workload: Arc::new(workload),
        })
    }

    /// Another workload that is short of pods, and may take the share of a full quota that a pod of this class frees.
    pub fn rival_for_quota(&self, class: ClassId) -> Option<ObjectKey> {
        let ControlPlane { overlay, quotas, baseline, .. } = self.plane;
        let (namespace, owner) = (overlay.class(class).namespace, overlay.class(class).owner);
        if !quotas.charges(class).of_pod.iter().any(|charge| baseline.ledger.is_over(charge)) {
            return None;
        }
        let short = self.short.get(namespace, || workloads::refused_in(overlay.store(), namespace));
        short
            .iter()
            .copied()
            .find(|key| *key != owner && self.plane.pods_of(key).len() < overlay.store().scale_of(key) as usize)
    }

    /// For some pods of one workload.
    pub fn hit(&self, pods: Vec<Resident>) -> Result<Hit<'_>, String> {
        Ok(Hit { entry: self.entry(pods[0].class)?, pods })
    }

    pub fn hits(&self, placement: &Placement, nodes: &[NodeId]) -> Result<Vec<Hit<'_>>, String> {
        let is_there = |pod: &&Resident| !pod.is_terminating() && pod.pod != PodId::PHANTOM;
        let mut pods: Vec<Resident> =
            nodes.iter().flat_map(|node| placement.residents(*node)).filter(is_there).copied().collect();
        pods.sort_unstable_by_key(|pod| (self.owner_of[pod.class], pod.class, pod.pod));
        let by_owner = pods.chunk_by(|a, b| self.owner_of[a.class] == self.owner_of[b.class]);
        by_owner.map(|pods| self.hit(pods.to_vec())).collect()
    }
}
