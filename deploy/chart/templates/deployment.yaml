{{- range $shard := prepend (include "kubenest.shards" . | fromJsonArray) "" }}
{{- $name := printf "virtual-cluster-operator-%s" $shard | trimSuffix "-" }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name | toJson }}
  namespace: {{ .Release.Namespace | toJson }}
  labels:
    app: {{ $name | toJson }}
    {{- if $shard }}
    kosmos.io/shard: {{ $shard | toJson }}
    {{- end }}
    {{- include "kubenest.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas | int }}
  selector:
    matchLabels:
      app: {{ $name | toJson }}
  template:
    metadata:
      labels:
        app: {{ $name | toJson }}
        {{- include "kubenest.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "kubenest.config" . | sha256sum | toJson }}
    spec:
      serviceAccountName: virtual-cluster-operator
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      # The operator reads its settings from the environment too, so Services must not add to it.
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
          # The operator must not lend the machine that it runs on.
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: kosmos-io/state
                    operator: NotIn
                    values: [free, occupied]
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - key: node-role.kubernetes.io/control-plane
                    operator: Exists
      containers:
        - name: operator
          image: {{ printf "%s/kubenest-operator:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
          imagePullPolicy: {{ .Values.image.pullPolicy | toJson }}
          args:
            - --config=/etc/kubenest/config.yaml
            {{- if $shard }}
            - {{ printf "--shard=%s" $shard | toJson }}
            {{- end }}
            - {{ printf "--leader-elect-resource-namespace=%s" .Release.Namespace | toJson }}
            - {{ printf "--cloud-controller-image=%s/kubenest-cloud-controller:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
            - {{ printf "--clustertree-image=%s/kubenest-clustertree:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
            - {{ printf "--backup-image=%s/kubenest-backup:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) | toJson }}
            {{- if eq (dig "logFormat" "text" (.Values.monitoring | default dict)) "json" }}
            - --log-format=json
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
          {{- with .Values.resources }}
          resources: {{ toJson . }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/kubenest
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: kubenest-config
{{- end }}
{{- end }}
