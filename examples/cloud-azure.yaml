# An Azure subscription that gives private addresses only, and a cluster in it. First store the credentials:
#   kubectl create secret generic azure -n kosmos-system --from-file=tenantID --from-file=clientID --from-file=clientSecret
apiVersion: kosmos.io/v1alpha1
kind: CloudAccount
metadata:
  name: azure
spec:
  credentialsSecret: azure
  azure:
    subscriptionID: 00000000-0000-0000-0000-000000000000
    location: westeurope
    resourceGroup: kubenest
    virtualNetwork: {name: kubenest}
    subnet: machines
    securityGroup: {name: machines}
    routeTable: {name: machines}
  allow:
    - namespaceSelector: {}
      internalOnly: true
      podCIDRs: [10.128.0.0/12]
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: on-azure
spec:
  cloud:
    account: azure
  exposure:
    loadBalancer:
      internal: true
  promotePolicies:
    - nodeCount: 2
