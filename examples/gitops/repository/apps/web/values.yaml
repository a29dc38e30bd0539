tag: v41
replicas: 2
pool: app
memory: 1Gi
