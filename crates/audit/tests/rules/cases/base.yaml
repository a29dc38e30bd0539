# The objects that cases start from. See fixture.rs.
namespace: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
node:
  apiVersion: v1
  kind: Node
  metadata: {}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
web:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec: &spec
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: example.com/web:2
            ports: [{name: http, containerPort: 8080}]
            resources: {requests: {cpu: 100m}}
            readinessProbe: {tcpSocket: {port: http}}
set: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web, namespace: shop}, spec: *spec}
service:
  apiVersion: v1
  kind: Service
  metadata: {name: web, namespace: shop}
  spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}
budget:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
hpa:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web, namespace: shop}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    minReplicas: 3
    maxReplicas: 10
    metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
metrics:
  apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1beta1.metrics.k8s.io}
  spec: {group: metrics.k8s.io}
  status: {conditions: [{type: Available, status: "True"}]}
other: {apiVersion: v1, metadata: {name: other, namespace: shop}}
class: {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: ebs.csi.aws.com}
claim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, namespace: shop}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, volumeName: disk-1}
  status: {phase: Bound}
volume:
  apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk-1}
  spec:
    capacity: {storage: 10Gi}
    accessModes: [ReadWriteOnce]
    claimRef: {namespace: shop, name: data, uid: data}
    csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}
    nodeAffinity:
      required:
        nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}]}]
  status: {phase: Bound}
snapshot:
  apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  metadata: {name: nightly, namespace: shop, creationTimestamp: "2026-01-06T01:00:00Z"}
  spec: {source: {persistentVolumeClaimName: data}}
  status: {readyToUse: true}
account: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: shop, creationTimestamp: "2025-01-01T00:00:00Z"}}
token:
  apiVersion: v1
  kind: Secret
  type: kubernetes.io/service-account-token
  metadata: {name: robot, namespace: shop, annotations: {kubernetes.io/service-account.name: robot}}
role:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: worker, namespace: shop}
  rules: &rules [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
cluster-role: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: worker}, rules: *rules}
admin-role:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: cluster-admin}
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}, {nonResourceURLs: ["*"], verbs: ["*"]}]
binding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: worker, namespace: shop}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: worker}
  subjects: &robot [{kind: ServiceAccount, name: robot, namespace: shop}]
cluster-binding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: worker}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: worker}
  subjects: *robot
