apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterRestore
metadata: {namespace: team, name: back-to-monday}
spec: {virtualCluster: t1, backup: t1-first, as: Original, overwrite: 3f6c0a1b2c3d4e5f60718293}
status:
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  stage: Completed
  as: Original
  host: east
  completionTime: "2026-01-02T03:04:05Z"
  source: {cluster: team/t1, endpoint: "https://192.0.2.1:20000", location: {file: team/t1/first.backup, keySecret: t1-backup-key, storage: {volume: {claimName: t1-backups}}}, revision: 42, sha256: abababababababababababababababababababababababababababababababab, time: "2026-01-02T03:04:05Z"}
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterRestore
metadata: {namespace: team, name: from-a-file}
spec:
  virtualCluster: t2
  location: {file: team/t1/first.backup, keySecret: t1-backup-key, storage: {volume: {claimName: t1-backups}}}
