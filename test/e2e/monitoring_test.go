//go:build lab

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
	"github.com/kubenest-io/kubenest/test/monitoring"
)

func TestLongMonitoring(t *testing.T) {
	const ours = `tenant="monitoring/watched"`
	prometheus := monitoring.Start(t, must(lab.Prometheus(t.Context(), os.Stderr))(t), host, operatorNamespace)
	gives := func(t *testing.T, series int, queries ...string) {
		t.Helper()
		for _, query := range queries {
			eventually(t, "Prometheus agrees", func() error { return prometheus.Gives(t.Context(), query, series) })
		}
	}
	// The operator has counted the work of earlier stories too.
	rose := func(counter string) string { return fmt.Sprintf("sum(increase(%s[1h])) > 0", counter) }
	gives(t, 1, `kubenest_operator_leader{pod="`+operatorPod(t).Name+`"} == 1`, `kubenest_machines{state="lendable"} == 2`)

	a, b := newAccount(t, "azure"), newBucket(t)
	s := newSpace(t, "monitoring")
	t.Cleanup(func() { s.kubectl(t, "delete", "vcpool", "--all") })

	step(t, "a new tenant, its machine and its calls to the cloud are measured", func(t *testing.T) {
		kosmosctl(t, "create", "vc", "watched", "-n", s.name, "--cloud-account", a.name, "--nodes", "1", "--wait=false")
		s.ready(t, "watched")
		gives(t, 1, `kubenest_tenant_ready{`+ours+`} == 1`, `kubenest_tenant_info{`+ours+`, phase="Completed"}`,
			`kubenest_tenant_certificate_expiration_timestamp_seconds{`+ours+`} - time() > 364 * 86400`,
			`kubenest_tenant_ca_expiration_timestamp_seconds{`+ours+`} - time() > 9 * 365 * 86400`,
			`kubenest_machines{state="lent"} == 1`, `kubenest_machines{state="lendable"} == 1`,
			`kubenest_dependency_ready{kind="CloudAccount", name="azure"} == 1`,
			rose(`kubenest_tenant_startup_duration_seconds_count`), rose(`kubenest_tenant_phase_duration_seconds_count{phase="Preparing"}`),
			rose(`kubenest_machine_move_duration_seconds_count{to="Tenant"}`),
			// The first is the operator's, and the second the cloud controller's.
			rose(`kubenest_cloud_calls_total{cloud="azure", result="success", tenant=""}`),
			`kubenest_cloud_calls_total{cloud="azure", result="success", `+ours+`} > 0`)
		gives(t, 0, `up == 0`)
	})
	step(t, "the pools are counted", func(t *testing.T) {
		s.kubectl(t, "apply", "-f", example("warm-pool"))
		s.kubectl(t, "scale", "vcpool", "ci", "--replicas=1")
		host.await(t, "jsonpath={.status.ready}=1", "-n", s.name, "vcpool/ci")
		gives(t, 1, `kubenest_warm_pool_clusters{pool="monitoring/ci", state="ready"} == 1`, `kubenest_host_ports{state="used"} >= 5`)
		offerVIPs(t)
		gives(t, 1, `kubenest_virtual_ips{family="IPv4", state="free"} == 2`)
	})
	step(t, "an alert fires while backups do not work, and clears with one", func(t *testing.T) {
		const alert = `ALERTS{alertname="KubenestBackupFailing", ` + ours
		s.patch(t, "watched", "backup: {schedule: '0 0 31 2 *', "+s.bucketStorage(t, b)+"}")
		gives(t, 1, alert+`, alertstate="firing", reason="InvalidSchedule"}`)
		s.patch(t, "watched", "backup: {schedule: '@daily'}")
		s.reaches(t, "watched", v1alpha1.ConditionBackedUp, "BackedUp")
		gives(t, 0, alert+`}`, `ALERTS{alertstate="firing"}`)
		gives(t, 1, `time() - kubenest_tenant_backup_last_success_timestamp_seconds{`+ours+`} < 600`,
			`kubenest_tenant_backup_due_timestamp_seconds{`+ours+`} > time()`, rose(`kubenest_backup_duration_seconds_count{result="stored"}`))
	})
	t.Run("every query of the dashboard has had data", func(t *testing.T) {
		for _, panel := range monitoring.Panels(t) {
			if len(panel.Targets) == 0 {
				t.Errorf("%s has no query", panel.Title)
			}
			for _, target := range panel.Targets {
				// A range ends at its last whole step, which may be before the newest scrape.
				eventually(t, panel.Title+" has data", func() error { return prometheus.HasShown(t.Context(), target.Expr) })
			}
		}
	})
	t.Run("the log names the tenant, also for its machine", func(t *testing.T) {
		log := host.kubectl(t, "logs", "-n", operatorNamespace, operatorPod(t).Name)
		for _, message := range []string{"Phase changed", "Machine changed"} {
			if !regexp.MustCompile(`"` + message + `".* ` + ours).MatchString(log) {
				t.Errorf("no line has %q and %s:\n%s", message, ours, log)
			}
		}
	})
	step(t, "a deleted tenant leaves no series", func(t *testing.T) {
		s.kubectl(t, "delete", "vc", "watched", "--timeout="+patience.String())
		gives(t, 0, `{__name__=~"kubenest_(tenant|machine)_.+", `+ours+`}`)
		gives(t, 1, `kubenest_machines{state="lendable"} == 2`, rose(`kubenest_machine_move_duration_seconds_count{to="Home"}`))
	})
}
