package v1alpha1_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// pin creates a cluster and pins its defaults as the operator does.
func (a *api) pin(t *testing.T, spec string, settings config.Config) (*v1alpha1.VirtualCluster, error) {
	t.Helper()
	object, cluster := a.cluster(t, spec), &v1alpha1.VirtualCluster{}
	must(t, a.Create(t.Context(), object))
	must(t, a.Get(t.Context(), client.ObjectKeyFromObject(object), cluster))
	var err error
	cluster.Status.Pinned, err = tenant.Pin(cluster.Spec, settings.TenantDefaults())
	must(t, err)
	return cluster, a.Status().Update(t.Context(), cluster)
}

func (a *api) testImmutability(t *testing.T) {
	settings := config.Default()
	onDefaultClass, err := a.pin(t, "", settings)
	must(t, err)
	const class = "kubeInKubeConfig.etcdStorageClass"
	wantVerdict(t, "a class after none", a.Patch(t.Context(), onDefaultClass, specPatch(t, nest(class, "fast"))), class)

	settings.KubeInKubeConfig.EtcdStorageClass = "fast"
	for _, setting := range []struct{ path, inUse, other string }{
		{"network.serviceCIDRs", "[10.237.0.0/18]", "[10.96.0.0/16]"},
		{"network.podCIDRs", "[10.236.0.0/16]", "[10.244.0.0/16]"},
		{"kubeInKubeConfig.clusterCIDR", "10.236.0.0/16", "10.244.0.0/16"},
		{"network.dnsDomain", "cluster.local", "example.test"},
		{"network.podNetwork", "routed", "none"},
		{"kubeInKubeConfig.etcdStorageClass", "fast", "slow"},
		{"kubeInKubeConfig.etcdUnitSize", "1Gi", "2Gi"},
	} {
		t.Run(setting.path, func(t *testing.T) {
			edit := func(cluster *v1alpha1.VirtualCluster, value, field string) {
				t.Helper()
				wantVerdict(t, value, a.Patch(t.Context(), cluster, specPatch(t, nest(setting.path, value))), field)
			}
			defaulted, err := a.pin(t, "", settings)
			must(t, err)
			edit(defaulted, setting.other, "spec."+setting.path)
			edit(defaulted, setting.inUse, "")

			// Removing the field first is no way round the rule.
			chosen, err := a.pin(t, nest(setting.path, setting.other), settings)
			must(t, err)
			edit(chosen, "null", "")
			edit(chosen, setting.inUse, "spec."+setting.path)
		})
	}
}

// A setting that the operator starts with and cannot pin would stop every new cluster.
func (a *api) testConfigAgrees(t *testing.T) {
	for path, candidates := range map[string]values{
		"kubernetesVersion":                 {"v1.31.0", "v1.34.3-" + letters(56), "v1.34.3-" + letters(57)},
		"images.repository":                 {letters(200), letters(201)},
		"images.coreDNSVersion":             {letters(128), letters(129)},
		"network.dnsDomain":                 {letters(63), letters(64), strings.Repeat("a.", 64) + "a"},
		"network.serviceCIDRs":              {"10.237.6.0/18", "10.0.0.0/12", "10.0.0.0/11", "10.0.0.0/29"},
		"kubeInKubeConfig.clusterCIDR":      {"11.0.0.0/8", "10.0.0.0/8", "10.1.0.0/25"},
		"kubeInKubeConfig.etcdStorageClass": {letters(253), letters(254)},
		"kubeInKubeConfig.etcdUnitSize":     {"256Mi", "999999999999999.999T", "999999999999999.999Ti", `"` + strings.Repeat("9", 40) + `"`},
		"certificates.validity":             {"5m", "43800h", "5m0.5s", "4m"},
		"kubeProxy.extraArgs": {
			repeated("--v=2", 64), repeated("--v=2", 65), "[--v=" + letters(2044) + "]", "[--v=" + letters(2045) + "]",
			"[--secure-port=1]", "[--tls-cert-file=a]", "[--advertise-address=a]", "[--master=a]",
		},
		"network": {
			`{serviceCIDRs: "fd00::/108"}, kubeInKubeConfig: {clusterCIDR: "fd01::/48"}`,
			`{serviceCIDRs: "::ffff:10.0.0.0/112"}, kubeInKubeConfig: {clusterCIDR: "fd01::/48"}`,
		},
	} {
		accepted := 0
		for _, value := range candidates {
			if settings, err := config.Parse([]byte("{" + nest(path, value) + "}")); err == nil {
				accepted++
				_, err := a.pin(t, "promotePolicies: "+repeated("{nodeCount: 4999}", 32), settings)
				wantVerdict(t, nest(path, value), err, "")
			}
		}
		if accepted == 0 {
			t.Errorf("%s: the operator accepted no value", path)
		}
	}
}
