# The key is renamed in the ConfigMap, and not where it is read.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
data:
  database-host: db.shop
---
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
          env:
            - name: DB_HOST
              valueFrom:
                configMapKeyRef:
                  name: settings
                  key: db-host
