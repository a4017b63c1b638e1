apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: supplied-kube-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {app: supplied-proxy}}
  template:
    metadata: {labels: {app: supplied-proxy}}
    spec:
      hostNetwork: true
      serviceAccountName: kube-proxy
      tolerations: [{operator: Exists}]
      volumes: [{name: config, configMap: {name: kube-proxy}}]
      containers:
        - name: kube-proxy
          image: {{ .ImageRepository }}/kube-proxy:{{ .Kubenest.KubernetesVersion }}
          securityContext: {privileged: true}
          volumeMounts: [{name: config, mountPath: /config}]
          command:
            - kube-proxy
            - --kubeconfig=/config/kubeconfig.conf
            - --proxy-mode={{ defaultValue .proxyMode "nftables" }}
            - --masquerade-all
            - --conntrack-max-per-core=0
            - --conntrack-tcp-timeout-established=0
            - --conntrack-tcp-timeout-close-wait=0
            - --oom-score-adj=0
            - --feature-gates=KubeletInUserNamespace=true
