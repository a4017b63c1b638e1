apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterPlugin
metadata: {namespace: team, name: web}
spec:
  targetNamespace: web
  pullSecret: pull
  pluginSources:
    chart:
      repo: oci://registry.example.com/charts
      name: web
      version: 1.2.0
      values: [image.tag=v2]
      valuesFile: {configMap: {name: web-values, key: values.yaml}}
      wait: true
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterPlugin
metadata: {namespace: team, name: rules}
spec:
  pluginSources:
    yaml: {literal: true, wait: true, path: {uri: "https://example.com/rules.yaml", sha256: abababababababababababababababababababababababababababababababab}}
