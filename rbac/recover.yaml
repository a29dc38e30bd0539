# `plimsoll recover`, in the release's namespace. `--strategy rollback` needs deploy.yaml instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-recover
rules:
  # Helm's release records. With HELM_DRIVER=configmap, they are configmaps.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
