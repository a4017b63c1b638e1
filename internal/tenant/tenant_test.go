package tenant_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func TestSpecOverDefaults(t *testing.T) {
	replicas := func(t *tenant.Tenant) string {
		return fmt.Sprint(t.APIServer.Replicas, t.ControllerManager.Replicas, t.Scheduler.Replicas)
	}
	network := func(t *tenant.Tenant) string {
		return fmt.Sprint(t.Network.Pods, t.Network.APIServerIP(), t.Network.DNSIP())
	}
	size := func(t *tenant.Tenant) string { return t.Etcd.Size.String() }
	images := func(t *tenant.Tenant) string { return t.Images.KubeProxy + " " + t.Images.Etcd }
	names := func(t *tenant.Tenant) string { return strings.Join(t.ExtraNames, " ") }
	for _, c := range []struct {
		spec string
		read func(*tenant.Tenant) string
		want string
	}{
		{"", replicas, "1 1 1"},
		{"kubeInKubeConfig: {apiServerReplicas: 3}", replicas, "3 2 2"},
		{"controlPlane: {apiServer: {replicas: 3}, scheduler: {replicas: 1}}", replicas, "3 2 1"},
		{"", network, "[10.236.0.0/16] 10.237.0.1 10.237.0.10"},
		{"network: {serviceCIDRs: [10.9.8.16/28], podCIDRs: [10.1.0.0/16]}", network, "[10.1.0.0/16] 10.9.8.17 10.9.8.26"},
		{`network: {serviceCIDRs: ["fd00::/108", 10.9.0.0/16]}, kubeInKubeConfig: {clusterCIDR: "fd01::/48,10.1.0.0/16"}`, network, "[fd01::/48 10.1.0.0/16] fd00::1 fd00::a"},
		{"", size, "1Gi"},
		{"promotePolicies: [{nodeCount: 2}, {nodeCount: 1}]", size, "3Gi"},
		{"promotePolicies: [{nodeCount: 2}], kubeInKubeConfig: {etcdUnitSize: 5Gi}", size, "5Gi"},
		{"kubernetesVersion: v1.32.1, images: {repository: a.test/b, etcdVersion: v3}", images, "a.test/b/kube-proxy:v1.32.1 a.test/b/etcd:v3"},
		{`externalIP: A.test, externalIps: ["", b.test], kubeInKubeConfig: {tenantEntrypoint: {externalIps: [192.0.2.9]}}`, names, "a.test b.test 192.0.2.9"},
	} {
		if got := c.read(tenanttest.New(t, "t1", c.spec)); got != c.want {
			t.Errorf("{%s}: got %s, want %s", c.spec, got, c.want)
		}
	}
}

func TestWhatIsPinnedOutlivesTheSpec(t *testing.T) {
	cluster := tenanttest.Cluster(t, "t1", "kubernetesVersion: v1.32.1, datastore: {replicas: 5}, network: {dnsDomain: a.test}")
	cluster.Spec = tenanttest.Spec(t, "promotePolicies: [{nodeCount: 9}]")
	got, err := tenant.New(cluster)
	if err != nil {
		t.Fatal(err)
	}
	if got.Version != "v1.32.1" || got.Etcd.Members != 5 || got.Network.DNSDomain != "a.test" || got.Etcd.Size.String() != "1Gi" {
		t.Errorf("got %+v", got)
	}
	if !got.Machines.Policies[0].Selector.Matches(labels.Set{"any": "machine"}) {
		t.Error("a policy with no selector must match every machine")
	}
}

func TestUnworkableSpecsNameTheirField(t *testing.T) {
	for spec, want := range map[string]string{
		"network: {podCIDRs: [10.237.0.0/16]}":         "must not overlap spec.network.serviceCIDRs",
		`network: {podCIDRs: ["fd00::/48"]}`:           "must have the IP families of spec.network.serviceCIDRs",
		"kubeInKubeConfig: {clusterCIDR: 10.1.0.0/25}": "must be /8 to /24",
		"promoteResources: {resources: {cpu: -1}}":     "spec.promoteResources.resources[cpu]",

		"datastore: {resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}}":                         "spec.datastore.resources.requests[memory]",
		"controlPlane: {scheduler: {resources: {limits: {cpu: -1}}}}":                                      "spec.controlPlane.scheduler.resources.limits[cpu]",
		"controlPlane: {scheduler: {resources: {limits: {example.com/gpu: 1}}}}":                           "spec.controlPlane.scheduler.resources.limits: Unsupported",
		"controlPlane: {placement: {nodeSelector: {a: b c}}}":                                              "spec.controlPlane.placement.nodeSelector",
		"controlPlane: {placement: {tolerations: [{key: a b}]}}":                                           "spec.controlPlane.placement.tolerations[0]",
		"promotePolicies: [{nodeCount: 1, labelSelector: {matchExpressions: [{key: a, operator: Near}]}}]": "spec.promotePolicies[0].labelSelector",
	} {
		if _, err := tenant.New(tenanttest.Cluster(t, "t1", spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want an error with %q", spec, err, want)
		}
	}
}

func TestKubeletSkew(t *testing.T) {
	cluster := tenanttest.New(t, "t1", "kubernetesVersion: v1.33.1")
	for version, want := range map[string]bool{"v1.33.9": true, "v1.30.0+k3s1": true, "v1.29.9": false, "v1.34.0": false, "v2.33.0": false, "": false} {
		if got := cluster.AcceptsKubelet(version); got != want {
			t.Errorf("kubelet %q: got %t", version, got)
		}
	}
}
