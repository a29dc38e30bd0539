//! Objects that a cloud provider or the cluster's installer owns, and that a team cannot change.

use objects::ObjectKey;
use objects::api::Meta;

const LABELS: [&str; 6] = [
    "addonmanager.kubernetes.io/mode",
    "kubernetes.io/cluster-service",
    "eks.amazonaws.com/component",
    "kubernetes.azure.com/managedby",
    "components.gke.io/component-name",
    "doks.digitalocean.com/managed",
];
const NAMESPACES: [&str; 5] = ["gke-system", "gke-gmp-system", "gmp-system", "gmp-public", "aks-command"];
const NAME_PREFIXES: [&str; 7] = ["eks:", "gce:", "gke:", "system:gcp-", "system:gke-", "system:azure-", "kubeadm:"];

pub fn is_cloud_managed(key: &ObjectKey, metadata: Option<&Meta>) -> bool {
    let is_labelled = |metadata: &Meta| {
        LABELS.iter().any(|label| metadata.labels.find(label).is_some())
            || metadata.labels.find("app.kubernetes.io/managed-by").is_some_and(|manager| manager == "EKS")
    };
    metadata.is_some_and(is_labelled)
        || NAMESPACES.contains(&key.namespace.as_str())
        || key.namespace.starts_with("gke-managed-")
        || NAME_PREFIXES.iter().any(|prefix| key.name.starts_with(prefix))
}
