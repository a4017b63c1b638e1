{{- /* Helm never upgrades what is in crds/, so these are templates. Deleting one would delete every cluster with it. */}}
{{- $start := "\nmetadata:\n  annotations:\n" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{ $.Files.Get $path | replace $start (printf "%s    %s\n" $start (include "kubenest.keep" $)) }}
{{- end }}
