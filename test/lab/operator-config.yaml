apiVersion: kosmos.io/v1alpha1
kind: KubeNestConfiguration
# The lab serves the upstream names, although the operator comes from a private registry.
images:
  repository: registry.k8s.io
machines:
  joinTimeout: 1m
# Plugins may come from the lab's registry, and from servers that run in the lab's network.
plugins:
  allowedNetworks: [198.18.0.1/32]
  plainHTTPRegistries: ["198.18.0.1:5000"]
# The story of an upgrade serves kubelets here.
kubelets:
  source: http://198.18.0.1:5080/{version}/{arch}/kubelet
  allowPlainHTTP: true
placement:
  allowedTaints: [team]
datastore:
  replicas: 1
# The lab's machines share the host's kernel, and may lack CAP_SYS_RESOURCE.
kubeProxy:
  mode: nftables
  extraArgs:
    - --conntrack-max-per-core=0
    - --conntrack-tcp-timeout-established=0
    - --conntrack-tcp-timeout-close-wait=0
    - --oom-score-adj=0
    - --feature-gates=KubeletInUserNamespace=true
