{{- if .Values.dashboards.enabled }}
{{- $values := .Values.dashboards }}
{{- range $dashboard := list "fleet" "node" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "nodeprobe.fullname" $ }}-dashboard-{{ $dashboard }}
  namespace: {{ $values.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- merge (include "nodeprobe.labels" $ | fromYaml) ($values.labels | default dict) | toYaml | nindent 4 }}
  {{- with $values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar writes every ConfigMap's keys into one folder, so each must be unique. */}}
  nodeprobe-{{ $dashboard }}.json: |
    {{- include "nodeprobe.monitoringFile" (list $ (printf "nodeprobe-%s.json" $dashboard)) | trim | nindent 4 }}
{{- end }}
{{- end }}
