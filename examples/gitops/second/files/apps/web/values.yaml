tag: v42
replicas: 2
pool: app
memory: 1Gi
