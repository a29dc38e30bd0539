# `plimsoll deploy` and `reconcile`, in the release's namespace. Add plan.yaml to have placement planned too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-deploy
rules:
  # What helm itself needs: its release records, and each kind that the chart has. Fit these to your chart.
  - apiGroups: [""]
    resources: [secrets, configmaps, services, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagers, prometheuses, thanosrulers], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [kafka.strimzi.io], resources: [kafkanodepools, kafkas], verbs: [get, list, watch, create, update, patch, delete]}
  # The lock.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}
  # Watching the rollout.
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # Optional: without it, Services are listed as not verified.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  # Optional: whether a pull is under way or a node is coming, and a failed pod's events and log.
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # Optional: without one of these, the plan lists the check that needs it as not made.
  - {apiGroups: [""], resources: [serviceaccounts, resourcequotas, limitranges], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list]}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, grpcroutes, tlsroutes, tcproutes, udproutes]
    verbs: [list]
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
