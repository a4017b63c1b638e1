apiVersion: v1
kind: ConfigMap
metadata:
  namespace: kosmos-system
  name: kubenest-config
  annotations:
    kosmos.io/install-options: '{"version":1,"registry":"registry.example.com/kubenest","imagePullSecrets":["pull"],"registryForTenants":true,"modules":{"clusterTree":{"multiClusterService":true}}}'
data:
  config.yaml: |
    apiVersion: kosmos.io/v1alpha1
    kind: KubeNestConfiguration
    datastore:
      replicas: 1
    images:
      repository: registry.example.com/kubenest
