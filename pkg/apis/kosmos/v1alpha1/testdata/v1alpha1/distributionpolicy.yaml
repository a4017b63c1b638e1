apiVersion: kosmos.io/v1alpha1
kind: DistributionPolicy
metadata: {namespace: team, name: batch}
spec:
  resourceSelectors:
    - {policyName: members, labelSelector: {matchLabels: {tier: gold}, matchExpressions: [{key: zone, operator: In, values: [a]}]}}
    - {policyName: chosen, namePrefix: db-}
    - {policyName: chosen, name: report}
  policyTerms:
    - {name: members, nodeType: leaf}
    - name: chosen
      nodeType: adv
      advancedTerm:
        nodeName: n1
        nodeSelector: {disk: fast}
        tolerations: [{key: spot, operator: Equal, value: cheap, effect: NoExecute, tolerationSeconds: 60}]
