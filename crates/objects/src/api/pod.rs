//! Pods, small enough that 150,000 of them fit in memory with ease.

use std::sync::Arc;

use serde::Deserialize;
use smallvec::SmallVec;

use super::{Condition, Fault, Meta, PodSpec, Resources, Time};
use crate::Name;

/// The kind, for reading pods as such. As a workload, a pod is `workload::Kind::Pod`.
pub const POD: &str = "Pod";

/// Not a [`Name`], which would outlive the pod. It goes with the last snapshot or answer that holds it.
pub type PodName = Arc<str>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "WirePod")]
pub struct Pod {
    pub metadata: Meta<PodName>,
    /// Shared with the pods whose spec is the same.
    pub spec: Arc<PodSpec>,
    pub node: Option<Name>,
    pub nominated_node: Option<Name>,
    pub phase: Phase,
    pub ready: bool,
    /// When `ready` last changed.
    pub ready_changed: Option<Time>,
    pub started: Option<Time>,
    /// The most restarts of any container, and of any sidecar.
    pub restarts: (u32, u32),
    /// Why a container is waiting, such as `CrashLoopBackOff`.
    pub waiting: Option<Name>,
    /// An init container is on its first run.
    pub is_initializing: bool,
}

impl Pod {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_serving(&self) -> bool {
        self.ready && self.is_active()
    }

    pub fn is_active(&self) -> bool {
        !self.is_terminating() && !self.is_finished()
    }

    /// For a pod that is not ready.
    pub fn unready_since(&self) -> Option<Time> {
        self.ready_changed.or(self.started).or(self.metadata.creation_timestamp)
    }

    /// The number that ends a StatefulSet's pod's name.
    pub fn ordinal(&self) -> Option<u32> {
        self.name().rsplit_once('-')?.1.parse().ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WirePod {
    metadata: Meta<PodName>,
    spec: PodSpec,
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    phase: Phase,
    start_time: Option<Time>,
    nominated_node_name: Option<Name>,
    conditions: SmallVec<[Condition; 6]>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Name,
    restart_count: u32,
    state: ContainerState,
    resources: Option<Resources>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Waiting>,
    running: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: Name,
}

impl From<WirePod> for Pod {
    fn from(WirePod { metadata, mut spec, status }: WirePod) -> Self {
        let statuses = || status.init_container_statuses.iter().chain(&status.container_statuses);
        // While a resize is under way, a pod holds the larger of what it asks for and what it has.
        let infeasible = status.conditions.iter().any(|c| c.kind == "PodResizePending" && c.reason == "Infeasible");
        for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().filter(|c| c.is_sidecar())) {
            match statuses().find(|s| s.name == container.name).and_then(|s| s.resources.as_ref()) {
                Some(held) if infeasible => container.resources.requests = held.requests.clone(),
                Some(held) => container.resources.requests.merge(&held.requests, Ord::max),
                None => {}
            }
        }
        let is_sidecar = |s: &&ContainerStatus| spec.init_containers.iter().any(|c| c.name == s.name && c.is_sidecar());
        let restarts = (
            status.container_statuses.iter().map(|s| s.restart_count).max().unwrap_or(0),
            status.init_container_statuses.iter().filter(is_sidecar).map(|s| s.restart_count).max().unwrap_or(0),
        );
        let reasons = || statuses().filter_map(|s| Some(s.state.waiting.as_ref()?.reason));
        let ready = status.conditions.iter().find(|condition| condition.kind == "Ready");
        Self {
            metadata,
            node: spec.node_name.take().filter(|node| !node.is_empty()),
            spec: Arc::new(spec),
            nominated_node: status.nominated_node_name.filter(|node| !node.is_empty()),
            phase: status.phase,
            ready: ready.is_some_and(|condition| condition.status == "True"),
            ready_changed: ready.and_then(|condition| condition.last_transition_time),
            started: status.start_time,
            restarts,
            is_initializing: status.phase == Phase::Pending
                && status.init_container_statuses.iter().any(|s| s.state.running.is_some() && s.restart_count == 0),
            waiting: reasons().find(|reason| Fault::of(reason).is_some()).or_else(|| reasons().next()),
        }
    }
}
