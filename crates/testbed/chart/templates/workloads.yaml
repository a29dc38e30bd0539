{{- range $name, $workload := .Values.workloads }}
{{- if not $workload.dropped }}
{{- $kind := $workload.kind | default "Deployment" }}
---
apiVersion: {{ eq $kind "Job" | ternary "batch/v1" "apps/v1" }}
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $workload.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if has $kind (list "Deployment" "StatefulSet") }}
  replicas: {{ $workload.replicas | default 1 }}
  {{- end }}
  {{- if ne $kind "Job" }}
  selector:
    matchLabels: {app: {{ $name }}}
  {{- end }}
  {{- with $workload.spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      nodeSelector: {pool: {{ $workload.pool | default $.Release.Namespace }}}
      {{- if eq $kind "Job" }}
      restartPolicy: Never
      {{- end }}
      {{- with $workload.pod }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
        - name: main
          image: {{ $workload.image | default (print "example.com/" $name) }}:{{ $workload.tag }}
{{- end }}
{{- end }}
