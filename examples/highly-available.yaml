# Three etcd members and two API servers behind a node port, with DNS on the cluster's own two machines.
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: production
spec:
  kubernetesVersion: v1.34.3
  promotePolicies:
    - labelSelector:
        matchLabels:
          kubernetes.io/os: linux
      nodeCount: 2
  externalIps: [api.production.example.com]
  datastore:
    replicas: 3
  controlPlane:
    apiServer:
      replicas: 2
  kubeInKubeConfig:
    apiServerServiceType: nodePort
    useTenantDNS: true
    etcdUnitSize: 8Gi
  deletionProtection: true
