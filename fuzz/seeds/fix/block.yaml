# The shop's API.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api  # keep
spec:
  replicas: 3
  selector:
    matchLabels: &own {app: api}
  strategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: *own
    spec:
      containers:
      - name: api
        image: api:latest
        args:
          - |
            serve
        ports: [{containerPort: 80}]
        readinessProbe: {httpGet: {path: /, port: 80}}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {selector: {app: api}, ports: [{port: 80}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec:
  minAvailable: 3
  selector: {matchLabels: {app: api}}
