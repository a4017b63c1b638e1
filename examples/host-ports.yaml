# The ports that clusters in hostNetwork mode may use on the host's nodes. Each cluster takes five.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kosmos-hostports
  namespace: kosmos-system
data:
  config.yaml: |
    portsPool:
      - 21000-21003
      - 21010
