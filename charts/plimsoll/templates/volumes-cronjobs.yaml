{{- range $task := list "sweep" "backup" }}
{{- $own := index $.Values.volumes $task }}
{{- if $own.enabled }}
{{- $name := printf "%s-volumes-%s" (include "plimsoll.name" $) $task }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "plimsoll.labels" $ | nindent 4 }}
spec:
  schedule: {{ $own.schedule | quote }}
  timeZone: {{ $.Values.volumes.timeZone | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A retry would take another batch of disks, or rotate the backups again.
      backoffLimit: 0
      activeDeadlineSeconds: {{ $own.deadlineSeconds | int }}
      template:
        metadata:
          labels: {{- include "plimsoll.labels" $ | nindent 12 }}
        spec:
          serviceAccountName: {{ $name }}
          {{- include "plimsoll.pod" $ | nindent 10 }}
          containers:
            - name: {{ $task }}
              {{- include "plimsoll.container" $ | nindent 14 }}
              args:
                - volumes
                - {{ $task }}
                {{- if eq $task "sweep" }}
                {{- /* The string "false" is true to a template, and must not delete disks. */}}
                {{- if eq (toString $own.confirm) "true" }}
                - --yes
                {{- end }}
                {{- if eq (toString $own.unusedClaims) "true" }}
                - --unused-claims
                {{- end }}
                - {{ printf "--older-than=%v" $own.olderThan | quote }}
                - {{ printf "--max=%d" (int $own.max) | quote }}
                {{- range $own.trustDrivers }}
                - {{ printf "--trust-driver=%s" . | quote }}
                {{- end }}
                {{- else }}
                - {{ printf "--selector=%s" (required "volumes.backup.selector is required" $own.selector) | quote }}
                - {{ printf "--keep=%d" (int $own.keep) | quote }}
                {{- end }}
                {{- range $.Values.volumes.snapshotClasses }}
                - {{ printf "--snapshot-class=%s" . | quote }}
                {{- end }}
                {{- range $own.extraArgs }}
                - {{ quote . }}
                {{- end }}
{{- end }}
{{- end }}
