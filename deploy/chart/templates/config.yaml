apiVersion: v1
kind: ConfigMap
metadata:
  name: kubenest-config
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
data:
  config.yaml: {{ include "kubenest.config" . | toJson }}
