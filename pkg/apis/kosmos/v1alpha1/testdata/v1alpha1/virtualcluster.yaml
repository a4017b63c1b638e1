apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata: {namespace: team, name: t1}
spec:
  kubernetesVersion: v1.34.3
  network: {serviceCIDRs: [10.237.0.0/18], podCIDRs: [10.236.0.0/16], dnsDomain: cluster.local, podNetwork: routed}
  images: {coreDNSVersion: v1.12.1, etcdVersion: 3.6.5-0, konnectivityVersion: v0.33.0, keepalived: "osixia/keepalived:2.0.20"}
  imagePullSecrets: [{name: pull}]
  externalIP: 192.0.2.50
  externalIps: [api.example.com]
  exposure: {address: t1.example.com, port: 443, virtualIP: true}
  kubeInKubeConfig:
    admissionPlugins: true
    anpMode: uds
    apiServerReplicas: 2
    apiServerServiceType: hostNetwork
    clusterCIDR: 10.236.0.0/16
    etcdStorageClass: fast
    etcdUnitSize: 2Gi
    externalPort: 20000
    forceDestroy: true
    tenantEntrypoint: {externalIps: [192.0.2.51], externalVips: [192.0.2.200]}
    useNodeLocalDNS: true
    useTenantDNS: true
  controlPlane:
    featureGates: {MutatingAdmissionPolicy: true}
    placement: {nodeSelector: {disk: fast}, tolerations: [{key: team, operator: Equal, value: a, effect: NoSchedule}]}
    patches: [{target: kube-apiserver, type: strategic, patch: "spec: {dnsConfig: {searches: [a]}}"}]
    controllerManager: {replicas: 2, extraArgs: [--v=2], resources: {requests: {cpu: 50m}}}
    scheduler: {replicas: 1}
    apiServer:
      replicas: 2
      extraArgs: [--event-ttl=2h]
      resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
      tls: {minVersion: VersionTLS12, cipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]}
      tracing: {endpoint: "collector.example.com:4317", samplingRatePerMillion: 100}
      admission:
        enablePlugins: [AlwaysPullImages]
        disablePlugins: [DefaultStorageClass]
        podSecurity: {enforce: baseline, audit: restricted, warn: restricted, version: v1.32, exemptNamespaces: [infra]}
      audit:
        stdout: true
        webhook: {url: "https://audit.example.com/events", credentialsSecret: audit}
        policy: {omitManagedFields: true, omitStages: [RequestReceived], rules: [{level: Metadata, verbs: [delete]}]}
      authentication:
        jwt:
          - issuer: {url: "https://login.example.com", discoveryURL: "https://keys.example.com/openid", audiences: [kubectl], audienceMatchPolicy: MatchAny}
            claimValidationRules: [{claim: team, requiredValue: a}, {expression: "claims.exp > 0", message: no expiry}]
            claimMappings:
              username: {claim: sub, prefix: "sso:"}
              groups: {expression: claims.groups}
              uid: {claim: sub}
              extra: [{key: example.com/team, valueExpression: claims.team}]
            userValidationRules: [{expression: "user.username != 'root'", message: not root}]
      authorization:
        webhooks:
          - name: policy
            url: https://policy.example.com/authorize
            credentialsSecret: policy
            position: AfterRBAC
            failurePolicy: NoOpinion
            timeout: 5s
            authorizedTTL: 1m0s
            unauthorizedTTL: 10s
            matchConditions: [{expression: has(request.resourceAttributes)}]
  datastore: {replicas: 1, quota: 1Gi, resources: {requests: {memory: 128Mi}}}
  dns: {upstreams: [10.0.0.53], zones: [{name: corp.example.com, forwardTo: ["10.0.0.3:5353"]}]}
  kubeProxy: {mode: nftables, extraArgs: [--conntrack-max-per-core=0]}
  certificates:
    validity: 720h0m0s
    overlap: 1h0m0s
    renewAt: "2026-01-02T03:04:05Z"
    endOverlapAt: "2026-01-02T03:04:05Z"
    rotateAt: {ca: "2026-01-02T03:04:05Z", etcdCA: "2026-01-02T03:04:05Z", serviceAccountKey: "2026-01-02T03:04:05Z", encryptionKey: "2026-01-02T03:04:05Z"}
  backup:
    schedule: 30 2 * * *
    keySecret: t1-backup-key
    retention: {keep: 14, maxAge: 720h0m0s}
    storage:
      s3: {endpoint: "https://s3.example.com", bucket: backups, prefix: t1, region: eu-west-1, addressing: Path, credentialsSecret: bucket}
  pluginOptions: [{name: ingressClass, value: public}]
  pluginSet: {enabled: [{name: "*"}], disabled: [{name: dashboard}]}
  promotePolicies: [{nodeCount: 2, labelSelector: {matchLabels: {tier: gold}, matchExpressions: [{key: zone, operator: In, values: [a]}]}}]
  promoteResources: {nodeInfos: [{nodeName: n2}], resources: {cpu: "4"}}
  replaceDeadMachinesAfter: 10m0s
  returnPolicy: Hold
  upgrade: {kubelets: Always, skipBackupFor: v1.34.1}
  deletionPolicy: Backup
  deletionProtection: true
