# The same cluster, once search's rule is merged.
apiVersion: v1
kind: List
plimsoll:
  format: 1
  kubernetes: v1.34.3
  kinds: [Namespace, Node, Pod, Service, ServiceAccount, ConfigMap, ResourceQuota, LimitRange, PersistentVolume,
    PersistentVolumeClaim, Deployment.apps, ReplicaSet.apps, StatefulSet.apps, DaemonSet.apps, ControllerRevision.apps,
    Job.batch, PodDisruptionBudget.policy, HorizontalPodAutoscaler.autoscaling, PriorityClass.scheduling.k8s.io,
    RuntimeClass.node.k8s.io, StorageClass.storage.k8s.io, CSIDriver.storage.k8s.io, CSINode.storage.k8s.io, NodePool.karpenter.sh,
    Ingress.networking.k8s.io, MutatingWebhookConfiguration.admissionregistration.k8s.io,
    ValidatingWebhookConfiguration.admissionregistration.k8s.io]
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop}
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: default, namespace: shop}
  - apiVersion: v1
    kind: Node
    metadata: {name: app-0, labels: {kubernetes.io/hostname: app-0, pool: app}}
    status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: data-0, labels: {kubernetes.io/hostname: data-0, pool: data}}
    status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: data-1, labels: {kubernetes.io/hostname: data-1, pool: data}}
    status: {allocatable: {cpu: '4', memory: 16Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: graph, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: graph}}
      template:
        metadata: {labels: {app: graph}}
        spec:
          nodeSelector: {pool: data}
          containers: &graph [{name: main, image: 'shop/graph:v7', resources: {requests: {memory: 9Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: graph-6d5f-k2x7q
      namespace: shop
      labels: {app: graph, pod-template-hash: 6d5f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: graph-6d5f, controller: true}]
    spec: {nodeName: data-0, containers: *graph}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: search, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: search}}
      template:
        metadata: {labels: {app: search}}
        spec:
          nodeSelector: {pool: data}
          affinity: &away
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: graph}}}
          containers: &search [{name: main, image: 'shop/search:v13', resources: {requests: {memory: 2Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: search-6d5f-k2x7q
      namespace: shop
      labels: {app: search, pod-template-hash: 6d5f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-6d5f, controller: true}]
    spec: {nodeName: data-1, containers: *search, affinity: *away}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          nodeSelector: {pool: app}
          containers: &web [{name: main, image: 'shop/web:v41', resources: {requests: {memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d5f-k2x7q
      namespace: shop
      labels: {app: web, pod-template-hash: 6d5f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d5f, controller: true}]
    spec: {nodeName: app-0, containers: *web}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-6d5f-r9tzn
      namespace: shop
      labels: {app: web, pod-template-hash: 6d5f}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6d5f, controller: true}]
    spec: {nodeName: app-0, containers: *web}
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
