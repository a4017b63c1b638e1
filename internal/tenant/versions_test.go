package tenant_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

// madeAt132 returns a tenant that was created with v1.32.1, and has since got this version in its spec and this status.
func madeAt132(t *testing.T, version, status string) *tenant.Tenant {
	t.Helper()
	cluster := tenanttest.Cluster(t, "t1", "kubernetesVersion: v1.32.1")
	cluster.Spec.KubernetesVersion = version
	if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &cluster.Status); err != nil {
		t.Fatal(err)
	}
	result, err := tenant.New(cluster)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestOnlyTheStatusMovesAPart(t *testing.T) {
	for name, c := range map[string]struct{ version, status, want string }{
		"new":                        {"", "", "v1.32.1 v1.32.1 v1.32.1 v1.32.1"},
		"corrected before it ran":    {"v1.32.0", "", "v1.32.0 v1.32.0 v1.32.0 v1.32.0"},
		"from an older operator":     {"v1.33.4", "kubernetesVersion: v1.32.7", "v1.32.7 v1.32.7 v1.32.7 v1.32.7"},
		"restored":                   {"v1.34.3", "upgrade: {apiServer: v1.33.4}", "v1.33.4 v1.33.4 v1.33.4 v1.33.4"},
		"the field was removed":      {"", "upgrade: {apiServer: v1.33.4, controllers: v1.33.4, addons: v1.33.4}", "v1.33.4 v1.33.4 v1.33.4 v1.33.4"},
		"the API servers are moving": {"v1.33.4", "kubernetesVersion: v1.32.1, upgrade: {apiServer: v1.33.4, controllers: v1.32.1, addons: v1.32.1}", "v1.33.4 v1.32.1 v1.32.1 v1.32.1"},
		"the controllers are moving": {"v1.33.4", "upgrade: {apiServer: v1.33.4, controllers: v1.33.4, addons: v1.32.1}", "v1.33.4 v1.33.4 v1.33.4 v1.32.1"},
	} {
		images := madeAt132(t, c.version, c.status).Images
		var tags []string
		for _, image := range []string{images.APIServer, images.ControllerManager, images.Scheduler, images.KubeProxy} {
			tags = append(tags, image[strings.LastIndex(image, ":")+1:])
		}
		if got := strings.Join(tags, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestKubeletSkewDuringAnUpgrade(t *testing.T) {
	const (
		checking = "upgrade: {to: v1.33.4, apiServer: v1.32.1, controllers: v1.32.1}"
		rolling  = "upgrade: {to: v1.33.4, apiServer: v1.33.4, controllers: v1.32.1}"
		rolled   = "upgrade: {to: v1.33.4, apiServer: v1.33.4, controllers: v1.33.4}"
	)
	for _, c := range []struct {
		status, kubelet string
		want            bool
	}{
		{checking, "v1.29.9", false}, {checking, "v1.30.0", true}, {checking, "v1.33.4", false},
		{rolling, "v1.32.9", true}, {rolling, "v1.33.4", false}, {rolled, "v1.33.4", true},
	} {
		if got := madeAt132(t, "v1.33.4", c.status).AcceptsKubelet(c.kubelet); got != c.want {
			t.Errorf("%s with {%s}: got %t", c.kubelet, c.status, got)
		}
	}
}
