# Tenants' cloud controllers run in this namespace, and read their configuration from ConfigMaps.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubenest-cloud-controller
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubenest-cloud-controller
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubenest-cloud-controller
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    {{- include "kubenest.keep" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubenest-cloud-controller
subjects:
  - kind: ServiceAccount
    name: kubenest-cloud-controller
    namespace: {{ .Release.Namespace | toJson }}
