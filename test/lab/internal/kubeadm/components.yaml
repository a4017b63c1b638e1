apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
serializeImagePulls: false
# The host's swap and disk are not the lab's to judge.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
# Without CAP_SYS_RESOURCE nothing may lower an OOM score or raise a limit.
oomScoreAdj: 0
maxOpenFiles: 20000
featureGates: {KubeletInUserNamespace: true}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
# Zero leaves the kernel's connection tracking as it is.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
