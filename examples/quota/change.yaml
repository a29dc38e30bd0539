# Only the image changes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
spec:
  replicas: 3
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
