apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: r, meta.helm.sh/release-namespace: default}
  managedFields:
  - {manager: helm, operation: Apply, fieldsV1: {"f:spec": {"f:template": {"f:spec": {"f:containers": {'k:{"name":"app"}': {".": {}, "f:env": {}}}}}}}}
  - {manager: other, fieldsV1: {"f:spec": {"f:replicas": {}}}}
spec: &spec
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [{operator: Exists}]
      volumes: [{name: v, configMap: {name: c}}]
      containers:
      - {name: app, image: "web:1", env: [{name: A, value: a}], resources: {limits: {cpu: 1}}, ports: [{containerPort: 80}]}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, strategy: {type: Recreate}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  template: {spec: {containers: [{name: app, image: "web:2", readinessProbe: {httpGet: {port: 80}}}]}}
