{{- if .Values.clusterTree.enabled }}
{{- $tree := .Values.clusterTree }}
{{- $signed := and $tree.requestCertificate (not $tree.servingSecret) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: clustertree-cluster-manager
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: clustertree-cluster-manager
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
rules:
  {{- range include "kubenest.rules" (dict "files" $.Files "file" "files/clustertree-role.yaml" "kind" $kind) | fromJsonArray }}
  - {{ toJson . }}
  {{- end }}
  {{- if and $signed (eq $kind "ClusterRole") }}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [create, list, watch, delete]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [update]}
  - {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [kubernetes.io/kubelet-serving], verbs: [approve]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: clustertree-cluster-manager
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | toJson }}
  {{- end }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: clustertree-cluster-manager
subjects:
  - kind: ServiceAccount
    name: clustertree-cluster-manager
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: clustertree-cluster-manager
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    app: clustertree-cluster-manager
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  replicas: {{ $tree.replicas | int }}
  selector:
    matchLabels:
      app: clustertree-cluster-manager
  template:
    metadata:
      labels:
        app: clustertree-cluster-manager
        {{- include "kubenest.labels" . | nindent 8 }}
    spec:
      serviceAccountName: clustertree-cluster-manager
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
      affinity:
        nodeAffinity:
          # On a leaf Node it would wait for itself to start it.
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
                    app: clustertree-cluster-manager
      containers:
        - name: manager
          image: {{ printf "%s/kubenest-clustertree:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy | toJson }}
          args:
            - {{ printf "--namespace=%s" .Release.Namespace | toJson }}
            - {{ printf "--reserved-namespaces=%s" (append $tree.reservedNamespaces .Release.Namespace | uniq | join ",") | toJson }}
            {{- if $tree.multiClusterService }}
            - --multi-cluster-service
            {{- end }}
            {{- if $tree.directClusterService }}
            - --direct-cluster-service
            {{- end }}
            {{- range $tree.autoMCSPrefixes }}
            - {{ printf "--auto-mcs-prefix=%s" . | toJson }}
            {{- end }}
            {{- if $tree.daemonSetController }}
            - --daemonset-controller
            {{- end }}
            {{- if eq $tree.rootDNSService "none" }}
            - --root-coredns-service-name=
            {{- else if $tree.rootDNSService }}
            - {{ printf "--root-coredns-service-namespace=%s" (dir $tree.rootDNSService) | toJson }}
            - {{ printf "--root-coredns-service-name=%s" (base $tree.rootDNSService) | toJson }}
            {{- end }}
            {{- if $signed }}
            - --request-serving-certificate
            {{- end }}
            {{- range $tree.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: LEAF_NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- if $tree.servingSecret }}
            - {name: APISERVER_CERT_LOCATION, value: /etc/kubenest/serving/tls.crt}
            - {name: APISERVER_KEY_LOCATION, value: /etc/kubenest/serving/tls.key}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
            - name: kubelet
              containerPort: 10250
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
          {{- with $tree.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- with $tree.servingSecret }}
          volumeMounts:
            - {name: serving, mountPath: /etc/kubenest/serving, readOnly: true}
      volumes:
        - name: serving
          secret: {secretName: {{ toJson . }}, defaultMode: 288}
      {{- end }}
{{- end }}
