# An Alibaba Cloud account that one team may use, and a cluster in it. First store the credentials:
#   kubectl create secret generic alibaba -n kosmos-system --from-file=accessKeyID --from-file=accessKeySecret
apiVersion: kosmos.io/v1alpha1
kind: CloudAccount
metadata:
  name: alibaba
spec:
  credentialsSecret: alibaba
  alibaba:
    region: cn-hangzhou
    vpcID: vpc-bp1example
    vSwitchID: vsw-bp1example
  allow:
    - namespaces: [default]
      maxServices: 5
      podCIDRs: [10.128.0.0/12]
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: on-alibaba
spec:
  cloud:
    account: alibaba
  promotePolicies:
    - nodeCount: 2
