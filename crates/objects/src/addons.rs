//! Controllers that clusters commonly add: their kinds, and how their pods are known.

use serde_json::Value;

use crate::api::Pod;
use crate::key::group_of;
use crate::workload::Kind;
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
    fn image_ending(self) -> &'static str {
        match self {
            Self::ClusterAutoscaler => "/cluster-autoscaler",
            Self::Karpenter => "/karpenter/controller",
            Self::Reloader => "/reloader",
        }
    }

    /// An image keeps the end of its name in a mirror.
    fn has_image(self, image: &str) -> bool {
        image.rsplit_once(self.image_ending()).is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with([':', '@']))
    }

    pub fn pods(self, snapshot: &Snapshot) -> impl Iterator<Item = &Pod> + Clone {
        let unfinished = snapshot.pods.iter().filter(|pod| !pod.is_finished());
        unfinished.filter(move |pod| pod.spec.containers.iter().any(|container| self.has_image(&container.image)))
    }

    /// As its Deployments have them.
    pub fn containers(self, snapshot: &Snapshot) -> Vec<Value> {
        let deployments =
            snapshot.all(Kind::Deployment.qualified()).iter().filter(|one| one.mentions(self.image_ending()));
        let all = deployments.flat_map(|one| {
            Kind::Deployment.template(&one.value())["spec"]["containers"].as_array().cloned().unwrap_or_default()
        });
        all.filter(|container| container["image"].as_str().is_some_and(|image| self.has_image(image))).collect()
    }

    /// It has pods or a Deployment, and no pod is ready. One with neither in sight may run outside the cluster.
    pub fn is_down(self, snapshot: &Snapshot) -> bool {
        let mut pods = self.pods(snapshot).peekable();
        match pods.peek() {
            Some(_) => !pods.any(Pod::is_serving),
            None => snapshot.header.has_all("Pod") && !self.containers(snapshot).is_empty(),
        }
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
