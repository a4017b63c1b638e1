{{- if .Values.clusterLink.enabled }}
{{- $link := .Values.clusterLink }}
{{- $image := printf "%s/kubenest-clusterlink:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: clusterlink-network-manager
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: clusterlink-network-manager
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
rules:
  {{- range include "kubenest.rules" (dict "files" $.Files "file" "files/clusterlink-role.yaml" "kind" $kind) | fromJsonArray }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: clusterlink-network-manager
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: clusterlink-network-manager
subjects:
  - kind: ServiceAccount
    name: clusterlink-network-manager
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clusterlink-network-manager
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    app: clusterlink-network-manager
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  replicas: {{ $link.replicas | int }}
  selector:
    matchLabels:
      app: clusterlink-network-manager
  template:
    metadata:
      labels:
        app: clusterlink-network-manager
        {{- include "kubenest.labels" . | nindent 8 }}
    spec:
      serviceAccountName: clusterlink-network-manager
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
      affinity:
        nodeAffinity:
          # Gateways prefer other nodes, and it has to outlive one to replace it.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              preference:
                matchExpressions:
                  - key: node-role.kubernetes.io/control-plane
                    operator: Exists
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: kosmos-io/state
                    operator: NotIn
                    values: [free, occupied]
                  - key: kosmos.io/node
                    operator: DoesNotExist
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app: clusterlink-network-manager
      containers:
        - name: manager
          image: {{ $image | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy | toJson }}
          args:
            - manager
            - {{ printf "--namespace=%s" .Release.Namespace | toJson }}
            - {{ printf "--agent-image=%s" $image | toJson }}
            {{- range .Values.imagePullSecrets }}
            - {{ printf "--image-pull-secret=%s" .name | toJson }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- with $link.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
{{- if .Values.coreDNS.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: clusterlink-dns
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/description: While this exists, each linked leaf resolves the multi-cluster names of the Services that it has imported.
{{- end }}
