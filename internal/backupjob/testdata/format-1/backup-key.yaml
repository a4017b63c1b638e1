# Any key in here is a throwaway, made for this file.
apiVersion: v1
data:
  key: IyBLdWJlbmVzdCBiYWNrdXAga2V5IDVmNjNmMzFkOGE1Mjc5ZTYKQUdFLVNFQ1JFVC1LRVktMVZMTlZXWFFFSktSMERYOVdOR0xLWFBSOE02WkpYR0tKTlQ0NUU0OFM3UkNGNkVYV1VISlE4TDI5WFAK
kind: Secret
metadata:
  annotations:
    kosmos.io/format: "1"
  labels:
    app.kubernetes.io/managed-by: virtual-cluster-controller
    kosmos.io/backups-for: t1
  name: t1-backup-key
  namespace: team
