apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "nodeprobe.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nodeprobe.labels" . | nindent 4 }}
data:
  {{- include "nodeprobe.files" . | nindent 2 }}
