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
