apiVersion: kosmos.io/v1alpha1
kind: MachineQuota
metadata: {name: gold}
spec:
  machineSelector: {matchLabels: {tier: gold}, matchExpressions: [{key: zone, operator: In, values: [a]}]}
  allow: [{namespaces: [team], maxMachines: 2}, {namespaceSelector: {matchLabels: {tier: gold}}}]
