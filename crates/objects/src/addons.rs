//! Controllers that clusters commonly add: their kinds, and how their pods are known.

use serde_json::Value;

use crate::api::Pod;
use crate::key::group_of;
use crate::{ObjectKey, Snapshot, name};

pub const SCALED_OBJECT: &str = "ScaledObject.keda.sh";
pub const NODE_POOL: &str = "NodePool.karpenter.sh";
/// The ConfigMap in which Cluster Autoscaler describes its groups. It is in the autoscaler's own namespace.
pub const AUTOSCALER_STATUS: &str = "cluster-autoscaler-status";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addon {
    ClusterAutoscaler,
    Karpenter,
    Reloader,
}

impl Addon {
    /// By their images, which keep the end of their name in a mirror.
    pub fn pods(self, snapshot: &Snapshot) -> impl Iterator<Item = &Pod> + Clone {
        let ending = match self {
            Self::ClusterAutoscaler => "/cluster-autoscaler",
            Self::Karpenter => "/karpenter/controller",
            Self::Reloader => "/reloader",
        };
        let is_its = move |image: &str| {
            image.rsplit_once(ending).is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with([':', '@']))
        };
        let unfinished = snapshot.pods.iter().filter(|pod| !pod.is_finished());
        unfinished.filter(move |pod| pod.spec.containers.iter().any(|container| is_its(&container.image)))
    }

    /// It has pods, and none is ready. One with no pod in sight may run outside the cluster.
    pub fn is_down(self, snapshot: &Snapshot) -> bool {
        let mut pods = self.pods(snapshot).peekable();
        pods.peek().is_some() && !pods.any(Pod::is_serving)
    }
}

/// What an HPA or a ScaledObject scales. The latter means a Deployment unless it says otherwise.
pub fn scale_target(autoscaler: &Value) -> ObjectKey {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    let stated = |field: &str| target[field].as_str().filter(|text| !text.is_empty());
    ObjectKey {
        namespace: ObjectKey::of(autoscaler).namespace,
        kind: name(stated("kind").unwrap_or("Deployment")),
        name: name(stated("name").unwrap_or_default()),
        group: name(stated("apiVersion").map_or("apps", group_of)),
    }
}
