apiVersion: v1
kind: Pod
metadata: {name: images}
spec:
  nodeName: n1
  restartPolicy: Never
  securityContext: {runAsUser: 4242, runAsGroup: 4242, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: apiserver
      image: registry.k8s.io/kube-apiserver:v1.34.3
      command: [kube-apiserver, --version]
      securityContext: &restricted {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - name: controller-manager
      image: registry.k8s.io/kube-controller-manager:v1.34.3
      command: [kube-controller-manager, --version]
      securityContext: *restricted
    - name: scheduler
      image: registry.k8s.io/kube-scheduler:v1.34.3
      command: [kube-scheduler, --version]
      securityContext: *restricted
    - name: conntrack
      image: registry.k8s.io/kube-proxy:v1.34.3
      command: [conntrack, --version]
      securityContext: *restricted
    - name: etcd
      image: registry.k8s.io/etcd:3.6.5-0
      command: [etcd, --version]
      securityContext: *restricted
    - name: coredns
      image: registry.k8s.io/coredns/coredns:v1.12.1
      args: [-plugins]
      securityContext: {readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}
    - name: proxy-server
      image: registry.k8s.io/kas-network-proxy/proxy-server:v0.33.0
      args: [--help]
      securityContext: *restricted
    - name: proxy-agent
      image: registry.k8s.io/kas-network-proxy/proxy-agent:v0.33.0
      args: [--help]
      securityContext: *restricted
    - name: kubectl
      image: lab.test/kubectl:latest
      args: [auth, whoami]
      securityContext: *restricted
    - name: keepalived
      image: docker.io/osixia/keepalived:2.0.20
      command: [sh, -ec, "keepalived --version; ip address; touch /run/a /tmp/a"]
    - name: busybox
      image: lab.test/busybox:latest
      securityContext: *restricted
