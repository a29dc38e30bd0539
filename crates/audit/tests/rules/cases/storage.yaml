immediate-binding:
  - {name: by default, files: [{use: class}], fires: ebs.csi.aws.com, fix: unsafe, writes: [WaitForFirstConsumer]}
  - name: its volumes show a topology
    files: [{use: class, provisioner: example.com, volumeBindingMode: Immediate}]
    cluster: [{use: volume, spec: {storageClassName: disk}}]
    fires: example.com
    fix: unsafe
  - {name: it exists already, files: [{use: class}], cluster: [{use: class}], fires: ebs.csi.aws.com, fix: refused}
  - {name: it waits, files: [{use: class, volumeBindingMode: WaitForFirstConsumer}]}
  - {name: a shared file system, cluster: [{use: class, provisioner: efs.csi.aws.com}]}
  - {name: one zone, nodes: a-0 a-1, cluster: [{use: class}]}

rwo-rolling-update:
  - name: one replica
    files:
      - &mounting {use: web, spec: {replicas: 1}, pod: &disk {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
      - {use: claim, status: null}
    fires: the ReadWriteOnce claim data
    fix: unsafe
    writes: ["type: Recreate"]
  - name: with limits
    files: [{use: web, spec: {replicas: 1, strategy: {rollingUpdate: {maxSurge: 1}}}, pod: *disk}, {use: claim, status: null}]
    fires: claim data
    fix: unsafe
  - {name: the old pod goes at once, files: [{use: web, spec: {replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1}}}, pod: *disk}, {use: claim}]}
  - {name: shared, files: [*mounting, {use: claim, spec: {accessModes: [ReadWriteMany]}}]}
  - {name: one node reaches the disk, nodes: a-0 b-0, cluster: [*mounting, {use: claim}, {use: volume}]}
  - {name: the claim is elsewhere, files: [*mounting], unchecked: true}

volume-stranded:
  - {name: its zone is gone, nodes: b-0 c-0, cluster: [{use: claim}, {use: volume}], fires: "zone=zone-a, where there is no node"}
  - name: the manifest moves away
    cluster: [{use: claim}, {use: volume}]
    files: [{use: web, pod: {<<: *disk, nodeSelector: {topology.kubernetes.io/zone: zone-b}}}]
    fires: no node takes the pods of Deployment/web
  - {name: reachable, cluster: [*mounting, {use: claim}, {use: volume}]}

volume-abandoned:
  - name: released
    cluster: [{use: volume, status: &released {phase: Released, lastPhaseTransitionTime: "2025-12-07T09:00:00Z"}}]
    fires: 10Gi has been Released from claim shop/data for 30 days
  - {name: an unused claim, cluster: [{use: claim}, {use: volume}], fires: PersistentVolumeClaim/data … without any pod}
  - {name: its workload is scaled to none, cluster: [{use: web, spec: {replicas: 0}, pod: *disk}, {use: claim}, {use: volume}]}
  - {name: kept, cluster: [{use: volume, metadata: {annotations: {plimsoll.dev/keep: audit evidence}}, status: *released}]}

volume-without-snapshot:
  - {name: none, cluster: [&running {<<: *mounting, runs: [a-0]}, {use: claim}, {use: volume}], fires: advice … no VolumeSnapshot}
  - {name: not ready, cluster: [*running, {use: claim}, {use: volume}, {use: snapshot, status: {readyToUse: false}}], fires: no VolumeSnapshot}
  - {name: ready, cluster: [*running, {use: claim}, {use: volume}, {use: snapshot}]}
