apiVersion: v1
kind: ServiceAccount
metadata:
  name: virtual-cluster-operator
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: virtual-cluster-operator
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
rules: {{ include "kubenest.rules" (dict "files" $.Files "kind" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: virtual-cluster-operator
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: virtual-cluster-operator
subjects:
  - kind: ServiceAccount
    name: virtual-cluster-operator
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
