# What a finished project left: a released disk, a scaled-down StatefulSet's claim, and its build account's rights.
apiVersion: v1
kind: List
plimsoll:
  format: 1
  kubernetes: v1.34.3
  kinds: [Namespace, Pod, ServiceAccount, PersistentVolume, PersistentVolumeClaim, ReplicationController, Deployment.apps,
    ReplicaSet.apps, StatefulSet.apps, DaemonSet.apps, Job.batch, CronJob.batch, HorizontalPodAutoscaler.autoscaling,
    VolumeAttachment.storage.k8s.io, Role.rbac.authorization.k8s.io, RoleBinding.rbac.authorization.k8s.io,
    ClusterRole.rbac.authorization.k8s.io, ClusterRoleBinding.rbac.authorization.k8s.io]
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: search, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: search}}
      template:
        metadata: {labels: {app: search}}
        spec:
          containers: [{name: search, image: 'search:v3'}]
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: &claim
            accessModes: [ReadWriteOnce]
            storageClassName: ssd
            resources: {requests: {storage: 200Gi}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-search-1, namespace: shop, uid: claim-41, labels: {app: search}}
    spec: {<<: *claim, volumeName: pv-41}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: pv-41, annotations: &provisioned {pv.kubernetes.io/provisioned-by: disks.example}}
    spec: &disk
      accessModes: [ReadWriteOnce]
      capacity: {storage: 200Gi}
      storageClassName: ssd
      persistentVolumeReclaimPolicy: Retain
      claimRef: {name: data-search-1, namespace: shop, uid: claim-41}
      csi: {driver: disks.example, volumeHandle: disk-41}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: pv-17, annotations: *provisioned}
    spec:
      <<: *disk
      capacity: {storage: 500Gi}
      claimRef: {name: exports, namespace: migration, uid: claim-17}
      csi: {driver: disks.example, volumeHandle: disk-17}
    status: {phase: Released}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: read-secrets, namespace: shop}
    rules:
      - {apiGroups: [''], resources: [secrets], verbs: [get, list]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: migration, namespace: shop}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: read-secrets}
    subjects:
      - {kind: ServiceAccount, name: build, namespace: migration}
