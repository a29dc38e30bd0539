tag: v13
replicas: 1
pool: data
memory: 2Gi
awayFrom: graph
