apiVersion: kosmos.io/v1alpha1
kind: ClusterPodConvertPolicy
metadata: {name: batch}
spec:
  labelSelector: {matchLabels: {tier: gold}, matchExpressions: [{key: zone, operator: In, values: [a]}]}
  leafNodeSelector: {matchLabels: {kosmos.io/cluster: east}}
  converters:
    nodeNameConverter: {convertType: replace, nodeName: m2}
    schedulerNameConverter: {convertType: add, schedulerName: batch}
    nodeSelectorConverter: {convertType: add, nodeSelector: {pool: spot}}
    tolerationConverter: {convertType: replace, tolerations: [{key: spot, operator: Exists}]}
    hostAliasesConverter: {convertType: add, hostAliases: [{ip: 192.0.2.1, hostnames: [db]}]}
    affinityConverter:
      convertType: add
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
    topologySpreadConstraintsConverter:
      convertType: add
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
