package addons

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func objects(t *testing.T, spec string, access tenant.Access) []runtime.ApplyConfiguration {
	t.Helper()
	all, err := Objects(tenanttest.New(t, "t1", spec), access)
	must(t, err)
	return all
}

func pods(t *testing.T, spec string, access tenant.Access) map[string]*coreac.PodTemplateSpecApplyConfiguration {
	t.Helper()
	templates := map[string]*coreac.PodTemplateSpecApplyConfiguration{}
	for _, object := range objects(t, spec+" kubeInKubeConfig: {useTenantDNS: true, useNodeLocalDNS: true}", access) {
		switch workload := object.(type) {
		case *appsac.DaemonSetApplyConfiguration:
			templates[*workload.Name] = workload.Spec.Template
		case *appsac.DeploymentApplyConfiguration:
			templates[*workload.Name] = workload.Spec.Template
		}
	}
	return templates
}

func TestEqualInputGivesEqualObjects(t *testing.T) {
	for range 5 {
		if diff := cmp.Diff(objects(t, "", tenanttest.Access()), objects(t, "", tenanttest.Access())); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestAChangeRollsOnlyWhatItConcerns(t *testing.T) {
	access, moved := tenanttest.Access(), tenanttest.Access()
	moved.Entries[0].Address = netip.MustParseAddr("192.0.2.2")
	before := pods(t, "", access)
	for _, c := range []struct {
		spec   string
		access tenant.Access
		want   string
	}{
		{"promotePolicies: [{nodeCount: 3}], externalIP: a.test, certificates: {validity: 1h},", access, ""},
		{"kubeProxy: {mode: nftables},", access, "kube-proxy"},
		{"kubernetesVersion: v1.34.9,", access, "kube-proxy"},
		{"images: {coreDNSVersion: v2},", access, "coredns node-local-dns"},
		{"dns: {zones: [{name: corp.example, forwardTo: [192.0.2.53]}]},", access, "coredns"},
		{"exposure: {address: api.example},", access, ""},
		{"", moved, "konnectivity-agent kube-proxy"},
	} {
		after := pods(t, c.spec, c.access)
		rolled := slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool { return cmp.Equal(before[name], after[name]) })
		if got := strings.Join(rolled, " "); got != c.want {
			t.Errorf("{%s} at %s rolls %q, want %q", c.spec, c.access.URL(), got, c.want)
		}
	}
}

func TestANewCARollsTheClientsOfTheControlPlane(t *testing.T) {
	for hash, want := range map[string]string{"": "", "sha256:new": "coredns konnectivity-agent kube-proxy"} {
		const spec = "kubeInKubeConfig: {useTenantDNS: true, useNodeLocalDNS: true}"
		before, after := objects(t, spec, tenanttest.Access()), objects(t, spec, tenanttest.Access())
		RestartFor(after, hash)
		var rolled []string
		for i := range after {
			if !cmp.Equal(before[i], after[i]) {
				rolled = append(rolled, *after[i].(interface{ GetName() *string }).GetName())
			}
		}
		if slices.Sort(rolled); strings.Join(rolled, " ") != want {
			t.Errorf("the CA %q rolls %v, want %q", hash, rolled, want)
		}
	}
}

func TestExtraArgsReplaceKeepOrderAndStayText(t *testing.T) {
	proxy := pods(t, `kubeProxy: {extraArgs: ["--z=a: b", --proxy-mode=ipvs, "--a=$(NODE_NAME)"]},`, tenanttest.Access())["kube-proxy"]
	args, want := proxy.Spec.Containers[0].Args, []string{"--z=a: b", "--proxy-mode=ipvs", "--a=$$(NODE_NAME)"}
	if !slices.Equal(args[len(args)-len(want):], want) || slices.Contains(args, "--proxy-mode=iptables") {
		t.Errorf("got %q", args)
	}
}

func TestNamedFilesAreMountedAndNoneIsASecret(t *testing.T) {
	for name, pod := range pods(t, "", tenanttest.Access()) {
		container := pod.Spec.Containers[0]
		for _, arg := range container.Args {
			file := arg[strings.Index(arg, "=")+1:]
			mounted := slices.ContainsFunc(container.VolumeMounts, func(mount coreac.VolumeMountApplyConfiguration) bool { return *mount.MountPath == path.Dir(file) })
			if path.IsAbs(file) && !mounted {
				t.Errorf("%s: nothing is mounted for %s", name, arg)
			}
		}
		for _, volume := range pod.Spec.Volumes {
			if volume.Secret != nil {
				t.Errorf("%s takes a Secret to the tenant's machines", name)
			}
		}
	}
}

// atRest refuses to apply anything.
type atRest struct{ client.Client }

func (atRest) Apply(context.Context, runtime.ApplyConfiguration, ...client.ApplyOption) error {
	return errors.New("a write at rest")
}

// One cluster goes through every mode, so each is also accepted as an edit of the one before.
func TestTheTenantAcceptsEveryMode(t *testing.T) {
	cluster := apitest.Start(t, apitest.WithoutCRDs()).Client
	ours := map[string]string{"made-by": "test"}
	for _, mode := range []string{"hostNetwork, anpMode: tcp", "hostNetwork, anpMode: uds", "nodePort, anpMode: tcp", "nodePort, anpMode: uds"} {
		for _, tenantDNS := range []bool{false, true} {
			// The range is that of the test's API server.
			spec := fmt.Sprintf("network: {serviceCIDRs: [10.0.0.0/24]}, kubeInKubeConfig: {apiServerServiceType: %s, useTenantDNS: %t, useNodeLocalDNS: %[2]t}", mode, tenantDNS)
			pass := &apply.Applier{Client: cluster, Labels: ours}
			must(t, apply.All(t.Context(), pass, objects(t, spec, tenanttest.Access())...))
			must(t, pass.Prune(t.Context(), "", &discoveryv1.EndpointSliceList{}))
			must(t, apply.All(t.Context(), &apply.Applier{Client: atRest{cluster}, Labels: ours}, objects(t, spec, tenanttest.Access())...))

			want := map[string]string{"konnectivity-server": "192.0.2.1:20001", "api-server-external-service": "192.0.2.1:20000"}
			if strings.HasPrefix(mode, "nodePort") {
				want["kubernetes"] = "192.0.2.1:20000"
			}
			if !tenantDNS {
				want["kube-dns"] = "192.0.2.1:30053"
			}
			if diff := cmp.Diff(want, routesToHost(t, cluster, ours)); diff != "" {
				t.Errorf("{%s} (-want +got):\n%s", spec, diff)
			}
			var dns corev1.Service
			must(t, cluster.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: DNSService}, &dns))
			if dns.Spec.ClusterIP != "10.0.0.10" || (len(dns.Spec.Selector) > 0) != tenantDNS {
				t.Errorf("{%s}: kube-dns has %+v", spec, dns.Spec)
			}
		}
	}
}

// routesToHost returns where each Service's first port leads.
func routesToHost(t *testing.T, cluster client.Client, ours client.MatchingLabels) map[string]string {
	t.Helper()
	var list discoveryv1.EndpointSliceList
	must(t, cluster.List(t.Context(), &list, ours))
	routes := map[string]string{}
	for _, slice := range list.Items {
		routes[slice.Labels[discoveryv1.LabelServiceName]] = fmt.Sprintf("%s:%d", slice.Endpoints[0].Addresses[0], *slice.Ports[0].Port)
	}
	return routes
}
