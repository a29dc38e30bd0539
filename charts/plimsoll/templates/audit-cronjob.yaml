{{- if .Values.audit.enabled }}
{{- $audit := .Values.audit }}
{{- $name := printf "%s-audit" (include "plimsoll.name" .) }}
{{- $remembers := and $audit.slack.secretName $audit.remember.enabled (not $audit.baseline) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  schedule: {{ $audit.schedule | quote }}
  timeZone: {{ $audit.timeZone | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Exit code 1 means findings, which a second run would only post again.
      backoffLimit: 0
      activeDeadlineSeconds: {{ $audit.deadlineSeconds | int }}
      template:
        metadata:
          labels: {{- include "plimsoll.labels" . | nindent 12 }}
        spec:
          serviceAccountName: {{ $name }}
          {{- include "plimsoll.pod" . | nindent 10 }}
          containers:
            - name: audit
              {{- include "plimsoll.container" . | nindent 14 }}
              args:
                - audit
                - --config=/etc/plimsoll/plimsoll.toml
                - {{ printf "--fail-on=%s" $audit.failOn | quote }}
                - {{ printf "--output=%s" $audit.output | quote }}
                {{- if not $audit.readSecrets }}
                - --skip-secrets
                {{- end }}
                {{- if $audit.people }}
                - --people=/etc/plimsoll/people.txt
                {{- end }}
                {{- if $audit.baseline }}
                - --baseline=/etc/plimsoll/baseline.json
                {{- else if $remembers }}
                - --baseline=/var/lib/plimsoll/baseline.json
                - --update-baseline
                {{- end }}
                {{- if $audit.slack.secretName }}
                - --notify-slack
                {{- with $audit.slack.clusterName }}
                - {{ printf "--cluster-name=%s" . | quote }}
                {{- end }}
                {{- end }}
                {{- range $audit.extraArgs }}
                - {{ quote . }}
                {{- end }}
              {{- with $audit.slack.secretName }}
              env:
                - name: SLACK_WEBHOOK_URL
                  valueFrom:
                    secretKeyRef: {name: {{ quote . }}, key: {{ quote $audit.slack.secretKey }}}
              {{- end }}
              volumeMounts:
                - {name: settings, mountPath: /etc/plimsoll, readOnly: true}
                {{- if $remembers }}
                - {name: state, mountPath: /var/lib/plimsoll}
                {{- end }}
          volumes:
            - {name: settings, configMap: {name: {{ $name }}}}
            {{- if $remembers }}
            - {name: state, persistentVolumeClaim: {claimName: {{ $name }}}}
            {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
data:
  plimsoll.toml: {{ toJson $audit.config }}
  people.txt: {{ toJson $audit.people }}
  baseline.json: {{ toJson $audit.baseline }}
{{- if $remembers }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plimsoll.labels" . | nindent 4 }}
  annotations:
    plimsoll.dev/ignore-volume-without-snapshot: it holds only the last run's findings, which the next run writes again
spec:
  accessModes: [ReadWriteOnce]
  {{- with $audit.remember.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $audit.remember.size }}}
{{- end }}
{{- end }}
