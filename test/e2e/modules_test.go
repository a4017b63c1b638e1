//go:build lab

package e2e

import "testing"

// installModule adds a module to the host until the test ends. Each setting is a value of the chart, as for --set.
func installModule(t *testing.T, module string, settings ...string) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := host.try("", "logs", "--namespace=kosmos-system", "--selector=app in (clustertree-cluster-manager,clusterlink-network-manager,kosmos-scheduler)", "--all-containers", "--prefix", "--tail=25")
			t.Log(logs)
		}
		if _, err := try("", "kosmosctl", "uninstall", "--module", module, "--timeout=1m"); err != nil {
			t.Error(err)
		}
	})
	args := []string{"install", "--module", module}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	kosmosctl(t, args...)
}
