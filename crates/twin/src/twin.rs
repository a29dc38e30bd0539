//! A cluster and its scheduler, ready for questions.

use std::sync::Arc;

use objects::api::{Node, Pod};
use objects::{ObjectKey, Snapshot};

use crate::cluster::{AddedNode, Cluster, PodId};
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
        const MOST: u32 = 5000;
        let node = self.cluster.nodes.named(like).ok_or_else(|| format!("the cluster has no node named {like:?}"))?;
        if count > MOST {
            return Err(format!("{count} nodes are more than a cluster can have ({MOST})"));
        }
        Ok(self.with_added(vec![self.cluster.copy_of(node); count as usize]))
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
