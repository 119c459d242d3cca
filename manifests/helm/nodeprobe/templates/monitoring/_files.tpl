{{/*
One of the rules or dashboards in files/. Takes (list $ NAME).
They find the agents in kube-state-metrics by their DaemonSet's name, so they must know an unusual one.
*/}}
{{- define "nodeprobe.monitoringFile" -}}
{{- $root := index . 0 -}}
{{- $text := $root.Files.Get (printf "files/%s" (index . 1)) | required "the chart's files/ folder is incomplete" -}}
{{- $name := include "nodeprobe.fullname" $root -}}
{{- if not (contains "nodeprobe" $name) -}}
{{- $text = $text | replace ".*nodeprobe.*" (printf ".*nodeprobe.*|%s" $name) -}}
{{- end -}}
{{- $text -}}
{{- end -}}
