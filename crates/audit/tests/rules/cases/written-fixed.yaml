# 주문 서비스
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  # see the HPA
  selector:
    matchLabels: {app: web, canary: "no"}
  template:
    metadata:
      labels: {app: web, canary: "no"}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: web}}   # ours
        matchLabelKeys:
        - pod-template-hash
      - {maxSkew: 1, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}
      - maxSkew: 1
        matchLabelKeys:
        - canary
        - pod-template-hash
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: web}}

      containers:
      - name: main
        image: 'web:1'
        lifecycle:  # none yet
          preStop:
            sleep:
              seconds: 10
        resources: {requests: {cpu: 100m}}
        readinessProbe: {tcpSocket: {port: 80}}
        args:
        - |
          echo "# not a comment"
          serve
        # - --debug
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40

# The way in.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: web
      canary: "no"
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 3
  maxReplicas: 9
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300 # fast
