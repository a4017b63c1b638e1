# For `kosmosctl install --config`. A key that is left out keeps its default.
apiVersion: kosmos.io/v1alpha1
kind: KubeNestConfiguration
kubernetesVersion: v1.34.3
images:
  repository: registry.k8s.io
network:
  serviceCIDRs: [10.237.0.0/18]
kubeInKubeConfig:
  clusterCIDR: 10.236.0.0/16
  etcdUnitSize: 2Gi
datastore:
  replicas: 3
kubeProxy:
  mode: nftables