status:
  observedGeneration: 1
  conditions: [{type: Ready, status: "True", reason: Ready, message: All is well, observedGeneration: 1, lastTransitionTime: "2026-01-02T03:04:05Z"}]
  phase: Updating
  reason: The API servers are being replaced
  updateTime: "2026-01-02T03:04:05Z"
  firstReadyTime: "2026-01-02T03:04:05Z"
  operatorVersion: v0.1.0
  shard: east
  kubernetesVersion: v1.33.4
  endpoint: https://t1.example.com:443
  exposure: hostNetwork
  entryNodes: [n1, n4]
  placement: {nodeSelector: {disk: fast}, tolerations: [{key: team, operator: Equal, value: a, effect: NoSchedule}]}
  machineEndpoints: ["192.0.2.11:20000", "192.0.2.14:20000"]
  portMap:
    apiserver-port: 20000
    apiserver-network-proxy-agent-port: 20001
    apiserver-network-proxy-server-port: 20002
    apiserver-network-proxy-health-port: 20003
    apiserver-network-proxy-admin-port: 20004
  vipMap: {vip-key: 192.0.2.200}
  caCertHash: sha256:abababababababababababababababababababababababababababababababab
  dataID: 3f6c0a1b2c3d4e5f60718293
  readyNodes: 1/2
  nodes: [{name: n2, ready: true}, {name: n3, ready: false, returning: true}]
  pinned:
    kubernetesVersion: v1.33.4
    images: {repository: registry.example.com/k8s, coreDNSVersion: v1.12.1, etcdVersion: 3.6.5-0, konnectivityVersion: v0.33.0, keepalived: "osixia/keepalived:2.0.20"}
    network: {serviceCIDRs: [10.237.0.0/18], podCIDRs: [10.236.0.0/16], dnsDomain: cluster.local, podNetwork: routed}
    anpMode: tcp
    apiServerReplicas: 1
    certificateValidity: 8760h0m0s
    etcdReplicas: 3
    etcdSize: 2Gi
    etcdStorageClass: fast
    kubeProxy: {mode: iptables, extraArgs: [--v=1]}
    clusterTree: true
    forceDestroy: true
    nodeLabel: node-role.kubernetes.io/control-plane
  datastore:
    clusterID: cdf818194e3a8c32
    formed: true
    size: 1
    quota: 1Gi
    endpoints: ["https://t1-etcd-client.team.svc:2379"]
    members: [{name: t1-etcd-0, id: 8e9e05c52164694d, role: Leader, healthy: true, databaseSize: 16Mi, lastDefragmentationTime: "2026-01-02T03:04:05Z"}]
  certificates:
    caSwitchTime: "2026-01-02T03:04:05Z"
    encryptionKeyName: key-41de250ebff0043d
    expiryTime: "2026-01-02T03:04:05Z"
    renewTime: "2026-01-02T03:04:05Z"
    formerCACertHashes: ["sha256:abababababababababababababababababababababababababababababababab"]
    keys: [{target: CA, creationTime: "2026-01-02T03:04:05Z", expiryTime: "2026-01-02T03:04:05Z"}]
    rotation: {stage: Overlap, targets: [CA], overlapEndTime: "2026-01-02T03:04:05Z"}
  backups: {lastSuccess: t1-first, lastSuccessTime: "2026-01-02T03:04:05Z", lastScheduleTime: "2026-01-02T03:04:05Z", nextScheduleTime: "2026-01-02T03:04:05Z", final: t1-final}
  upgrade: {from: v1.33.4, to: v1.34.3, apiServer: v1.34.3, controllers: v1.33.4, addons: v1.33.4, kubelets: v1.33.4, backup: t1-upgrade, machines: [n2]}
  operations: [{kind: Upgrade, subject: v1.33.4 to v1.34.3, stage: APIServers, step: 3, steps: 6, startTime: "2026-01-02T03:04:05Z", stageTime: "2026-01-02T03:04:05Z"}]
  plugins: [{name: web, state: Failed, revision: 2, chart: web-1.2.0, reason: DownloadFailed, message: The registry does not answer}]
  revisions: [{component: apiserver, lastGood: default, failed: 889440688eac222762ba92ed, cause: It exits}]
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata: {namespace: team, name: in-a-cloud}
spec:
  cloud: {account: alibaba, routes: true}
  datastore: {shared: shared}
  images: {repository: registry.example.com/k8s}
  exposure: {loadBalancer: {internal: true, existing: lb-1, sourceRanges: [192.0.2.0/24], annotations: {example.com/size: small}}}
  backup: {storage: {volume: {claimName: backups}}}
  awaitRestore: true
  paused: true
