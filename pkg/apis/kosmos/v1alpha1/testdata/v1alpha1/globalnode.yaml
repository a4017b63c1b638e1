apiVersion: kosmos.io/v1alpha1
kind: GlobalNode
metadata: {name: n2.east}
spec:
  state: occupied
  claimRef: {namespace: team, name: t1, uid: uid-t1}
  nodeName: n2
  homeCluster: east
  nodeIP: 192.0.2.12
  labels: {tier: gold}
  hold: true
  returning: true
  enrolment: {voucher: YSB2b3VjaGVy}
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  virtualCluster: t1
  location: Tenant
  addresses: [{type: InternalIP, address: 192.0.2.12}]
  allocatable: {cpu: "2", memory: 4Gi}
  agentVersion: v0.1.0
  kubeletVersion: v1.33.4
  tenantKubelet: {architecture: amd64, version: v1.33.4, downloaded: v1.34.3}
  credentials: {trust: 0a1b2c3d4e5f60718293a4b5, expiryTime: "2026-01-02T03:04:05Z"}
  drainStartTime: "2026-01-02T03:04:05Z"
  failedJoin: {claimRef: {namespace: team, name: t0, uid: uid-t0}, message: The kubelet did not report, time: "2026-01-02T03:04:05Z"}
  departure:
    epoch: 2
    namespace: team
    orderTime: "2026-01-02T03:04:05Z"
    joinDeadline: "2026-01-02T03:04:05Z"
    admitted: true
    joined: true
    recalled: true
    unschedulable: true
    providerID: cn-hangzhou.i-bp1abc
    podCIDRs: [10.244.1.0/24]
    annotations: {example.com/rack: r7}
    taints: [{key: gpu, value: a100, effect: NoSchedule}]
