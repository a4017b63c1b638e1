# Kubenest's alerts, as a rule file of Prometheus. They expect one installation in each Prometheus.
groups:
  - name: kubenest-operator
    rules:
      - alert: KubenestOperatorDown
        expr: absent(kubenest_operator_leader{shard=""} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of Kubenest's main operator leads, or none can be scraped."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestoperatordown
      - alert: KubenestShardDown
        expr: |-
          count by (shard) (kubenest_tenant_info{shard!=""})
          unless on (shard) kubenest_operator_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The shard {{ $labels.shard }} has clusters, and no operator that leads."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestsharddown
      - alert: KubenestReconcileErrors
        # Other operators have metrics of these names too.
        expr: |-
          sum by (controller) (rate(controller_runtime_reconcile_errors_total[15m]) and on (job, instance) kubenest_operator_leader)
          / sum by (controller) (rate(controller_runtime_reconcile_total[15m]) and on (job, instance) kubenest_operator_leader)
          > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the passes of the controller {{ $labels.controller }} fail."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestreconcileerrors
      - alert: KubenestDependencyNotReady
        expr: max by (kind, name) (kubenest_dependency_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is not ready."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestdependencynotready
  - name: kubenest-tenants
    rules:
      - alert: KubenestControlPlaneUnhealthy
        # A cluster has a version once its control plane has been ready.
        expr: |-
          max by (tenant) (kubenest_tenant_unmet_condition{condition=~"EtcdReady|ControlPlaneReady"})
          and on (tenant) kubenest_tenant_info{kubernetes_version!=""}
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The control plane or the etcd of {{ $labels.tenant }} has been unhealthy for ten minutes."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcontrolplaneunhealthy
      - alert: KubenestTenantStalled
        expr: |-
          max by (tenant, reason) (kubenest_tenant_unmet_condition{condition="Ready", reason!="Paused"})
          and on (tenant) kubenest_tenant_info{phase="Pending"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} needs a person: {{ $labels.reason }}."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesttenantstalled
      - alert: KubenestTenantNotReady
        expr: |-
          max by (tenant) (kubenest_tenant_ready) == 0
          unless on (tenant) kubenest_tenant_info{phase=~"Asleep|Pending"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has not been ready for half an hour."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesttenantnotready
      - alert: KubenestCertificateExpiring
        # Certificates are renewed with a third of their validity left, which may be minutes or years.
        expr: |-
          min by (tenant) (kubenest_tenant_certificate_expiration_timestamp_seconds) - time()
          < clamp_max(max by (tenant) (kubenest_tenant_certificate_validity_seconds) / 6, 14 * 86400)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A certificate of {{ $labels.tenant }} has not been renewed, and has {{ $value | humanizeDuration }} left."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcertificateexpiring
      - alert: KubenestCAExpiring
        expr: min by (tenant) (kubenest_tenant_ca_expiration_timestamp_seconds) - time() < 365 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A CA of {{ $labels.tenant }} has not been rotated, and has less than a year left."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcaexpiring
      - alert: KubenestBackupFailing
        expr: max by (tenant, reason) (kubenest_tenant_unmet_condition{condition="BackedUp", reason!="Paused"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The scheduled backups of {{ $labels.tenant }} do not work: {{ $labels.reason }}."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestbackupfailing
      - alert: KubenestBackupOld
        expr: time() - max by (tenant) (kubenest_tenant_backup_due_timestamp_seconds) > 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} lacks a backup that was due over an hour ago."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestbackupold
  - name: kubenest-machines
    rules:
      - alert: KubenestMachineQuarantined
        expr: max by (machine) (kubenest_machine_unmet_condition{condition="Ready", reason="Quarantined"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The machine {{ $labels.machine }} cannot be cleaned, and joins no cluster."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmachinequarantined
      - alert: KubenestMoveStuck
        expr: |-
          time() - min by (machine, tenant) (kubenest_machine_move_start_timestamp_seconds) > 1800
          unless on (machine) kubenest_machine_unmet_condition{reason=~"Quarantined|Paused"}
        labels: {severity: warning}
        annotations:
          summary: "The machine {{ $labels.machine }} has been on its way for over half an hour."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmovestuck
      - alert: KubenestMachineUnhealthy
        expr: |-
          max by (machine, tenant) (kubenest_machine_unmet_condition{reason!~"Quarantined|OnHold|Paused"})
          unless on (machine) kubenest_machine_move_start_timestamp_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Node or the node-agent of the machine {{ $labels.machine }} is not ready."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmachineunhealthy
      - alert: KubenestJoinsFailing
        expr: sum(increase(kubenest_machine_failed_joins_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "In the last hour a machine was rolled back because it did not get into its cluster."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestjoinsfailing
  - name: kubenest-pools
    rules:
      - alert: KubenestMachinesExhausted
        expr: sum(kubenest_machines{state="lendable"}) == 0 and sum(kubenest_machines{state="lent"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "No machine is left to lend."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmachinesexhausted
      - alert: KubenestHostPortsLow
        expr: |-
          max by (host) (kubenest_host_ports{state="free"})
          < clamp_min(0.1 * sum by (host) (max by (host, state) (kubenest_host_ports)), 5)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} ports of the pool are free on {{ $labels.host }}, and a cluster needs five."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesthostportslow
      - alert: KubenestVirtualIPsLow
        expr: |-
          max by (family) (kubenest_virtual_ips{state="free"})
          < 0.1 * sum by (family) (max by (family, state) (kubenest_virtual_ips))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} virtual IPs of the family {{ $labels.family }} are free."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestvirtualipslow
      - alert: KubenestWarmPoolEmpty
        expr: max by (pool) (kubenest_warm_pool_waiting_claims) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Claims have waited for the pool {{ $labels.pool }} for ten minutes."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestwarmpoolempty
  - name: kubenest-clouds
    rules:
      - alert: KubenestCloudCallsFailing
        # Only a tenant's cloud controller has the label tenant.
        expr: |-
          sum by (cloud, tenant) (rate(kubenest_cloud_calls_total{result=~"error|throttled"}[15m]))
          / sum by (cloud, tenant) (rate(kubenest_cloud_calls_total[15m]))
          > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.cloud }} fail or are throttled."
          runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcloudcallsfailing
