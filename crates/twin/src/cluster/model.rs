//! A cluster as a snapshot shows it, perhaps with more nodes.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, OnceLock};

use objects::api::{OwnerReference, PersistentVolume, Pod, Webhook};
use objects::workload::{Health, Kind};
use objects::{ObjectKey, Snapshot};

use objects::Name;
use objects::api::Service;

use super::cache::SharedCache;
use super::cache::locked;
use super::census::Census;
use super::class::Class;
use super::ids::{NodeId, PodId};
use super::nodes::{AddedNode, Nodes};
use super::placement::{NodeState, Placement, Resident, Status};

#[derive(Debug)]
pub struct Cluster {
    pub snapshot: Arc<Snapshot>,
    pub nodes: Arc<Nodes>,
    pub census: Arc<Census>,
    /// The header's, which is text there.
    pub(super) version: (u32, u32),
    /// By namespace; `None` where one cannot be read.
    pub(super) services: SharedCache<Name, Option<Vec<Service>>>,
    pub(super) volumes: OnceLock<Vec<Arc<PersistentVolume>>>,
    pub(super) webhooks: OnceLock<Vec<(ObjectKey, Arc<Webhook>)>>,
    /// Building a placement walks every pod, so those that questions are done with are lent again.
    idle: Mutex<Vec<Placement>>,
}

impl Cluster {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let nodes = Nodes::new(Arc::clone(&snapshot), Vec::new());
        let census = Arc::new(Census::take(&snapshot, &nodes));
        Self {
            version: snapshot.header.version(),
            services: SharedCache::default(),
            snapshot,
            nodes: Arc::new(nodes),
            census,
            volumes: OnceLock::new(),
            webhooks: OnceLock::new(),
            idle: Mutex::default(),
        }
    }

    /// The same cluster with more nodes. Every id stays valid.
    #[must_use]
    pub fn with_added(&self, added: Vec<AddedNode>) -> Self {
        Self {
            snapshot: Arc::clone(&self.snapshot),
            nodes: if added.is_empty() { Arc::clone(&self.nodes) } else { Arc::new(self.nodes.extended(added)) },
            census: Arc::clone(&self.census),
            version: self.version,
            services: SharedCache::default(),
            volumes: self.volumes.clone(),
            webhooks: self.webhooks.clone(),
            idle: Mutex::default(),
        }
    }

    /// A fresh node like `like`, with its daemons.
    pub fn copy_of(&self, like: NodeId) -> AddedNode {
        let placement = self.placement();
        let staying = placement.residents(like).iter().filter(|pod| !pod.is_terminating());
        let mut daemons: Vec<_> =
            staying.map(|pod| pod.class).filter(|class| self.census.classes[*class].is_daemon).collect();
        daemons.sort_unstable();
        AddedNode::like(self.nodes.get(like), daemons)
    }

    /// `None` for a pod that a run has created.
    pub fn pod(&self, id: PodId) -> Option<&Pod> {
        self.snapshot.pods.get(id.index())
    }

    /// For one of the snapshot's pods.
    pub fn class_of(&self, pod: PodId) -> &Class {
        &self.census.classes[self.census.class_of[pod]]
    }

    /// A workload's unfinished pods.
    pub fn pods_of(&self, workload: &ObjectKey) -> &[PodId] {
        self.census.by_owner.get(workload).map_or(&[], Vec::as_slice)
    }

    /// Those that an operator has made for a resource.
    pub fn owned_workloads(&self, owner: &ObjectKey) -> Vec<ObjectKey> {
        let kinds = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet].into_iter();
        let all = kinds.flat_map(|kind| self.snapshot.all_in(kind.qualified(), &owner.namespace));
        let is_owner = |held: OwnerReference| held.key(owner.namespace) == *owner;
        all.filter(|stored| stored.metadata.controller.is_some_and(is_owner)).map(|stored| stored.key()).collect()
    }

    pub fn live_pods_of(&self, workload: &ObjectKey) -> impl Iterator<Item = (PodId, &Pod)> + Clone + use<'_> {
        self.pods_of(workload).iter().map(|id| (*id, &self.snapshot.pods[*id]))
    }

    pub fn pod_named(&self, namespace: &str, name: &str) -> Option<PodId> {
        let is_named = |pod: &Pod| pod.metadata.namespace == namespace && pod.name() == name;
        self.snapshot.pods.iter().position(is_named).map(PodId::new)
    }

    /// Still there well after its grace period ended, so its node is dead or a finalizer holds it.
    pub fn is_overdue(&self, pod: &Pod) -> bool {
        Health::of(pod, self.census.now) == Health::StuckTerminating
    }

    /// Placement can be worked out only from every node and every pod.
    pub fn knows_placement(&self) -> bool {
        let header = &self.snapshot.header;
        header.has_all("Node") && header.has_all("Pod")
    }

    /// How to come by what [`Self::knows_placement`] lacks.
    pub fn placement_advice(&self) -> &'static str {
        if ["Node", "Pod"].iter().any(|kind| self.snapshot.header.forbidden.contains(*kind)) {
            "a ClusterRole with this rule allows it:\n- {apiGroups: [\"\"], resources: [nodes, pods], verbs: [list]}"
        } else {
            "`plimsoll snapshot` saves them all"
        }
    }

    /// Where the pods are now.
    pub fn placement(&self) -> Loan<'_> {
        let idle = locked(&self.idle).pop();
        Loan { placement: idle.unwrap_or_else(|| self.place_pods()), idle: &self.idle }
    }

    fn place_pods(&self) -> Placement {
        let census = &self.census;
        let bound = PodId::range(0..census.class_of.len()).filter_map(|pod| {
            let node = census.node_of[pod]?;
            Some(Resident { pod, class: census.class_of[pod], node, status: Status::of(&self.snapshot.pods[pod]) })
        });
        let present = self.nodes.additions().filter(|(_, added)| !added.is_spare);
        let daemons =
            present.flat_map(|(node, added)| added.daemons.iter().map(move |class| Resident::phantom(*class, node)));
        let state = |node| if self.nodes.is_spare(node) { NodeState::Absent } else { NodeState::Present };
        let pods = bound.chain(daemons).map(|pod| (pod, &census.classes[pod.class]));
        Placement::new(self.nodes.ids().map(state).collect(), pods)
    }

    /// Brings in a spare node with its daemons.
    pub fn open(&self, placement: &mut Placement, node: NodeId) {
        placement.set_state(node, NodeState::Present);
        for &class in self.nodes.addition(node).iter().flat_map(|added| &added.daemons) {
            placement.add(Resident::phantom(class, node), &self.census.classes[class]);
        }
    }
}

/// A placement that is undone and given back when it is dropped.
pub struct Loan<'a> {
    placement: Placement,
    idle: &'a Mutex<Vec<Placement>>,
}

impl Deref for Loan<'_> {
    type Target = Placement;

    fn deref(&self) -> &Placement {
        &self.placement
    }
}

impl DerefMut for Loan<'_> {
    fn deref_mut(&mut self) -> &mut Placement {
        &mut self.placement
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.placement.reset();
        locked(self.idle).push(std::mem::take(&mut self.placement));
    }
}
