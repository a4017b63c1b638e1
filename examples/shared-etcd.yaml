# An etcd of three members, and a DataStore that lets every namespace use it. Run shared-etcd-certs.sh first.
apiVersion: kosmos.io/v1alpha1
kind: DataStore
metadata:
  name: shared
spec:
  endpoints:
    - https://etcd-0.etcd.shared-etcd.svc:2379
    - https://etcd-1.etcd.shared-etcd.svc:2379
    - https://etcd-2.etcd.shared-etcd.svc:2379
  credentialsSecret: shared-etcd
  enableAuthentication: true
  maxClusters: 50
  allow:
    - namespaceSelector: {}
---
apiVersion: v1
kind: Service
metadata: {name: etcd, namespace: shared-etcd}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: etcd}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: etcd, namespace: shared-etcd}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: etcd}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd, namespace: shared-etcd}
spec:
  serviceName: etcd
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: etcd}}
  template:
    metadata: {labels: {app: etcd}}
    spec:
      # Keep it off the machines that can be lent.
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: etcd}}}
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: etcd
          image: gcr.io/etcd-development/etcd:v3.6.17
          command:
            - /usr/local/bin/etcd
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=https://$(POD).etcd.shared-etcd.svc:2379
            - --initial-advertise-peer-urls=https://$(POD).etcd.shared-etcd.svc:2380
            - --initial-cluster=etcd-0=https://etcd-0.etcd.shared-etcd.svc:2380,etcd-1=https://etcd-1.etcd.shared-etcd.svc:2380,etcd-2=https://etcd-2.etcd.shared-etcd.svc:2380
            - --cert-file=/pki/member.crt
            - --key-file=/pki/member.key
            - --client-cert-auth
            - --trusted-ca-file=/pki/client-ca.crt
            - --peer-cert-file=/pki/member.crt
            - --peer-key-file=/pki/member.key
            - --peer-client-cert-auth
            - --peer-trusted-ca-file=/pki/ca.crt
            - --peer-skip-client-san-verification
            - --enable-grpc-gateway=false
            # Less than half the volume, which a defragmentation needs.
            - --quota-backend-bytes=8589934592
            # Keeps a quiet cluster's watches ahead of the compactions.
            - --watch-progress-notify-interval=5s
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          readinessProbe: {httpGet: {path: /readyz, port: 2381}, periodSeconds: 2, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            - {name: pki, mountPath: /pki, readOnly: true}
      volumes:
        - {name: pki, secret: {secretName: etcd, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
