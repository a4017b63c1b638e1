apiVersion: kosmos.io/v1alpha1
kind: Cluster
metadata: {name: east}
spec:
  credentialsSecret: cluster-east-credentials
  namespace: kosmos-system
  imageRepository: registry.example.com/kubenest
  hostOptions: {machines: true, controlPlanes: true, maxControlPlanes: 20, allow: [{namespaces: [team]}]}
  clusterTreeOptions:
    enable: true
    leafModels:
      - leafNodeName: gpu
        nodeSelector: {labelSelector: {matchLabels: {pool: gpu}}}
        labels: {accelerator: a100}
        taints: [{key: gpu, value: a100, effect: NoSchedule}]
  clusterLinkOptions:
    enable: true
    cni: calico
    networkType: gateway
    ipFamily: ipv4
    useIPPool: true
    mtu: 1450
    autodetectionMethod: kubernetes-external-ip
    defaultNICName: eth0
    nicNodeNames: [{interfaceName: eth1, nodeName: [m2]}]
    localCIDRs: {ip: 210.0.0.0/8, ip6: "9480::/16"}
    bridgeCIDRs: {ip: 220.0.0.0/8, ip6: "9470::/16"}
    podCIDRs: [10.220.0.0/16]
    serviceCIDRs: [10.221.0.0/16]
    globalCIDRsMap: {10.220.0.0/16: 10.120.0.0/16}
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  clusterID: uid-kube-system
  kubernetesVersion: v1.34.3
  credentialsExpiry: "2026-01-02T03:04:05Z"
  readyNodes: 2/2
  allocatable: {cpu: "4"}
  clusterTreeStatus: {leafNodeItems: [{leafNodeName: kosmos-gpu-0}]}
  clusterLinkStatus: {gateway: m1, standby: m2, term: 3, podCIDRs: [10.220.0.0/16], serviceCIDRs: [10.221.0.0/16]}
---
apiVersion: kosmos.io/v1alpha1
kind: Cluster
metadata: {name: as-in-kosmos}
spec:
  kubeconfig: YSBrdWJlY29uZmln
  clusterTreeOptions: {leafModels: [{nodeSelector: {nodeName: m2}}]}
