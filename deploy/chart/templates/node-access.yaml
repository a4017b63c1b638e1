{{- /* Roles for people, bound to nobody. Each may ask for access; the subresources say what is then granted. */}}
{{- $roles := dict
  "requester" (dict)
  "viewer" (dict "get" (list "globalnodes/log" "globalnodes/portcheck"))
  "admin" (dict "get" (list "globalnodes/log" "globalnodes/portcheck") "create" (list "globalnodes/exec" "globalnodes/upload"))
}}
{{- range $name, $rights := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubenest-node-{{ $name }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, get, watch]
  {{- if $rights }}
  - apiGroups: [kosmos.io]
    resources: [globalnodes]
    verbs: [get, list, watch]
  {{- end }}
  {{- range $verb, $resources := $rights }}
  - apiGroups: [kosmos.io]
    resources: {{ toJson $resources }}
    verbs: [{{ $verb }}]
  {{- end }}
{{- end }}
