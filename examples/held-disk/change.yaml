# Only the image changes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: wiki
  template:
    metadata:
      labels:
        app: wiki
    spec:
      volumes:
        - name: pages
          persistentVolumeClaim:
            claimName: pages
      containers:
        - name: wiki
          image: shop/wiki:v2
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          volumeMounts:
            - name: pages
              mountPath: /pages
