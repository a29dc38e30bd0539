apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      nodeSelector: {pool: {{ .Values.pool }}}
      {{- with .Values.awayFrom }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: {{ . }}}
      {{- end }}
      containers:
        - name: main
          image: shop/{{ .Release.Name }}:{{ .Values.tag }}
          resources:
            requests: {memory: {{ .Values.memory }}}
