apiVersion: v1
kind: ConfigMap
metadata:
  namespace: team
  name: t1-etcd-bootstrap
  annotations: {kosmos.io/format: "1"}
data:
  ETCD_INITIAL_CLUSTER: t1-etcd-0=https://t1-etcd-0.t1-etcd.team.svc:2380
  ETCD_INITIAL_CLUSTER_STATE: existing
  ETCD_FORCE_NEW_CLUSTER: "false"
