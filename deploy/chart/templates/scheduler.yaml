{{- define "kubenest.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: kosmos-scheduler
  resourceNamespace: {{ .Release.Namespace | toJson }}
# The extender sees only the Nodes that the scheduler has looked at, and a policy may admit just one.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: kosmos-scheduler
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    preemptVerb: preempt
    nodeCacheCapable: true
    httpTimeout: 5s
{{ end }}

{{- if .Values.scheduler.enabled }}
{{- $scheduler := .Values.scheduler }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kosmos-scheduler
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kosmos-scheduler
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
rules:
  - apiGroups: [kosmos.io]
    resources: [distributionpolicies, clusterdistributionpolicies]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kosmos-scheduler]
    verbs: [get, list, watch, patch]
{{- range $name, $role := dict "kosmos-scheduler" "kosmos-scheduler" "kosmos-scheduler-pods" "system:kube-scheduler" "kosmos-scheduler-volumes" "system:volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "kubenest.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: kosmos-scheduler
    namespace: {{ $.Release.Namespace | toJson }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kosmos-scheduler
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
rules:
  # system:kube-scheduler has the right to create it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kosmos-scheduler]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kosmos-scheduler]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kosmos-scheduler
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kosmos-scheduler
subjects:
  - kind: ServiceAccount
    name: kosmos-scheduler
    namespace: {{ .Release.Namespace | toJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: scheduler-config
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
data:
  scheduler-config.yaml: {{ include "kubenest.schedulerConfig" . | toJson }}
---
# The extender puts the webhook's CA here, and in the caBundle below.
apiVersion: v1
kind: Secret
metadata:
  name: kosmos-scheduler
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: kosmos-scheduler
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  selector:
    app: kosmos-scheduler
  ports:
    - {name: admission, port: 443, targetPort: 9443, protocol: TCP}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kosmos-scheduler
  labels:
    {{- include "kubenest.labels" . | nindent 4 }}
webhooks:
  - name: pods.scheduler.kosmos.io
    admissionReviewVersions: [v1]
    sideEffects: None
    # While either container is not ready the Service has no endpoint, and new pods stay with the default scheduler.
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: {name: kosmos-scheduler, namespace: {{ .Release.Namespace | toJson }}, path: /pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat .Values.clusterTree.reservedNamespaces (list "kube-system" .Release.Namespace) | uniq | toJson }}
    # Tenants' control planes, and their Jobs.
    objectSelector:
      matchExpressions:
        - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [virtual-cluster-controller]}
    matchConditions:
      - name: not-reserved
        expression: "!request.namespace.startsWith('kube-')"
      - name: not-bound
        expression: "!has(object.spec.nodeName)"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kosmos-scheduler
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    app: kosmos-scheduler
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  replicas: {{ $scheduler.replicas | int }}
  selector:
    matchLabels:
      app: kosmos-scheduler
  template:
    metadata:
      labels:
        app: kosmos-scheduler
        {{- include "kubenest.labels" . | nindent 8 }}
      annotations:
        kosmos.io/inputs: {{ include "kubenest.schedulerConfig" . | sha256sum | toJson }}
    spec:
      serviceAccountName: kosmos-scheduler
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
                    app: kosmos-scheduler
      containers:
        - name: scheduler
          {{- $repository := dig "images" "repository" "" .Values.config | default "registry.k8s.io" }}
          {{- $host := semver .Capabilities.KubeVersion.Version }}
          image: {{ $scheduler.image | default (printf "%s/kube-scheduler:v%d.%d.%d" $repository $host.Major $host.Minor $host.Patch) | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy | toJson }}
          command:
            - kube-scheduler
            - --config=/etc/kubenest/scheduler-config.yaml
            - --authentication-skip-lookup
            - --profiling=false
          ports:
            - name: metrics
              containerPort: 10259
          startupProbe:
            httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/kubenest, readOnly: true}
          {{- with $scheduler.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
        - name: extender
          image: {{ printf "%s/kubenest-clustertree:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy | toJson }}
          args:
            - scheduler-extender
            - {{ printf "--namespace=%s" .Release.Namespace | toJson }}
            {{- if $scheduler.allPods }}
            - --all-pods
            {{- end }}
          ports:
            - name: health
              containerPort: 8081
            - name: admission
              containerPort: 9443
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
          {{- with $scheduler.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext: *confined
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: config
          configMap: {name: scheduler-config}
{{- end }}
