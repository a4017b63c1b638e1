format: 1
account:
  alibaba:
    region: cn-hangzhou
    vpcID: vpc-bp1abc
    vSwitchID: vsw-bp1abc
cluster:
  id: team-a
  podCIDRs: [10.244.0.0/16]
  allowance:
    maxServices: 5
machines:
  - name: n1
    providerID: cn-hangzhou.i-bp1abc
    addresses: [192.168.0.11]
routes: true
