{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- $text := .Files.Get "files/nodeprobe.rules.yaml" }}

{{- /* The alerts on agents link to the page beside the runbook. */}}
{{- with $values.runbookURL }}
{{- $text = $text | replace "docs/monitoring.md#" (printf "%s#" (regexReplaceAll "^(.*)findings" . "${1}monitoring")) }}
{{- $text = $text | replace "docs/findings.md#" (printf "%s#" .) }}
{{- end }}

{{- /* kube-state-metrics knows the agents by their DaemonSet's name. */}}
{{- $name := include "nodeprobe.fullname" . }}
{{- if not (contains "nodeprobe" $name) }}
{{- $text = $text | replace `".*nodeprobe.*"` (printf `".*nodeprobe.*|%s"` $name) }}
{{- end }}

{{- $rules := fromYaml $text }}
{{- range required "files/nodeprobe.rules.yaml is missing or damaged" $rules.groups }}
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
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodeprobe.labels" . | fromYaml) ($values.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
