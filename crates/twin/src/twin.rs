//! A cluster and its scheduler, ready for questions.

use std::sync::Arc;

use objects::api::{Node, Pod};
use objects::{ObjectKey, Snapshot};

use crate::cluster::{AddedNode, Cluster, PodId};
use crate::node_shape::NodeShape;
use crate::scheduler::{Profile, Setup};

/// It owns what it knows, and dropping it frees that.
#[derive(Debug)]
pub struct Twin {
    pub(crate) cluster: Cluster,
    pub(crate) scheduler: Setup,
}

impl Twin {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        Self { cluster: Cluster::new(snapshot), scheduler: Setup::new(Arc::default()) }
    }

    #[must_use]
    pub fn with_profile(&self, profile: Profile) -> Self {
        Self { cluster: self.cluster.with_added(Vec::new()), scheduler: Setup::new(Arc::new(profile)) }
    }

    /// The same cluster with `count` more nodes, each a copy of `like` with nothing on it but its daemons.
    pub fn with_nodes_like(&self, like: &str, count: u32) -> Result<Self, String> {
        self.with_nodes(&[(like.parse()?, count)])
    }

    /// The same cluster with so many more nodes of each shape.
    pub fn with_nodes(&self, shapes: &[(NodeShape, u32)]) -> Result<Self, String> {
        const MOST: u64 = 5000;
        let total: u64 = shapes.iter().map(|(_, count)| u64::from(*count)).sum();
        if total > MOST {
            return Err(format!("{total} nodes are more than a cluster can have ({MOST})"));
        }
        let mut added = Vec::new();
        for (shape, count) in shapes {
            added.extend(std::iter::repeat_n(shape.build(&self.cluster)?, *count as usize));
        }
        Ok(self.with_added(added))
    }

    pub(crate) fn with_added(&self, added: Vec<AddedNode>) -> Self {
        Self { cluster: self.cluster.with_added(added), scheduler: Setup::new(Arc::clone(&self.scheduler.profile)) }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.cluster.snapshot
    }

    /// The nodes that it has beyond the snapshot's.
    pub fn added_nodes(&self) -> impl Iterator<Item = &Node> {
        self.cluster.nodes.additions().filter(|(_, added)| !added.is_spare).map(|(_, added)| &added.node)
    }

    /// The top-level workload of the snapshot's pod at this index; for a bare pod, the pod.
    pub fn owner_of(&self, pod_index: usize) -> ObjectKey {
        self.cluster.class_of(PodId::new(pod_index)).owner
    }

    /// A workload's unfinished pods.
    pub fn pods_of(&self, workload: &ObjectKey) -> impl Iterator<Item = &Pod> + Clone + use<'_> {
        self.cluster.live_pods_of(workload).map(|(_, pod)| pod)
    }
}
