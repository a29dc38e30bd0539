# One team's image bump, and what two other teams merged since the last deploy.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      nodeSelector:
        pool: app
      containers:
        - name: api
          image: shop/api:v42
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          lifecycle:
            preStop:
              sleep:
                seconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: broker
  template:
    metadata:
      labels:
        app: broker
    spec:
      nodeSelector:
        pool: app
      volumes:
        - name: queue
          emptyDir: {}
      containers:
        - name: broker
          image: rabbitmq:4.1
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          volumeMounts:
            - name: queue
              mountPath: /var/lib/rabbitmq
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graph
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: graph
  template:
    metadata:
      labels:
        app: graph
    spec:
      nodeSelector:
        pool: data
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: search
      containers:
        - name: graph
          image: shop/graph:v7
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: search
  namespace: shop
spec:
  replicas: 1
  serviceName: search
  selector:
    matchLabels:
      app: search
  template:
    metadata:
      labels:
        app: search
    spec:
      nodeSelector:
        pool: data
      containers:
        - name: search
          image: shop/search:v3
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
