tag: v8
replicas: 1
pool: data
memory: 9Gi
