package tenant_test

import (
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestAnAccountAloneAsksForABalancer(t *testing.T) {
	for spec, want := range map[string]bool{
		"cloud: {account: a}": true,
		"cloud: {account: a}, kubeInKubeConfig: {apiServerServiceType: nodePort}":                                         false,
		"cloud: {account: a}, exposure: {loadBalancer: {class: example.com/own}}":                                         false,
		"kubeInKubeConfig: {apiServerServiceType: loadBalancer}":                                                          false,
		"kubeInKubeConfig: {apiServerServiceType: loadBalancer}, exposure: {loadBalancer: {class: kosmos.io/api-server}}": false,
	} {
		if got := tenanttest.New(t, "a", spec).BalancedInCloud(); got != want {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

// What exists in users' accounts carries these marks, so they can never change.
func TestCloudIDs(t *testing.T) {
	for name, want := range map[string]string{
		"web":                   "web-0a1b2c3d4e5f",
		"fifteen-letters-and-x": "fifteen-letters-0a1b2c3d4e5f",
		strings.Repeat("a", 40): "aaaaaaaaaaaaaaaa-0a1b2c3d4e5f",
	} {
		cluster := tenanttest.Cluster(t, name, "cloud: {account: a}")
		cluster.UID = "11111111-2222-4333-8444-0a1b2c3d4e5f"
		if got := tenant.CloudOf(cluster); got.ID != want || got.APIServerID() != want+"-api" {
			t.Errorf("%s: got %s and %s, want %s", name, got.ID, got.APIServerID(), want)
		}
	}
}
