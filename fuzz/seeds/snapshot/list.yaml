apiVersion: apps/v1
items:
- metadata:
    name: a
  spec:
    replicas: 2
    strategy: {rollingUpdate: {maxSurge: 25%}}
- metadata: {name: b}
kind: DeploymentList
