{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- $text := include "nodeprobe.monitoringFile" (list . "nodeprobe.rules.yaml") }}

{{- /* The alerts on agents link to the page beside the runbook. */}}
{{- with $values.runbookURL }}
{{- $text = $text | replace "docs/monitoring.md#" (printf "%s#" (regexReplaceAll "^(.*)findings" . "${1}monitoring")) }}
{{- $text = $text | replace "docs/findings.md#" (printf "%s#" .) }}
{{- end }}

{{- $rules := fromYaml $text }}
{{- range required "the rules are not valid YAML: check prometheusRule.runbookURL" $rules.groups }}
{{- range .rules }}
{{- $alert := .alert | default "" }}
{{- if eq $alert "NodeprobePostQuantumFailing" }}
{{- $_ := set .labels "severity" ($values.postQuantumSeverity | default "warning") }}
{{- else if eq $alert "NodeprobeAbsent" }}
{{- /* It has no series to take a namespace from, and routes match on one. */}}
{{- $_ := set .labels "namespace" $.Release.Namespace }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodeprobe.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodeprobe.labels" . | fromYaml) ($values.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
