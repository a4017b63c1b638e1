apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterClaim
metadata: {namespace: team, name: branch-42}
spec: {pool: {namespace: pools, name: ci}, lifetime: 2h0m0s}
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  virtualCluster: ci-x7k2p
  endpoint: https://192.0.2.1:20005
  boundTime: "2026-01-02T03:04:05Z"
  expiryTime: "2026-01-02T03:04:05Z"
