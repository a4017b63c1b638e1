apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterBackup
metadata: {namespace: team, name: t1-first}
spec: {virtualCluster: t1}
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  phase: Completed
  clusterUID: uid-t1
  format: 1
  attempt: 2
  failures: [{reason: StorageFailed, message: The volume is full, time: "2026-01-02T03:04:05Z"}]
  startTime: "2026-01-02T03:04:05Z"
  completionTime: "2026-01-02T03:04:05Z"
  location: {file: team/t1/first.backup, keySecret: t1-backup-key, storage: {volume: {claimName: t1-backups}}}
  bytes: 1048576
  size: 1Mi
  sha256: abababababababababababababababababababababababababababababababab
  kubernetesVersion: v1.34.3
  etcdVersion: 3.6.5
  verification: {request: monday, time: "2026-01-02T03:04:05Z"}
  site:
    host: east
    nodeLabel: node-role.kubernetes.io/control-plane
    imagePullSecrets: [{name: pull}]
    placement: {nodeSelector: {disk: fast}, tolerations: [{key: team, operator: Equal, value: a, effect: NoSchedule}]}
