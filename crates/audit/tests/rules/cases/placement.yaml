replicas-share-node:
  - {name: all on one, cluster: [{use: web, runs: [a-0, a-0, a-0]}], fires: all 3 serving pods are on node a-0}
  - {name: one elsewhere, cluster: [{use: web, runs: [a-0, a-0, a-1]}]}
  - {name: the only node, nodes: a-0, cluster: [{use: web, runs: [a-0, a-0, a-0]}]}
  - name: a majority on one
    cluster: [{use: web, metadata: {annotations: {plimsoll.dev/min-serving: majority}}, runs: [a-0, a-0, a-1]}]
    fires: leaves 1, and 2 must serve
  - {name: no cluster, files: [{use: web}], unchecked: true}

replicas-share-zone:
  - {name: all in one, cluster: [{use: web, runs: [a-0, a-0, a-1]}], fires: all 3 serving pods are in zone zone-a}
  - {name: two zones, cluster: [{use: web, runs: [a-0, a-1, b-0]}]}
  - name: pinned there
    cluster: [{use: web, pod: {nodeSelector: {topology.kubernetes.io/zone: zone-a}}, runs: [a-0, a-0, a-1]}]

no-spread:
  - {name: nothing, files: [{use: web}], fires: its 3 replicas, fix: safe, writes: [ScheduleAnyway, pod-template-hash]}
  - {name: in the cluster, cluster: [{use: web, runs: [a-0, b-0, c-0]}], fires: its 3 replicas, fix: safe}
  - name: strict
    files: [{use: set, metadata: &strict {annotations: {plimsoll.dev/intent: strict}}}]
    config: audit.zones = 2
    fires: its 3 replicas
    fix: safe
    writes: [DoNotSchedule, "minDomains: 2"]
  - {name: strict and zones unknown, files: [{use: web, metadata: *strict}], fires: its 3 replicas, fix: unsafe}
  - {name: the minimum of an HPA, files: [{use: web, spec: {replicas: null}}, {use: hpa}], fires: its 3 replicas, fix: safe}
  - name: its restart would stall
    nodes: a-0 b-0 c-0
    cluster: [{use: web, container: &large {resources: {requests: {cpu: "3"}}}, runs: [a-0, b-0, c-0]}]
    files: [{use: web, container: *large}]
    fires: its 3 replicas
    fix: refused
  - name: its restart lands
    cluster: [{use: web, container: *large, runs: [a-0, b-0, c-0]}]
    files: [{use: web, container: *large}]
    fires: its 3 replicas
    fix: safe
  - {name: one replica, files: [{use: web, spec: {replicas: 1}}]}
  - name: a hard spread and no anti-affinity
    files:
      - use: web
        pod: &hard
          topologySpreadConstraints:
            - &zone
              maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: DoNotSchedule
              labelSelector: &own {matchLabels: {app: web}}
  - name: anti-affinity
    files:
      - use: web
        pod: &apart
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: *own}]

next-rollout-stalls:
  - name: no node for the surge pod
    nodes: a-0 b-0 c-0
    cluster: [{use: web, pod: *apart, runs: [a-0, b-0, c-0]}]
    fires: error … will stall … anti-affinity
  - name: the manifest would bring that about
    nodes: a-0 b-0 c-0
    cluster: []
    files: [{use: web, pod: *apart}]
    fires: will stall
  - name: no quota for it
    cluster:
      - {use: web, runs: [a-0, b-0, c-0]}
      - {use: other, kind: ResourceQuota, spec: {hard: {pods: "3"}}, status: {hard: {pods: "3"}, used: {pods: "3"}}}
    fires: exceeded quota
  - name: its ConfigMap has been deleted
    cluster: [{use: web, container: &configured {envFrom: [{configMapRef: {name: settings}}]}, runs: [a-0, b-0, c-0]}]
    fires: settings
  - {name: a first install, cluster: [], files: [{use: web, container: *configured}]}
  - {name: a spare node, nodes: a-0 a-1 b-0 c-0, cluster: [{use: web, pod: *apart, runs: [a-0, b-0, c-0]}]}
  - name: the manifest mends it
    nodes: a-0 b-0 c-0
    cluster: [{use: web, pod: *apart, runs: [a-0, b-0, c-0]}]
    files: [{use: web, pod: *apart, spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}}]
  - {name: its pods fail now, cluster: [{use: web, spec: {replicas: 1}, runs: [{node: a-0, waiting: CrashLoopBackOff}]}]}
  - {name: another scheduler, cluster: [{use: web, pod: {schedulerName: batch}, runs: [a-0, b-0, c-0]}], unchecked: true}

anti-affinity-exceeds-nodes:
  - {name: two nodes, nodes: a-0 b-0, cluster: [], files: [{use: web, pod: *apart}], fires: error … can use only 2 nodes}
  - {name: three nodes, nodes: a-0 b-0 c-0, cluster: [], files: [{use: web, pod: *apart}]}
  - name: the selector leaves two
    cluster: [{use: web, pod: {<<: *apart, nodeSelector: {topology.kubernetes.io/zone: zone-a}}}]
    fires: can use only 2 nodes

