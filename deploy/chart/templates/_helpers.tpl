{{/* kosmosctl tells Kubenest's objects from Kosmos's, which have the same names, by the part-of label. */}}
{{- define "kubenest.labels" -}}
app.kubernetes.io/part-of: kubenest
app.kubernetes.io/managed-by: {{ .Release.Service | toJson }}
{{- end }}

{{/* The annotation of what clusters need even without an operator. `helm uninstall` leaves it, and `kosmosctl uninstall` removes it. */}}
{{- define "kubenest.keep" -}}
helm.sh/resource-policy: keep
{{- end }}

{{- define "kubenest.config" -}}
{{ .Values.config | toYaml }}
{{ end }}

{{/* The rules of the generated role of the given kind, as JSON. Without a file they are the operator's. */}}
{{- define "kubenest.rules" -}}
{{- $rules := list }}
{{- $file := get . "file" | default "files/role.yaml" }}
{{- range regexSplit "(?m)^---$" (.files.Get $file) -1 }}
{{- $role := fromYaml . }}
{{- if eq (get $role "kind") $.kind }}
{{- $rules = concat $rules $role.rules }}
{{- end }}
{{- end }}
{{- if not $rules }}
{{- fail (printf "%s has no %s with rules" $file .kind) }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* The configuration's shards as JSON, read as the operator reads them: in any letter case, and without stray spaces. */}}
{{- define "kubenest.shards" -}}
{{- $shards := list }}
{{- range $key, $names := .Values.config }}
{{- if and (eq (lower $key) "shards") $names }}
{{- if not (kindIs "slice" $names) }}
{{- fail "config.shards must be a list of names" }}
{{- end }}
{{- range $names }}
{{- $name := toString . | trim }}
{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,28}[a-z0-9])?$" $name) }}
{{- fail (printf "config.shards: %q must be at most 30 small letters, digits and inner hyphens" $name) }}
{{- end }}
{{- $shards = append $shards $name }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $shards }}
{{- end }}
