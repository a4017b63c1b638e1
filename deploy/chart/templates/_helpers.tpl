{{/* kosmosctl tells Kubenest's objects from Kosmos's, which have the same names, by the part-of label. */}}
{{- define "kubenest.labels" -}}
app.kubernetes.io/part-of: kubenest
app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
{{- end }}

{{- define "kubenest.config" -}}
{{ .Values.config | toYaml }}
{{ end }}

{{/* The rules of the generated role of the given kind, as JSON. */}}
{{- define "kubenest.rules" -}}
{{- $rules := list }}
{{- range regexSplit "(?m)^---$" (.files.Get "files/role.yaml") -1 }}
{{- $role := fromYaml . }}
{{- if eq (get $role "kind") $.kind }}
{{- $rules = concat $rules $role.rules }}
{{- end }}
{{- end }}
{{- if not $rules }}
{{- fail (printf "files/role.yaml has no %s with rules" .kind) }}
{{- end }}
{{- toJson $rules }}
{{- end }}
