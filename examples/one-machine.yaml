# A cluster that borrows any one free machine.
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: team-a
spec:
  promotePolicies:
    - nodeCount: 1
  network:
    serviceCIDRs: [10.95.0.0/16]
  controlPlane:
    apiServer:
      extraArgs: [--event-ttl=2h, --max-requests-inflight=500]
