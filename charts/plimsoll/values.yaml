image:
  # Build it from the project's Dockerfile, and push it where the cluster can pull it.
  repository: plimsoll
  # The chart's appVersion when empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []

audit:
  enabled: true
  schedule: "17 6 * * *"
  timeZone: Etc/UTC
  deadlineSeconds: 900
  # The mildest finding that is posted to Slack, and that fails the Job when nothing is remembered.
  failOn: warning
  # The format of the Job's log.
  output: text
  # Lets the Job list Secrets, which release-failed, release-pending and tokens' last-used labels need. RBAC cannot
  # limit that to Helm's records: it gives the Job every Secret in the cluster.
  readSecrets: false
  # The text of plimsoll.toml, of --people and of --baseline. Give a file with --set-file audit.config=plimsoll.toml.
  config: ""
  people: ""
  baseline: ""
  extraArgs: []
  slack:
    # A Secret in the release's namespace that holds the webhook's URL. Nothing is posted when empty.
    secretName: ""
    secretKey: url
    clusterName: ""
  # With Slack and no fixed baseline, each run's findings are kept on a small disk, so that the next posts only new ones.
  remember:
    enabled: true
    storageClassName: ""
    size: 1Gi

volumes:
  timeZone: Etc/UTC
  # VolumeSnapshotClasses, for drivers that have several and no default.
  snapshotClasses: []
  sweep:
    enabled: false
    schedule: "47 3 * * *"
    deadlineSeconds: 21600
    # Until this is true, the Job is a dry run with read-only rights.
    confirm: false
    olderThan: 7d
    unusedClaims: false
    max: 10
    # CSI drivers whose snapshots you know to outlive their disks.
    trustDrivers: []
    extraArgs: []
  backup:
    enabled: false
    schedule: "17 2 * * *"
    deadlineSeconds: 3600
    # The labels of the claims to back up, such as backup=daily. Required.
    selector: ""
    keep: 7
    extraArgs: []
