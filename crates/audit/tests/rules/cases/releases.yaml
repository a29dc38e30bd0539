release-failed:
  - name: failed twice
    release: [[deployed, Install complete, 900000], [failed, timeout, 259200], [failed, "Upgrade \"shop\" failed: context deadline exceeded", 60]]
    cluster:
      - use: web
        metadata: {annotations: {meta.helm.sh/release-name: shop}}
        runs: [a-0, &broken {node: b-0, waiting: ImagePullBackOff, age: 7200}]
    fires: "revision 3 failed … for 3 days; revision 1 was the last … deadline exceeded | web-1 (2 hours old): ImagePullBackOff"
  - name: helm quotes a Secret
    release: [[failed, "cannot patch \"db\" with kind Secret: hunter2", 60]]
    cluster: []
    fires: "helm: cannot patch \"db\" …"
  - {name: mended since, release: [[failed, timeout, 900], [deployed, Upgrade complete, 60]], cluster: []}
  - {name: not read, cluster: [], unchecked: true}

release-pending:
  - {name: left, release: [[deployed, "", 90000], [pending-upgrade, "", 10800]], cluster: [], fires: error … pending-upgrade for 3 hours}
  - {name: just begun, release: [[pending-install, "", 30]], cluster: [], fires: advice … may still be at work}
  - {name: finished, release: [[superseded, "", 90000], [deployed, "", 60]], cluster: []}

release-api-removed:
  - name: removed in that version
    release: &deployed [[deployed, "", 60]]
    manifest: &beta "{apiVersion: storage.k8s.io/v1beta1, kind: VolumeAttributesClass, metadata: {name: fast}}"
    upgrade_to: 37
    cluster: []
    fires: revision 1 has 1 object … VolumeAttributesClass/fast is storage.k8s.io/v1beta1 … storage.k8s.io/v1
  - {name: still served, release: *deployed, manifest: *beta, upgrade_to: 36, cluster: []}
  - {name: not read, upgrade_to: 37, cluster: [], unchecked: true}

rollout-stuck:
  - name: past its deadline
    cluster:
      - use: web
        runs: [a-0, b-0, c-0, {age: 3600}]
        status: &late
          conditions:
            - {type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastTransitionTime: "2026-01-06T08:10:00Z"}
    fires: stuck for 50 minutes, with 3 pods serving … no node takes it
  - name: a StatefulSet held by a broken pod
    cluster: [{use: set, status: &between {currentRevision: web-1, updateRevision: web-2}, runs: [a-0, b-0, *broken]}]
    fires: stuck for 2 hours … ImagePullBackOff
  - {name: a StatefulSet under way, cluster: [{use: set, status: *between, runs: [a-0, b-0, {node: c-0, waiting: ContainerCreating, age: 20}]}]}
  - {name: paused, cluster: [{use: web, spec: {paused: true}, status: *late, runs: [a-0, b-0, c-0]}]}

image-not-running:
  - name: the new pod fails
    cluster: [{use: web, runs: [&old {node: a-0, image: "example.com/web:1"}, *broken]}]
    fires: asked for example.com/web:2 for 2 hours, but its serving pods run example.com/web:1 … ImagePullBackOff
  - {name: OnDelete, cluster: [{use: set, spec: {updateStrategy: {type: OnDelete}}, runs: [*old]}], fires: OnDelete}
  - {name: under way, cluster: [{use: web, runs: [*old, {node: b-0, waiting: ContainerCreating, age: 20}]}]}
  - {name: rewritten by a webhook, cluster: [{use: web, runs: [{node: a-0, image: "mirror.example.com:5000/hub/web@sha256:abc"}]}]}
  - {name: about to be applied, cluster: [{use: web, runs: [a-0]}], files: [{use: web, container: {image: "example.com/web:3"}}]}

object-refused:
  - {name: a misspelt field, files: [{use: web, pod: {topologySpreadConstrains: []}}], fires: topologySpreadConstraints}
  - {name: for kubectl create, files: [{use: other, kind: ConfigMap, metadata: {name: null, generateName: run-}}, {use: web}]}
