# A cluster with one plugin, whose manifests are in a ConfigMap. See docs/plugins.md for charts and downloads.
apiVersion: v1
kind: ConfigMap
metadata:
  name: team-defaults
data:
  objects.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: about
    data:
      cluster: {{ .Name }}
      contact: {{ .contact }}
    ---
    apiVersion: v1
    kind: ResourceQuota
    metadata:
      name: pods
    spec:
      hard:
        pods: {{ defaultValue .maxPods 20 }}
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterPlugin
metadata:
  name: team-defaults
spec:
  targetNamespace: team
  pluginSources:
    yaml:
      path:
        configMap:
          name: team-defaults
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: shaped
spec:
  kubeInKubeConfig:
    apiServerServiceType: nodePort
  pluginSet:
    enabled:
      - name: team-defaults
  pluginOptions:
    - name: contact
      value: "Platform team: #platform"
