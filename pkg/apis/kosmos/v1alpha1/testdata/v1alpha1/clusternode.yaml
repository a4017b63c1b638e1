apiVersion: kosmos.io/v1alpha1
kind: ClusterNode
metadata: {name: east-m1}
spec: {clusterName: east, nodeName: m1, ip: 192.0.2.41, ip6: "2001:db8::41", interfaceName: eth0, podCIDRs: [10.220.0.0/24], roles: [gateway]}
status: {ready: true, gatewayRank: 2}
