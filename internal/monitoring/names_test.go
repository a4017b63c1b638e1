package monitoring

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/kubenest-io/kubenest/internal/cloudkit"
	"github.com/kubenest-io/kubenest/internal/version"
)

func TestAlertsDashboardAndManualNameTheMetricsThatExist(t *testing.T) {
	registry := fleetOf(t, wellTenant, tenantWith("down", "", "conditions: [{type: Ready, status: 'False'}]"),
		machineWith("n2", claimed, draining), vipPool("192.0.2.1"), warmPool, account)
	check(t, newDurations().register(registry))
	check(t, registry.Register(leadership(nil, "")))
	cloudkit.NewCalls("any")
	families, err := prometheus.Gatherers{registry, metrics.Registry}.Gather()
	check(t, err)
	served := sets.New[string]()
	for _, family := range families {
		if strings.HasPrefix(family.GetName(), prefix) {
			served.Insert(family.GetName())
		}
	}

	for _, file := range []string{"deploy/chart/files/monitoring/alerts.yaml", "deploy/chart/files/monitoring/dashboard.json", "docs/runbooks.md", "docs/monitoring.md"} {
		content, err := os.ReadFile("../../" + file)
		check(t, err)
		named := sets.New[string]()
		for _, name := range regexp.MustCompile(prefix+`\w+`).FindAllString(string(content), -1) {
			named.Insert(strings.TrimSuffix(strings.TrimSuffix(name, "_bucket"), "_count"))
		}
		if unknown := named.Difference(served); len(unknown) > 0 {
			t.Errorf("%s names %v, which nothing serves", file, sets.List(unknown))
		}
		if missing := served.Difference(named); file == "docs/monitoring.md" && len(missing) > 0 {
			t.Errorf("%s lacks %v", file, sets.List(missing))
		}
	}
}

func TestAReplicaSaysWhenItLeads(t *testing.T) {
	elected, registry := make(chan struct{}), prometheus.NewRegistry()
	check(t, registry.Register(leadership(elected, "east")))
	wantSamples(t, registry, "operator_leader", "{east,"+version.String()+"} 0")
	close(elected)
	wantSamples(t, registry, "operator_leader", "{east,"+version.String()+"} 1")
}
