{{- $isSecret := include "nodeprobe.configIsSecret" . -}}
apiVersion: v1
kind: {{ if $isSecret }}Secret{{ else }}ConfigMap{{ end }}
metadata:
  name: {{ include "nodeprobe.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodeprobe.labels" . | nindent 4 }}
data:
  {{- if $isSecret }}
  {{- range $name, $text := include "nodeprobe.files" . | fromYaml }}
  {{ $name }}: {{ b64enc $text | quote }}
  {{- end }}
  {{- else }}
  {{- include "nodeprobe.files" . | nindent 2 }}
  {{- end }}
