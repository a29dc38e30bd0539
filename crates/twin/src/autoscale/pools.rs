//! Which pool a node is in.

use objects::Name;
use objects::api::Node;

pub const KARPENTER_POOL_LABEL: &str = "karpenter.sh/nodepool";
pub const EKS_POOL_LABEL: &str = "eks.amazonaws.com/nodegroup";
pub const GKE_POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
/// The labels by which providers name a node's pool.
const POOL_LABELS: [&str; 10] = [
    GKE_POOL_LABEL,
    EKS_POOL_LABEL,
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "k8s.scaleway.com/pool-name",
    "kops.k8s.io/instancegroup",
    KARPENTER_POOL_LABEL,
];

pub fn cloud_pool(node: &Node) -> Option<(Name, Name)> {
    POOL_LABELS.iter().find_map(|key| node.metadata.labels.iter().find(|(held, _)| held == key))
}

/// A provider's pool label, or one that a team has named like one.
pub fn pool_of(node: &Node) -> Option<(Name, Name)> {
    cloud_pool(node)
        .or_else(|| node.metadata.labels.iter().find(|(key, _)| key.ends_with("pool") || key.ends_with("nodegroup")))
}
