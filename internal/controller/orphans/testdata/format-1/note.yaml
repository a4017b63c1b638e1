apiVersion: v1
kind: ConfigMap
metadata:
  namespace: kosmos-system
  name: abandoned-uid-t1-east
  labels: {app.kubernetes.io/managed-by: virtual-cluster-controller, kosmos.io/abandoned-in: east}
  annotations: {kosmos.io/format: "1"}
data: {namespace: team, name: t1}
