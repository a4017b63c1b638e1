# For `promtool test rules`. Each test has series that must raise its alert, beside some that must not.
rule_files: [../../deploy/chart/files/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: neither a standby nor a shard stands in for the main leader
    interval: 1m
    input_series:
      - {series: 'kubenest_operator_leader{instance="a"}', values: '1x5 stale _x13 1x5'}
      - {series: 'kubenest_operator_leader{instance="b"}', values: '0x25'}
      - {series: 'kubenest_operator_leader{instance="c", shard="east"}', values: '1x25'}
    alert_rule_test:
      - {alertname: KubenestOperatorDown, eval_time: 9m}
      - alertname: KubenestOperatorDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No replica of Kubenest's main operator leads, or none can be scraped."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestoperatordown
      - {alertname: KubenestOperatorDown, eval_time: 22m}
  - name: a shard with clusters needs a leader
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_info{tenant="a/main"}', values: '1x10'}
      - {series: 'kubenest_tenant_info{tenant="a/east", shard="east"}', values: '1x10'}
      - {series: 'kubenest_tenant_info{tenant="a/west", shard="west"}', values: '1x10'}
      - {series: 'kubenest_operator_leader{shard="east"}', values: '1x10'}
      - {series: 'kubenest_operator_leader{shard="west"}', values: '0x10'}
    alert_rule_test:
      - {alertname: KubenestShardDown, eval_time: 4m}
      - alertname: KubenestShardDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, shard: west}
            exp_annotations:
              summary: "The shard west has clusters, and no operator that leads."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestsharddown
  - name: only Kubenest's own failing passes count
    interval: 1m
    input_series:
      - {series: 'kubenest_operator_leader{job="k", instance="a"}', values: '1x40'}
      - {series: 'controller_runtime_reconcile_errors_total{job="k", instance="a", controller="globalnode"}', values: '0+5x40'}
      - {series: 'controller_runtime_reconcile_total{job="k", instance="a", controller="globalnode"}', values: '0+10x40'}
      - {series: 'controller_runtime_reconcile_errors_total{job="k", instance="a", controller="cluster"}', values: '0+1x40'}
      - {series: 'controller_runtime_reconcile_total{job="k", instance="a", controller="cluster"}', values: '0+10x40'}
      - {series: 'controller_runtime_reconcile_errors_total{job="other", instance="b", controller="helm"}', values: '0+10x40'}
      - {series: 'controller_runtime_reconcile_total{job="other", instance="b", controller="helm"}', values: '0+10x40'}
    alert_rule_test:
      - {alertname: KubenestReconcileErrors, eval_time: 20m}
      - alertname: KubenestReconcileErrors
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, controller: globalnode}
            exp_annotations:
              summary: "50% of the passes of the controller globalnode fail."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestreconcileerrors
  - name: a dependency is down
    interval: 1m
    input_series:
      - {series: 'kubenest_dependency_ready{kind="DataStore", name="shared"}', values: '0x12 1x5'}
      - {series: 'kubenest_dependency_ready{kind="Cluster", name="shared"}', values: '1x17'}
    alert_rule_test:
      - alertname: KubenestDependencyNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, kind: DataStore, name: shared}
            exp_annotations:
              summary: "DataStore shared is not ready."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestdependencynotready
      - {alertname: KubenestDependencyNotReady, eval_time: 14m}
  - name: a control plane that has run is unhealthy, for changing reasons
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_info{tenant="a/old", kubernetes_version="v1.34.3"}', values: '1x15'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/old", condition="EtcdReady", reason="NoLeader"}', values: '1x5 stale'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/old", condition="ControlPlaneReady", reason="Starting"}', values: '_x6 1x9'}
      - {series: 'kubenest_tenant_info{tenant="a/new"}', values: '1x15'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/new", condition="EtcdReady", reason="Starting"}', values: '1x15'}
      - {series: 'kubenest_tenant_info{tenant="a/short", kubernetes_version="v1.34.3"}', values: '1x15'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/short", condition="MachinesReady", reason="InsufficientMachines"}', values: '1x15'}
    alert_rule_test:
      - {alertname: KubenestControlPlaneUnhealthy, eval_time: 9m}
      - alertname: KubenestControlPlaneUnhealthy
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: a/old}
            exp_annotations:
              summary: "The control plane or the etcd of a/old has been unhealthy for ten minutes."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcontrolplaneunhealthy
  - name: a cluster that is not ready raises one alert, and none if that is meant
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_info{tenant="a/stalled", phase="Pending"}', values: '1x35'}
      - {series: 'kubenest_tenant_ready{tenant="a/stalled"}', values: '0x35'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/stalled", condition="Ready", reason="InsufficientMachines"}', values: '1x35'}
      - {series: 'kubenest_tenant_info{tenant="a/paused", phase="Pending"}', values: '1x35'}
      - {series: 'kubenest_tenant_ready{tenant="a/paused"}', values: '0x35'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/paused", condition="Ready", reason="Paused"}', values: '1x35'}
      - {series: 'kubenest_tenant_info{tenant="a/asleep", phase="Asleep"}', values: '1x35'}
      - {series: 'kubenest_tenant_ready{tenant="a/asleep"}', values: '0x35'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/asleep", condition="Ready", reason="Asleep"}', values: '1x35'}
      - {series: 'kubenest_tenant_info{tenant="a/slow", phase="Updating"}', values: '1x35'}
      - {series: 'kubenest_tenant_ready{tenant="a/slow"}', values: '0x35'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/slow", condition="Ready", reason="WaitingForMachines"}', values: '1x35'}
      - {series: 'kubenest_tenant_ready{tenant="a/well"}', values: '1x35'}
    alert_rule_test:
      - alertname: KubenestTenantStalled
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a/stalled, reason: InsufficientMachines}
            exp_annotations:
              summary: "a/stalled needs a person: InsufficientMachines."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesttenantstalled
      - {alertname: KubenestTenantNotReady, eval_time: 29m}
      - alertname: KubenestTenantNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a/slow}
            exp_annotations:
              summary: "a/slow has not been ready for half an hour."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesttenantnotready
  - name: a certificate's time is measured against its validity
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_certificate_expiration_timestamp_seconds{tenant="a/ten-days-of-a-year"}', values: '864300x5'}
      - {series: 'kubenest_tenant_certificate_validity_seconds{tenant="a/ten-days-of-a-year"}', values: '31536000x5'}
      - {series: 'kubenest_tenant_certificate_expiration_timestamp_seconds{tenant="a/month-of-a-year"}', values: '2592000x5'}
      - {series: 'kubenest_tenant_certificate_validity_seconds{tenant="a/month-of-a-year"}', values: '31536000x5'}
      - {series: 'kubenest_tenant_certificate_expiration_timestamp_seconds{tenant="a/eight-hours-of-a-day"}', values: '28800x5'}
      - {series: 'kubenest_tenant_certificate_validity_seconds{tenant="a/eight-hours-of-a-day"}', values: '86400x5'}
      - {series: 'kubenest_tenant_certificate_expiration_timestamp_seconds{tenant="a/hour-of-a-day"}', values: '3900x5'}
      - {series: 'kubenest_tenant_certificate_validity_seconds{tenant="a/hour-of-a-day"}', values: '86400x5'}
    alert_rule_test:
      - alertname: KubenestCertificateExpiring
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: a/ten-days-of-a-year}
            exp_annotations:
              summary: "A certificate of a/ten-days-of-a-year has not been renewed, and has 10d 0h 0m 0s left."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcertificateexpiring
          - exp_labels: {severity: critical, tenant: a/hour-of-a-day}
            exp_annotations:
              summary: "A certificate of a/hour-of-a-day has not been renewed, and has 1h 0m 0s left."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcertificateexpiring
  - name: a CA is left to its rotation for a year
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_ca_expiration_timestamp_seconds{tenant="a/late"}', values: '30000000x65'}
      - {series: 'kubenest_tenant_ca_expiration_timestamp_seconds{tenant="a/rotating"}', values: '60000000x65'}
    alert_rule_test:
      - alertname: KubenestCAExpiring
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a/late}
            exp_annotations:
              summary: "A CA of a/late has not been rotated, and has less than a year left."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcaexpiring
  - name: a backup fails until the next succeeds
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/failing", condition="BackedUp", reason="BackupFailed"}', values: '1x5 stale'}
      - {series: 'kubenest_tenant_unmet_condition{tenant="a/paused", condition="BackedUp", reason="Paused"}', values: '1x9'}
    alert_rule_test:
      - alertname: KubenestBackupFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a/failing, reason: BackupFailed}
            exp_annotations:
              summary: "The scheduled backups of a/failing do not work: BackupFailed."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestbackupfailing
      - {alertname: KubenestBackupFailing, eval_time: 7m}
  - name: a backup is old, unless the cluster has just woken
    interval: 1m
    input_series:
      - {series: 'kubenest_tenant_backup_due_timestamp_seconds{tenant="a/late"}', values: '0x100'}
      - {series: 'kubenest_tenant_backup_due_timestamp_seconds{tenant="a/weekly"}', values: '600000x100'}
      - {series: 'kubenest_tenant_backup_due_timestamp_seconds{tenant="a/woken"}', values: '_x90 0x10'}
    alert_rule_test:
      - {alertname: KubenestBackupOld, eval_time: 85m}
      - alertname: KubenestBackupOld
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a/late}
            exp_annotations:
              summary: "a/late lacks a backup that was due over an hour ago."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestbackupold
  - name: a machine in trouble raises one alert
    interval: 1m
    input_series:
      - {series: 'kubenest_machine_unmet_condition{machine="dirty", condition="Ready", reason="Quarantined"}', values: '1x35'}
      - {series: 'kubenest_machine_move_start_timestamp_seconds{machine="dirty"}', values: '0x35'}
      - {series: 'kubenest_machine_unmet_condition{machine="blocked", tenant="a/b", condition="Ready", reason="DrainBlocked"}', values: '1x35'}
      - {series: 'kubenest_machine_move_start_timestamp_seconds{machine="blocked", tenant="a/b"}', values: '0x35'}
      - {series: 'kubenest_machine_unmet_condition{machine="silent", condition="AgentReady", reason="Unreachable"}', values: '1x35'}
      - {series: 'kubenest_machine_unmet_condition{machine="held", condition="Ready", reason="OnHold"}', values: '1x35'}
    alert_rule_test:
      - alertname: KubenestMachineQuarantined
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, machine: dirty}
            exp_annotations:
              summary: "The machine dirty cannot be cleaned, and joins no cluster."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmachinequarantined
      - {alertname: KubenestMoveStuck, eval_time: 29m}
      - alertname: KubenestMoveStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, machine: blocked, tenant: a/b}
            exp_annotations:
              summary: "The machine blocked has been on its way for over half an hour."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmovestuck
      - alertname: KubenestMachineUnhealthy
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, machine: silent}
            exp_annotations:
              summary: "The Node or the node-agent of the machine silent is not ready."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmachineunhealthy
  - name: a failed join is shown for an hour
    interval: 1m
    input_series:
      - {series: 'kubenest_machine_failed_joins_total', values: '0x5 1x70'}
    alert_rule_test:
      - {alertname: KubenestJoinsFailing, eval_time: 4m}
      - alertname: KubenestJoinsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "In the last hour a machine was rolled back because it did not get into its cluster."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestjoinsfailing
      - {alertname: KubenestJoinsFailing, eval_time: 70m}
  - name: machines run out only when no host has one
    interval: 1m
    input_series:
      - {series: 'kubenest_machines{host="a", state="lendable"}', values: '0x135'}
      - {series: 'kubenest_machines{host="a", state="lent"}', values: '3x135'}
      - {series: 'kubenest_machines{host="b", state="lendable"}', values: '1x69 0x65'}
    alert_rule_test:
      - {alertname: KubenestMachinesExhausted, eval_time: 65m}
      - alertname: KubenestMachinesExhausted
        eval_time: 135m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: "No machine is left to lend."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestmachinesexhausted
  - name: a host that lends nothing has not run out
    interval: 1m
    input_series:
      - {series: 'kubenest_machines{host="a", state="lendable"}', values: '0x65'}
      - {series: 'kubenest_machines{host="a", state="lent"}', values: '0x65'}
    alert_rule_test:
      - {alertname: KubenestMachinesExhausted, eval_time: 65m}
  - name: ports are low below a tenth, or below one cluster's
    interval: 1m
    input_series:
      - {series: 'kubenest_host_ports{host="roomy", state="free"}', values: '100x6'}
      - {series: 'kubenest_host_ports{host="roomy", state="used"}', values: '900x6'}
      - {series: 'kubenest_host_ports{host="large", state="free"}', values: '95x6'}
      - {series: 'kubenest_host_ports{host="large", state="used"}', values: '905x6'}
      - {series: 'kubenest_host_ports{host="small", state="free"}', values: '4x6'}
      - {series: 'kubenest_host_ports{host="small", state="used"}', values: '6x6'}
    alert_rule_test:
      - alertname: KubenestHostPortsLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, host: large}
            exp_annotations:
              summary: "95 ports of the pool are free on large, and a cluster needs five."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesthostportslow
          - exp_labels: {severity: warning, host: small}
            exp_annotations:
              summary: "4 ports of the pool are free on small, and a cluster needs five."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenesthostportslow
  - name: each family has its own virtual IPs
    interval: 1m
    input_series:
      - {series: 'kubenest_virtual_ips{family="IPv4", state="free"}', values: '0x6'}
      - {series: 'kubenest_virtual_ips{family="IPv4", state="used"}', values: '2x6'}
      - {series: 'kubenest_virtual_ips{family="IPv6", state="free"}', values: '1x6'}
      - {series: 'kubenest_virtual_ips{family="IPv6", state="used"}', values: '1x6'}
    alert_rule_test:
      - alertname: KubenestVirtualIPsLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, family: IPv4}
            exp_annotations:
              summary: "0 virtual IPs of the family IPv4 are free."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestvirtualipslow
  - name: claims wait without a break
    interval: 1m
    input_series:
      - {series: 'kubenest_warm_pool_waiting_claims{pool="a/empty"}', values: '2x12'}
      - {series: 'kubenest_warm_pool_waiting_claims{pool="a/busy"}', values: '1x5 0 1x5'}
    alert_rule_test:
      - alertname: KubenestWarmPoolEmpty
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, pool: a/empty}
            exp_annotations:
              summary: "Claims have waited for the pool a/empty for ten minutes."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestwarmpoolempty
  - name: a cloud's refusals are no failures
    interval: 1m
    input_series:
      - {series: 'kubenest_cloud_calls_total{cloud="azure", tenant="a/b", result="throttled"}', values: '0+1x20'}
      - {series: 'kubenest_cloud_calls_total{cloud="azure", tenant="a/b", result="error"}', values: '0+1x20'}
      - {series: 'kubenest_cloud_calls_total{cloud="azure", tenant="a/b", result="success"}', values: '0+2x20'}
      - {series: 'kubenest_cloud_calls_total{cloud="azure", result="refused"}', values: '0+9x20'}
      - {series: 'kubenest_cloud_calls_total{cloud="azure", result="error"}', values: '0+1x20'}
      - {series: 'kubenest_cloud_calls_total{cloud="alibaba", result="error"}', values: '0x20'}
    alert_rule_test:
      - alertname: KubenestCloudCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, cloud: azure, tenant: a/b}
            exp_annotations:
              summary: "50% of the calls to azure fail or are throttled."
              runbook_url: https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#kubenestcloudcallsfailing
