apiVersion: v1
kind: Secret
metadata: {name: password}
stringData:
  password: {{ .Values.password | toJson }}
{{- range $name, $wanted := .Values.configMaps }}
{{- if $wanted }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
{{- end }}
{{- end }}
{{- range $name, $wanted := .Values.claims }}
{{- if $wanted }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $name }}}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: disk
  resources:
    requests: {storage: 1Gi}
{{- end }}
{{- end }}
{{- with .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: {{ .events | quote }}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {pool: {{ $.Release.Namespace }}}
      containers:
        - {name: main, image: {{ .image | quote }}}
{{- end }}
