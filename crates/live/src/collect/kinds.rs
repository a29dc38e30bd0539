//! The kinds that each family of commands reads.

/// Owners come before pods, and pods before nodes, so that a pod's node is there even if it has just joined.
pub const TWIN_KINDS: &[&str] = &[
    "Namespace",
    "Service",
    "ServiceAccount",
    "ResourceQuota",
    "LimitRange",
    "PodDisruptionBudget.policy",
    "HorizontalPodAutoscaler.autoscaling",
    "PriorityClass.scheduling.k8s.io",
    "RuntimeClass.node.k8s.io",
    "StorageClass.storage.k8s.io",
    "CSIDriver.storage.k8s.io",
    "CSIStorageCapacity.storage.k8s.io",
    "NodePool.karpenter.sh",
    "ReplicationController",
    "Deployment.apps",
    "StatefulSet.apps",
    "DaemonSet.apps",
    "Job.batch",
    "ControllerRevision.apps",
    "ReplicaSet.apps",
    "Pod",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "VolumeAttachment.storage.k8s.io",
    "Node",
    "CSINode.storage.k8s.io",
];

/// What `audit` and `who-can` read beyond the twin's kinds.
pub const AUDIT_KINDS: &[&str] = &[
    "ConfigMap",
    "CronJob.batch",
    "Role.rbac.authorization.k8s.io",
    "RoleBinding.rbac.authorization.k8s.io",
    "ClusterRole.rbac.authorization.k8s.io",
    "ClusterRoleBinding.rbac.authorization.k8s.io",
    "CustomResourceDefinition.apiextensions.k8s.io",
    "APIService.apiregistration.k8s.io",
];

/// What `volumes` reads beyond the twin's kinds.
pub const VOLUME_KINDS: &[&str] = &[
    "CronJob.batch",
    "VolumeSnapshot.snapshot.storage.k8s.io",
    "VolumeSnapshotContent.snapshot.storage.k8s.io",
    "VolumeSnapshotClass.snapshot.storage.k8s.io",
];