status:
  exposure: loadBalancer
  loadBalancerAddresses: [192.0.2.80]
  datastore: {prefix: /kubenest/team/in-a-cloud/uid-1/}
  pinned:
    kubernetesVersion: v1.34.3
    cloud: {account: alibaba, routes: true}
    dataStore: shared
    images: {repository: registry.k8s.io}
    network: {serviceCIDRs: [10.237.0.0/18], podCIDRs: [10.128.0.0/16], dnsDomain: cluster.local, podNetwork: routed}
    anpMode: tcp
    apiServerReplicas: 1
    certificateValidity: 8760h0m0s
    etcdReplicas: 3
    etcdSize: 1Gi
    kubeProxy: {mode: iptables}
  restore:
    name: back-to-monday
    uid: uid-restore
    as: Copy
    stage: Restoring
    startTime: "2026-01-02T03:04:05Z"
    attempts: 2
    job: in-a-cloud-restore-2
    failure: The Job was evicted
    noWayBack: true
    source: {cluster: team/t1, endpoint: "https://192.0.2.1:20000", location: {file: team/t1/first.backup, keySecret: t1-backup-key, storage: {volume: {claimName: t1-backups}}}, revision: 42, sha256: abababababababababababababababababababababababababababababababab, time: "2026-01-02T03:04:05Z"}
---
apiVersion: kosmos.io/v1alpha1
kind: VirtualCluster
metadata: {namespace: team, name: moving}
spec:
  host: {name: west}
  migration: {maxFreeze: 5m0s}
  kubeInKubeConfig: {apiServerServiceType: loadBalancer}
  exposure: {loadBalancer: {class: example.com/internal}}
  sleep: true
status:
  host: east
  hostChosenFor: {selector: {matchLabels: {tier: gold}, matchExpressions: [{key: zone, operator: In, values: [a]}]}}
  nodesBeforeSleep: [n2]
  leftovers: [{host: north, reason: It does not answer}]
  migration:
    id: 0a1b2c3d
    from: east
    to: west
    request: {name: west}
    stage: Copying
    asleep: true
    startTime: "2026-01-02T03:04:05Z"
    freezeStart: "2026-01-02T03:04:05.250000Z"
    freezeDuration: 12s
    revision: 42
    lostJobs: 1
    failure: The Job was evicted
    standby:
      endpoint: https://192.0.2.81:443
      exposure: loadBalancer
      entryNodes: [m1]
      nodeLabel: node-role.kubernetes.io/control-plane
      placement: {nodeSelector: {disk: fast}, tolerations: [{key: team, operator: Equal, value: a, effect: NoSchedule}]}
      loadBalancerAddresses: [192.0.2.81]
      machineEndpoints: ["192.0.2.81:443"]
      portMap: {apiserver-port: 30443}
      datastore: {size: 1}
