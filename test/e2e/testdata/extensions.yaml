# metrics-server and a fail-closed webhook, each behind a Service. The test supplies the Secret "extensions" and CA_BUNDLE.
apiVersion: v1
kind: ServiceAccount
metadata: {name: metrics-server, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: metrics-server}
rules:
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: metrics-server}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: metrics-server}
subjects: [{kind: ServiceAccount, name: metrics-server, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: extensions, namespace: kube-system}
spec:
  selector: {matchLabels: {app: extensions}}
  template:
    metadata: {labels: {app: extensions}}
    spec:
      serviceAccountName: metrics-server
      terminationGracePeriodSeconds: 1
      volumes: [{name: tls, secret: {secretName: extensions}}]
      containers:
        # With no --kubelet-insecure-tls: it verifies the kubelets against the cluster's CA.
        - name: metrics-server
          image: registry.k8s.io/metrics-server/metrics-server:v0.8.1
          args:
            - --secure-port=4443
            - --tls-cert-file=/tls/tls.crt
            - --tls-private-key-file=/tls/tls.key
            - --kubelet-preferred-address-types=InternalIP
            - --metric-resolution=10s
            - --kubelet-request-timeout=8s
          readinessProbe: {tcpSocket: {port: 4443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
        - name: webhook
          image: lab.test/webhook:latest
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
---
apiVersion: v1
kind: Service
metadata: {name: extensions, namespace: kube-system}
spec:
  selector: {app: extensions}
  ports:
    - {name: metrics, port: 443, targetPort: 4443}
    - {name: webhook, port: 8443}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: extensions, namespace: kube-system}
  caBundle: CA_BUNDLE
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: verdict}
webhooks:
  - name: verdict.lab.test
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
    clientConfig:
      service: {name: extensions, namespace: kube-system, port: 8443}
      caBundle: CA_BUNDLE
