# A cluster that needs less memory, and whose slowest requests take longer. docs/performance.md has the figures.
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: lean
spec:
  datastore:
    replicas: 1
  controlPlane:
    patches:
      - target: kube-apiserver
        patch: '{spec: {containers: [{name: kube-apiserver, env: [{name: GOGC, value: "25"}]}]}}'
      - target: etcd
        patch: '{spec: {containers: [{name: etcd, env: [{name: GOGC, value: "25"}]}]}}'
