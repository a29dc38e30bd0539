# `plimsoll status`, in the release's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-status
rules:
  # Helm's release records. With HELM_DRIVER=configmap, they are configmaps.
  - {apiGroups: [""], resources: [secrets], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
  # The release's workloads. Leave out the kinds that its chart does not have.
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagers, prometheuses, thanosrulers], verbs: [get]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get]}
  - {apiGroups: [kafka.strimzi.io], resources: [kafkanodepools, kafkas], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
