{{- with include "nodeprobe.secretVariables" . -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "nodeprobe.fullname" $ }}-proxy
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "nodeprobe.labels" $ | nindent 4 }}
data:
  {{- . | nindent 2 }}
{{- end }}
