# The operator's image is <registry>/kubenest-operator:<tag>. `kosmosctl join nodes` uses <registry>/node-agent:<tag>.
image:
  registry: ghcr.io/kubenest-io
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Secrets in the release's namespace, such as [{name: registry-login}].
imagePullSecrets: []

# One replica leads and the others stand by.
replicas: 1

resources:
  requests:
    cpu: 100m
    memory: 128Mi

# The operator's KubeNestConfiguration. An unknown key stops the operator at start-up.
config:
  apiVersion: kosmos.io/v1alpha1
  kind: KubeNestConfiguration

# Places pods on leaf Nodes by their distribution policies.
scheduler:
  enabled: false
  # One replica schedules, and all admit pods.
  replicas: 1
  # Also take the pods that no policy selects, which may then run on leaf Nodes.
  allPods: false
  # Empty means kube-scheduler of the host's version, from config.images.repository.
  image: ""
  # For each of the two containers.
  resources:
    requests:
      cpu: 20m
      memory: 48Mi

# Runs <registry>/kubenest-cloud-controller:<tag> for the host's own Services, Nodes and routes. Tenants do not need it.
# Leave it off if the host has a cloud controller already.
hostCloudController:
  # The name of a CloudAccount. Empty means off.
  account: ""
  # Marks all that is made for the host. No other cluster in the account may have it, and it must never change.
  clusterID: ""
  # The account's Secret. If it is named here, the controller can read no other Secret of the namespace.
  credentialsSecret: ""
  # Routes each Node's pod ranges to it, if they are inside podCIDRs, such as [10.244.0.0/16].
  routes: false
  podCIDRs: []
  # Health and metrics, on the node's own addresses.
  port: 10258
  resources:
    requests:
      cpu: 20m
      memory: 48Mi

# Runs <registry>/kubenest-clustertree:<tag>, which makes joined clusters appear as leaf Nodes.
clusterTree:
  enabled: false
  # One replica leads and the others stand by.
  replicas: 1
  # Copy Services to members by ServiceExport and ServiceImport, or without those.
  multiClusterService: false
  directClusterService: false
  # The Services of namespaces that begin like this are copied unasked.
  autoMCSPrefixes: []
  # Spread the DaemonSets of kosmos.io over the members.
  daemonSetController: false
  # Nothing of these namespaces, or of the release's, is copied to members.
  reservedNamespaces: [kube-system]
  # The host's DNS Service for pods in members, as NAMESPACE/NAME; none leaves them with the member's. Empty is the program's default.
  rootDNSService: ""
  # Have the host sign the certificate of the leaf Nodes' kubelet. Only an API server that verifies kubelets needs that.
  requestCertificate: true
  # A TLS Secret to use in its place.
  servingSecret: ""
  extraArgs: []
  resources:
    requests:
      cpu: 50m
      memory: 64Mi

# Runs <registry>/kubenest-clusterlink:<tag>, which connects the pod and Service networks of the host and of the Clusters that ask for it.
clusterLink:
  enabled: false
  # One replica leads and the others stand by. No gateway is replaced while none runs.
  replicas: 1
  resources:
    requests:
      cpu: 20m
      memory: 64Mi

# Has each linked leaf resolve <service>.<namespace>.svc.clusterset.local, by a block in its Corefile. It needs clusterLink.
coreDNS:
  enabled: false

monitoring:
  # Has Prometheus scrape the operators and the cloud controllers. It needs the Prometheus Operator's CRDs.
  podMonitor: false
  # The alerts. They need those CRDs too.
  prometheusRule: false
  # A ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads.
  dashboard: false
  # Put on all three, for a Prometheus that selects by label, such as {release: kube-prometheus-stack}.
  labels: {}
  # Of the operator's log: text or json.
  logFormat: text
