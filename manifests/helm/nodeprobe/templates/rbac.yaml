{{- if and .Values.kubernetes.enabled .Values.rbac.create -}}
{{- $dns := (.Values.config | default dict).dns | default dict -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "nodeprobe.fullname" . }}
  labels:
    {{- include "nodeprobe.labels" . | nindent 4 }}
rules:
  # Each agent asks for its own Node only, which RBAC cannot express.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- if ne (toString $dns.serviceIP | lower) "none" }}
  {{- $names := list "kube-dns" "rke2-coredns-rke2-coredns" "dns-default" "coredns" }}
  {{- with $dns.service }}
  {{- $names = splitList "/" . | last | list }}
  {{- end }}
  # The DNS Service, under the name in `dns.service` or those that distributions give it.
  - apiGroups: [""]
    resources: [services]
    resourceNames: {{ toJson $names }}
    verbs: [list, watch]
  # Its EndpointSlices, whose names are generated.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "nodeprobe.fullname" . }}
  labels:
    {{- include "nodeprobe.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "nodeprobe.fullname" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "nodeprobe.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
