# The pool is the host admin's. Its addresses must be unused, and in the subnet of the machines.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kosmos-vip-pool
  namespace: kosmos-system
data:
  vip-config.yaml: |
    vipPool:
      - 198.18.0.200-198.18.0.201
      - fd00:198:18::200