spread-without-match-label-keys:
  - {name: none, files: [{use: web, pod: *hard}], fires: counts the old revision, fix: safe}
  - {name: present, files: [{use: web, pod: {topologySpreadConstraints: [{<<: *zone, matchLabelKeys: [pod-template-hash]}]}}]}
  - {name: a StatefulSet, files: [{use: set, pod: *hard}]}
  - {name: Recreate, files: [{use: web, pod: *hard, spec: {strategy: {type: Recreate}}}]}
  - {name: spread as a group, files: [{use: web, pod: *hard}, {use: web, name: canary, pod: *hard}]}

spread-selector-misses-pods:
  - name: a typo
    files:
      - use: set
        pod: {topologySpreadConstraints: [{<<: *zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: wbe}}}]}
    fires: counts app=wbe, but its pods have app=web
    fix: safe
  - name: none on a hard constraint
    files: [{use: set, spec: {replicas: 2}, pod: {topologySpreadConstraints: [{<<: *zone, labelSelector: {}}]}}]
    fires: has no selector
    fix: unsafe
  - {name: its own, files: [{use: web, pod: *hard}]}
  - name: empty but for the revision
    files: [{use: web, pod: {topologySpreadConstraints: [{<<: *zone, labelSelector: {}, matchLabelKeys: [pod-template-hash]}]}}]

spread-blocks-zone-failover:
  - name: declared available
    files: [{use: web, metadata: {annotations: {plimsoll.dev/intent: available}}, pod: *hard}]
    fires: warning … an assumed 3 zones
    fix: unsafe
  - {name: available by default, files: [{use: web, pod: *hard}], fires: advice, fix: unsafe}
  - name: minDomains
    files: [{use: web, pod: {topologySpreadConstraints: [{<<: *zone, nodeTaintsPolicy: Honor, minDomains: 3}]}}]
    fires: hard zone spread
    fix: unsafe
  - {name: taints honoured, files: [{use: web, pod: {topologySpreadConstraints: [{<<: *zone, nodeTaintsPolicy: Honor}]}}]}
  - {name: room within the skew, files: [{use: web, spec: {replicas: 2}, pod: *hard}]}
  - {name: strict, files: [{use: web, metadata: *strict, pod: *hard}]}

spread-without-min-domains:
  - name: strict by the settings
    files: [{use: web, pod: *hard}]
    config: "[audit]\nzones = 3\n[[workload]]\nname = 'web'\nintent = 'strict'"
    fires: has no minDomains
    fix: safe
    writes: ["minDomains: 3"]
  - name: soft
    files: [{use: web, metadata: *strict, pod: {topologySpreadConstraints: [{<<: *zone, whenUnsatisfiable: ScheduleAnyway}]}}]
    fires: is soft
    fix: unsafe
  - {name: present, files: [{use: web, metadata: *strict, pod: {topologySpreadConstraints: [{<<: *zone, minDomains: 3}]}}]}
  - {name: available, files: [{use: web, pod: *hard}]}

match-label-keys-volatile:
  - name: a label for each pod
    files: [{use: set, pod: {topologySpreadConstraints: [{<<: *zone, matchLabelKeys: [statefulset.kubernetes.io/pod-name]}]}}]
    fires: differs for every pod
  - name: a version
    files:
      - use: web
        spec: &versioned {template: {metadata: {labels: {app.kubernetes.io/version: v2}}}}
        pod: {topologySpreadConstraints: [{<<: *zone, matchLabelKeys: [app.kubernetes.io/version]}]}
    fires: does not change with every rollout
  - name: the hash on a StatefulSet
    files: [{use: set, pod: {topologySpreadConstraints: [{<<: *zone, matchLabelKeys: [pod-template-hash]}]}}]
    fires: its pods do not have
  - name: in the selector too
    files: [{use: web, pod: {topologySpreadConstraints: [{<<: *zone, matchLabelKeys: [app]}]}}]
    fires: refuses its pods
  - name: a version beside the hash
    files:
      - use: web
        spec: *versioned
        pod: {topologySpreadConstraints: [{<<: *zone, matchLabelKeys: [app.kubernetes.io/version, pod-template-hash]}]}

spread-skewed:
  - name: an empty zone
    cluster: [{use: web, pod: *hard, runs: [a-0, a-1, b-0]}]
    fires: "is 2, above its maxSkew of 1: zone-a has 2, zone-b has 1 and zone-c has 0"
  - {name: two zones, nodes: a-0 a-1 b-0, cluster: [{use: web, pod: *hard, runs: [a-0, a-1, b-0]}]}
  - {name: in mid-rollout, cluster: [{use: web, pod: *hard, runs: [a-0, a-1, b-0, {node: c-0, waiting: ContainerCreating}]}]}
