# For a Prometheus that runs in the host and may list and watch the pods of Kubenest's namespace.
# The chart's PodMonitor has the same relabelings.
scrape_configs:
  - job_name: kubenest
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [kosmos-system]}
    relabel_configs:
      # The operator and its shards, the host's cloud controller, and those of tenants.
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app, __meta_kubernetes_pod_label_virtualCluster_app, __meta_kubernetes_pod_label_kosmos_io_serves]
        regex: (virtual-cluster-operator(-.+)?|kubenest-host-cloud-controller);;|;cloud-controller;.+
      - action: keep
        source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase]
        regex: metrics;Running
      - action: replace
        source_labels: [__meta_kubernetes_pod_label_kosmos_io_serves_namespace, __meta_kubernetes_pod_label_kosmos_io_serves]
        regex: (.+);(.+)
        replacement: $1/$2
        target_label: tenant
      - action: replace
        source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
