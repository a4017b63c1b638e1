package components

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func read(t *testing.T, lists, contents map[string]string) ([]Component, error) {
	t.Helper()
	return Read(&corev1.ConfigMap{Data: lists}, &corev1.ConfigMap{BinaryData: map[string][]byte{"manifest-use.tar": filestest.Pack(t, contents)}})
}

func TestRead(t *testing.T) {
	all, err := read(t, map[string]string{
		"components": "\ufeff" + `[{"name": "kube-proxy", "path": "/kosmos/m/none/*.yaml"}, {"name": " Calico ", "path": "/kosmos/m/calico/*.yaml"},` + "\r\n" +
			`{"name": "net", "path": "/kosmos/m/net.yaml"}, {"name": "misspelt", "path": "/kosmos/none"},]`,
		"host-core-dns-components":    "- {name: core-dns-host, path: /kosmos/m/dns.yaml}",
		"virtual-core-dns-components": "",
	}, map[string]string{"m/calico/a.yaml": "", "./m/calico/b.yaml": "", "m/calico/c.txt": "", "m/net.yaml": "path: /etc/cni/net.d", "m/dns.yaml": ""})
	var got []string
	for _, c := range all {
		got = append(got, fmt.Sprintf("%s, %d files, network %v", c.ID(), len(c.Files), c.PodNetwork))
	}
	want := []string{
		"component/calico, 2 files, network true", "component/net, 1 files, network true", "component/misspelt, 0 files, network false",
		"host-core-dns/core-dns-host, 1 files, network false",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, difference:\n%s", err, diff)
	}
}

func TestReadNamesMistakes(t *testing.T) {
	for want, lists := range map[string]map[string]string{
		"key component: the keys are":    {"component": "[]"},
		"expected a list":                {"components": "[{"},
		`line 1: unknown key "[0].file"`: {"components": "[{name: a, file: /b}]"},
		`the name "a" must be unique`:    {"components": "[{name: a, path: /b}, {name: a, path: /c}]"},
		`the path "b/*" of a`:            {"components": "[{name: a, path: b/*}]"},
	} {
		if _, err := read(t, lists, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhichComponentsApply(t *testing.T) {
	all := []Component{
		{List: InTenant, Name: KubeProxy}, {List: InTenant, Name: "calico", PodNetwork: true}, {List: InTenant, Name: Keepalived},
		{List: InTenant, Name: TenantDNS}, {List: InTenant, Name: NodeLocalDNS}, {List: HostDNS, Name: "host"}, {List: HostDNSService, Name: "service"},
	}
	for spec, want := range map[string][]string{
		"": {KubeProxy, "host", "service"},
		"pluginSet: {disabled: [{name: kube-proxy}]}, network: {podNetwork: none}, kubeInKubeConfig: {useTenantDNS: true, useNodeLocalDNS: true}": {"calico", TenantDNS, NodeLocalDNS},
	} {
		var got []string
		for _, c := range Enabled(all, tenanttest.Spec(t, spec).PluginSet) {
			if c.AppliesTo(tenanttest.New(t, "a", spec), false) {
				got = append(got, c.Name)
			}
		}
		if !cmp.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

func TestHostObjectsStayInTheTenantsNamespace(t *testing.T) {
	render := func(object string) error {
		component := Component{Files: []files.File{{Name: "a.yaml", Data: []byte(object)}}}
		_, err := HostObjects([]Component{component}, tenant.Names{Namespace: "team", Name: "a"}, manifest.Variables{"option": "kube-system"})
		return err
	}
	if err := render("{apiVersion: v1, kind: ConfigMap, metadata: {name: a-dns, namespace: team}}"); err != nil {
		t.Error(err)
	}
	for object, want := range map[string]string{
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: {{ .option }} }}":         "must be in the cluster's namespace",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}}": "the host takes only",
		"{apiVersion: v1, kind: Service, metadata: {name: a-coredns}}":                              "the built-in CoreDNS has this name",
		"{apiVersion: v1, kind: Service, metadata: {name: b}, specs: {}}":                           `unknown field "specs"`,
	} {
		if err := render(object); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", object, err, want)
		}
	}
}
