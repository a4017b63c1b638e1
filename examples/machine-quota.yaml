# Who may borrow the machines with GPUs. The first entry that matches a namespace counts; other namespaces get none.
apiVersion: kosmos.io/v1alpha1
kind: MachineQuota
metadata:
  name: gpus
spec:
  machineSelector:
    matchLabels:
      example.com/gpu: "true"
  allow:
    - namespaces: [team-a]
      maxMachines: 1
    - namespaceSelector:
        matchLabels:
          example.com/department: research
