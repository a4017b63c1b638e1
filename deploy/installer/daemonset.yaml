# `kosmosctl join nodes` and `kosmosctl unjoin node` run this in a namespace of its own, for as long as they last.
# They fill in the image, the pull secrets, the Nodes and the steps' arguments.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-agent-installer
spec:
  selector:
    matchLabels:
      app: node-agent-installer
  template:
    metadata:
      labels:
        app: node-agent-installer
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostNetwork: true
      hostPID: true
      terminationGracePeriodSeconds: 5
      tolerations:
        - operator: Exists
      # A DaemonSet repeats a container that fails, so each step exits with 0 and reports in its termination message.
      initContainers:
        # Makes the join token, which never leaves the machine, and reports its public half.
        - name: token
          args: [pod, token]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: &confined
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts: &token
            - name: token
              mountPath: /token
        # Enters the machine's namespaces, and runs `node-agent install` or `uninstall` there.
        - name: machine
          args: [pod]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsUser: 0
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts: *token
      # No container requests resources, so that the pod fits on a full machine.
      containers:
        - name: rest
          args: [pod, rest]
          securityContext: *confined
      volumes:
        - name: token
          emptyDir:
            medium: Memory
