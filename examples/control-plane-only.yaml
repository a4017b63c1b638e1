# The smallest cluster: a control plane with no machines, for testing controllers and CRDs.
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: sandbox
spec: {}
