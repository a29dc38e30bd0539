tag: v12
replicas: 1
pool: data
memory: 2Gi
