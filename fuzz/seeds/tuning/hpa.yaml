apiVersion: autoscaling/v2
spec:
  scaleTargetRef: {kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 2147483647
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
    - {type: External, external: {metric: {name: queue}, target: {type: Value, value: 1m}}}
    - {type: Object, object: {metric: {name: queue}, target: {type: AverageValue, averageValue: 9P}}}
  behavior:
    scaleUp: {tolerance: 0.05, policies: [{type: Percent, value: 2147483647, periodSeconds: 15}]}
    scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Min, policies: [{type: Pods, value: 2147483647, periodSeconds: 1}]}
