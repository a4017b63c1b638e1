apiVersion: kosmos.io/v1alpha1
kind: DataStore
metadata: {name: shared}
spec:
  endpoints: ["https://etcd-0.example.com:2379"]
  credentialsSecret: shared-etcd
  prefix: /kubenest/
  enableAuthentication: true
  acceptEtcdClusterID: cdf818194e3a8c32
  compactionInterval: 10m0s
  maxClusters: 100
  allow: [{namespaces: [team]}]
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  clusters: 7
  endpoints: ["https://etcd-0.example.com:2379"]
  etcdClusterID: cdf818194e3a8c32
  etcdVersion: 3.6.5
