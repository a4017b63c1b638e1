apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterPool
metadata: {namespace: team, name: ci}
spec:
  size: 2
  maxClusters: 10
  allow: [{namespaces: [builds]}]
  template:
    metadata: {labels: {use: ci}, annotations: {example.com/owner: builds}}
    spec: {datastore: {replicas: 1}}
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  ready: 2
  claimed: 3
  waiting: 1
