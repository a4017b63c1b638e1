apiVersion: kosmos.io/v1alpha1
kind: CloudAccount
metadata: {name: alibaba}
spec:
  credentialsSecret: alibaba
  rateLimit: {callsPerSecond: 5, burst: 20}
  alibaba:
    region: cn-hangzhou
    vpcID: vpc-bp1abc
    vSwitchID: vsw-bp1abc
    routeTableIDs: [vtb-bp1abc]
    backendType: eni
    endpoints: {public: true, slb: "https://slb.example.com", vpc: "https://vpc.example.com", ecs: "https://ecs.example.com"}
  allow:
    - namespaces: [team]
      clusters: [in-a-cloud]
      maxServices: 5
      internalOnly: true
      podCIDRs: [10.128.0.0/12]
      addresses: [192.0.2.80]
      loadBalancers: [lb-1]
      serverGroups: [rsp-1]
      accessLists: [acl-1]
      certificates: [cert-1]
      resourceGroups: [rg-1]
      subnets: [vsw-1]
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  clusters: 1
  marks:
    - {mark: in-a-cloud-0a1b2c3d4e5f, namespace: team, name: in-a-cloud, state: Leaving, leavingSince: "2026-01-02T03:04:05Z", message: A balancer is left, podCIDRs: [10.128.0.0/16]}
---
apiVersion: kosmos.io/v1alpha1
kind: CloudAccount
metadata: {name: azure}
spec:
  credentialsSecret: azure
  azure:
    cloud: AzureStackCloud
    endpoints: {resourceManager: "https://arm.example.com", login: "https://login.example.com", audience: "https://arm.example.com"}
    subscriptionID: 00000000-0000-0000-0000-000000000000
    location: westeurope
    edgeZone: losangeles
    resourceGroup: kubenest
    virtualNetwork: {name: network, resourceGroup: shared}
    subnet: machines
    securityGroup: {name: machines}
    routeTable: {name: pods}
    includeControlPlaneNodes: true
    maxRules: 100
    tags: {owner: platform}
    systemTags: [cost-centre]
    userAgent: kubenest
