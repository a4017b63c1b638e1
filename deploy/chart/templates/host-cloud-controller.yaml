{{- $host := .Values.hostCloudController | default dict }}
{{- if $host.account }}
{{- $name := "kubenest-host-cloud-controller" }}
{{- if not $host.clusterID }}
{{- fail "hostCloudController.account needs hostCloudController.clusterID, a mark that no other cluster in the account has" }}
{{- end }}
{{- if and $host.routes (not $host.podCIDRs) }}
{{- fail "hostCloudController.routes needs hostCloudController.podCIDRs" }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
rules:
  # What it may do in a tenant.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kubenest-cloud-controller], verbs: [get, update]}
  # What the host adds.
  - {apiGroups: [""], resources: [nodes], verbs: [delete]}
  - {apiGroups: [kosmos.io], resources: [cloudaccounts], resourceNames: [{{ $host.account | toJson }}], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    {{- with $host.credentialsSecret }}
    resourceNames: [{{ toJson . }}]
    {{- end }}
    verbs: [list, watch]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    app: {{ $name }}
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  replicas: 1
  # Two pods on one node would want the same port.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: {{ $name }}
  template:
    metadata:
      labels:
        app: {{ $name }}
        {{- include "kubenest.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      # Nodes, the pod network and the cluster's DNS may all be waiting for this pod.
      hostNetwork: true
      dnsPolicy: Default
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        {{- range list "node.cloudprovider.kubernetes.io/uninitialized" "node.kubernetes.io/not-ready" "node.kubernetes.io/network-unavailable" "node-role.kubernetes.io/control-plane" }}
        - {key: {{ . }}, operator: Exists, effect: NoSchedule}
        {{- end }}
      affinity:
        nodeAffinity:
          # A machine in the pool can be lent at any time.
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kosmos-io/state, operator: NotIn, values: [free, occupied]}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      containers:
        - name: cloud-controller
          image: {{ printf "%s/kubenest-cloud-controller:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy | toJson }}
          args:
            - {{ printf "--cloud-account=%s" $host.account | toJson }}
            - {{ printf "--namespace=%s" .Release.Namespace | toJson }}
            - {{ printf "--cluster-id=%s" $host.clusterID | toJson }}
            {{- with $host.podCIDRs }}
            - {{ printf "--cluster-cidr=%s" (join "," .) | toJson }}
            {{- end }}
            - --configure-cloud-routes={{ $host.routes }}
            - --bind-address=:{{ $host.port | int }}
          ports:
            - name: metrics
              containerPort: {{ $host.port | int }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with $host.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
