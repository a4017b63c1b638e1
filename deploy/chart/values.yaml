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
