apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system, labels: {supplied: "yes"}}
spec:
  clusterIP: {{ .PillarClusterDNS }}
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: kube-dns, namespace: kube-system}
subsets:
  - addresses: [{ip: {{ .HostNodeAddress }}}]
    ports: [{name: dns, port: {{ .DNSPort }}, protocol: UDP}, {name: dns-tcp, port: {{ .DNSTCPPort }}, protocol: TCP}]
