# A cluster that is backed up to a bucket every night, and once more when it is deleted.
# Without `storage`, backups go to a volume in this namespace, and this Secret is not needed.
apiVersion: v1
kind: Secret
metadata:
  name: backup-bucket
  labels:
    # The cluster that may use it, or Any.
    kosmos.io/backups-for: ledger
stringData:
  AWS_ACCESS_KEY_ID: replace-me
  AWS_SECRET_ACCESS_KEY: replace-me
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata:
  name: ledger
spec:
  deletionPolicy: Backup
  backup:
    schedule: "30 2 * * *" # UTC
    retention:
      keep: 14
      maxAge: 720h
    storage:
      s3:
        endpoint: https://s3.example.com
        bucket: cluster-backups
        prefix: production
        credentialsSecret: backup-bucket
---
# One more, now. Then save the key outside the host: kosmosctl backup key ledger --file ledger.key
apiVersion: kosmos.io/v1alpha1
kind: VirtualClusterBackup
metadata:
  name: ledger-first
spec:
  virtualCluster: ledger
