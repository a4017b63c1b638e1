# Two clusters stand ready, and namespaces with the label team=ci may take them.
apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterPool
metadata:
  name: ci
spec:
  size: 2
  allow:
    - namespaceSelector: {matchLabels: {team: ci}}
  template:
    spec:
      datastore: {replicas: 1}
