apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Name }}-dns, namespace: {{ .Namespace }}}
data:
  Corefile: |
    .:5353 {
      kubernetes supplied.test {
        kubeconfig /keys/coredns.conf
      }
    }
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Name }}-dns}
spec:
  type: NodePort
  selector: {supplied-dns: {{ .Name }}}
  ports:
    - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: 5353, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Name }}-dns}
spec:
  replicas: {{ defaultValue .dnsReplicas 1 }}
  selector: {matchLabels: {supplied-dns: {{ .Name }}}}
  template:
    metadata: {labels: {supplied-dns: {{ .Name }}}}
    spec:
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      volumes:
        - {name: config, configMap: {name: {{ .Name }}-dns}}
        - {name: keys, secret: {secretName: {{ .Name }}-cert, items: [{key: coredns.conf, path: coredns.conf}]}}
      containers:
        - name: coredns
          image: {{ .ImageRepository }}/coredns/coredns:v1.12.1
          args: [-conf, /config/Corefile]
          volumeMounts: [{name: config, mountPath: /config}, {name: keys, mountPath: /keys}]
