# A pod network for one machine.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: bridge-network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: bridge-network}}
  template:
    metadata: {labels: {app: bridge-network}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: networks, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: install
          image: lab.test/busybox:latest
          command: [sh, -c, 'echo "$NETWORK" > /networks/.new && mv /networks/.new /networks/10-supplied.conflist && exec sleep 86400']
          volumeMounts: [{name: networks, mountPath: /networks}]
          env:
            - name: NETWORK
              value: |
                {"cniVersion": "1.0.0", "name": "supplied", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipMasq": true,
                  "ipam": {"type": "host-local", "subnet": "{{ .Kubenest.PodCIDR }}"}}]}
