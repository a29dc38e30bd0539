//! The kinds that each family of commands reads.

use objects::addons::{NODE_POOL, SCALED_OBJECT};
use objects::api::{EVENT, GATEWAY_ROUTES, INGRESS, WEBHOOK_CONFIGURATIONS};
use objects::tracking;
use objects::workload::{Kind, pods_and_owners};

/// Owners come before pods, and pods before nodes, so that a pod's node is there even if it has just joined.
pub fn twin_kinds() -> Vec<&'static str> {
    [BEFORE_PODS, &pods_and_owners(), AFTER_PODS].concat()
}

const BEFORE_PODS: &[&str] = &[
    "Namespace",
    "Service",
    "ServiceAccount",
    "ResourceQuota",
    "LimitRange",
    "PodDisruptionBudget.policy",
    "HorizontalPodAutoscaler.autoscaling",
    SCALED_OBJECT,
    "PriorityClass.scheduling.k8s.io",
    "RuntimeClass.node.k8s.io",
    "StorageClass.storage.k8s.io",
    "CSIDriver.storage.k8s.io",
    "CSIStorageCapacity.storage.k8s.io",
    NODE_POOL,
];

const AFTER_PODS: &[&str] =
    &["PersistentVolumeClaim", "PersistentVolume", "VolumeAttachment.storage.k8s.io", "Node", "CSINode.storage.k8s.io"];

/// What a plan reads beyond the twin's kinds: what sends to Services.
pub fn caller_kinds() -> Vec<&'static str> {
    [&[INGRESS][..], &GATEWAY_ROUTES, &WEBHOOK_CONFIGURATIONS].concat()
}

/// What `audit` and `who-can` read beyond the twin's kinds.
pub const AUDIT_KINDS: &[&str] = &[
    "ConfigMap",
    EVENT,
    Kind::CronJob.qualified(),
    "Role.rbac.authorization.k8s.io",
    "RoleBinding.rbac.authorization.k8s.io",
    "ClusterRole.rbac.authorization.k8s.io",
    "ClusterRoleBinding.rbac.authorization.k8s.io",
    "CustomResourceDefinition.apiextensions.k8s.io",
    "APIService.apiregistration.k8s.io",
];

/// What `volumes` reads beyond the twin's kinds.
pub const VOLUME_KINDS: &[&str] = &[
    Kind::CronJob.qualified(),
    "VolumeSnapshot.snapshot.storage.k8s.io",
    "VolumeSnapshotContent.snapshot.storage.k8s.io",
    "VolumeSnapshotClass.snapshot.storage.k8s.io",
];

/// What `review` reads beyond a plan's kinds.
pub fn gitops_kinds() -> Vec<&'static str> {
    [&tracking::APP_KINDS[..], &tracking::SOURCE_KINDS].concat()
}
