apiVersion: kosmos.io/v1alpha1
kind: ShadowDaemonSet
metadata: {namespace: team, name: agent-east}
refType: member
cluster: east
daemonSetSpec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: agent, image: "example.com/agent:v1"}]}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 25%}}
  minReadySeconds: 5
  revisionHistoryLimit: 3
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  desiredNumberScheduled: 5
  currentNumberScheduled: 4
  updatedNumberScheduled: 3
  numberReady: 3
  numberAvailable: 2
  numberUnavailable: 3
  numberMisscheduled: 1
  collisionCount: 1
