# DNS stays on the control-plane machine, since all others may be lent.
spec:
  replicas: 1
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      containers:
        - name: coredns
          readinessProbe:
            periodSeconds: 2
