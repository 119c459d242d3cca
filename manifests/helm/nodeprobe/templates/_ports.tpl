{{/* The TCP port of a host, host:port or URL. */}}
{{- define "nodeprobe.port" -}}
{{- $authority := regexReplaceAll "^([^/]*//)?([^/?#]*@)?([^/?#]*).*$" . "${3}" -}}
{{- if regexMatch "^(\\[.*\\]|[^:]*):[0-9]+$" $authority -}}
{{- splitList ":" $authority | last -}}
{{- else -}}
{{- hasPrefix "http://" (lower .) | ternary 80 443 -}}
{{- end -}}
{{- end -}}

{{/* The TCP ports of the API, the targets and the proxies, separated by spaces. */}}
{{- define "nodeprobe.egressPorts" -}}
{{- $config := .Values.config | default dict -}}
{{- $addresses := values (($config.cloud).endpoints | default dict) -}}
{{- $proxies := list .Values.proxy.http .Values.proxy.https -}}
{{- if .Values.kubernetes.enabled -}}
{{- /* A policy sees the API's own port, behind the Service's 443. */ -}}
{{- $addresses = append $addresses (($config.kubernetes).apiServer | default "api:6443") -}}
{{- end -}}
{{- range $config.targets -}}
{{- if kindIs "string" . -}}
{{- $addresses = append $addresses . -}}
{{- else -}}
{{- $addresses = append $addresses .endpoint -}}
{{- $proxies = append $proxies .proxy -}}
{{- end -}}
{{- end -}}
{{- range without (compact $proxies) "none" -}}
{{- $addresses = append $addresses (contains "://" . | ternary . (printf "http://%s" .)) -}}
{{- end -}}
{{- $ports := list "443" -}}
{{- range $addresses -}}
{{- $ports = append $ports (include "nodeprobe.port" .) -}}
{{- end -}}
{{- $ports | uniq | sortAlpha | join " " -}}
{{- end -}}
