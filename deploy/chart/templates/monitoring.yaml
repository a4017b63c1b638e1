{{- $monitoring := .Values.monitoring | default dict }}
{{- define "kubenest.monitoring.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace | toJson }}
labels: {{ merge (include "kubenest.labels" .root | fromYaml) (.root.Values.monitoring.labels | default dict) (.labels | default dict) | toJson }}
{{- end }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "kubenest.monitoring.metadata" (dict "root" . "name" "kubenest") | nindent 2 }}
spec:
  # The relabelings choose among the namespace's pods, since those wanted share no label.
  selector: {}
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        {{- range (.Files.Get "files/monitoring/scrape.yaml" | fromYaml).scrape_configs | first | pluck "relabel_configs" | first }}
        {{- $relabeling := dict }}
        {{- range $key, $value := . }}
        {{- $_ := set $relabeling ($key | camelcase | untitle) $value }}
        {{- end }}
        - {{ toJson $relabeling }}
        {{- end }}
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kubenest.monitoring.metadata" (dict "root" . "name" "kubenest") | nindent 2 }}
spec:
  {{- .Files.Get "files/monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubenest.monitoring.metadata" (dict "root" . "name" "kubenest-dashboard" "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  kubenest.json: {{ .Files.Get "files/monitoring/dashboard.json" | toJson }}
{{- end }}
