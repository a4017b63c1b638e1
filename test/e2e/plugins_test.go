//go:build lab

package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	certutil "k8s.io/client-go/util/cert"

	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/lab"
)

func TestPlugins(t *testing.T) {
	s := parallelSpace(t, "plugins")
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {version: {{ .Chart.Version }}, owner: {{ quote .Values.owner }}}}`
	first := filestest.Chart(t, "app", "1.0.0", map[string]string{
		"templates/settings.yaml": settings,
		"templates/account.yaml":  `{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Release.Name }}}}`,
	})
	second := filestest.Chart(t, "app", "2.0.0", map[string]string{"templates/settings.yaml": settings})
	var tenant cluster

	step(t, "manifests come from a ConfigMap, and an option stays text", func(t *testing.T) {
		s.kubectl(t, "apply", "-f", example("plugin"))
		tenant = s.ready(t, "shaped")
		wantIn(t, tenant.kubectl(t, "get", "-n", "team", "configmap/about", "resourcequota/pods", "-o", "jsonpath={.items[0].data} {.items[1].spec}"),
			`{"cluster":"shaped","contact":"Platform team: #platform"}`, `"pods":"20"`)
	})
	step(t, "charts come from a registry and from an HTTPS repository", func(t *testing.T) {
		pushChart(t, "charts/app:1.0.0", first)
		pushChart(t, "charts/app:2.0.0", second)
		repo, authority := serveFiles(t, map[string][]byte{
			"/index.yaml":    fmt.Appendf(nil, "entries: {app: [{version: 1.0.0, urls: [app-1.0.0.tgz], digest: %x}]}", sha256.Sum256(first)),
			"/app-1.0.0.tgz": first,
		})
		const chart = `pluginSources: {chart: {repo: %q, name: app, version: 1.0.0, values: ["owner={{ .contact }}"]}}`
		s.applyPlugin(t, "from-registry", fmt.Sprintf(chart, "oci://"+lab.RegistryAddress+"/charts"))
		s.applyPlugin(t, "from-repository", fmt.Sprintf("certificateAuthority: %q, "+chart, authority, repo))
		s.patch(t, "shaped", `pluginSet: {enabled: [{name: team-defaults}, {name: "*"}]}`)
		s.reaches(t, "shaped", v1alpha1.ConditionReady, "Ready")
		for _, plugin := range []string{"from-registry", "from-repository"} {
			wantIn(t, tenant.kubectl(t, "get", "configmap", plugin, "-o", "jsonpath={.data}"), `{"owner":"Platform team: #platform","version":"1.0.0"}`)
			tenant.kubectl(t, "get", "serviceaccount", plugin)
		}
	})
	step(t, "an upgrade prunes what the new version lacks", func(t *testing.T) {
		s.kubectl(t, "patch", "vp", "from-registry", "--type=merge", "-p", "spec: {pluginSources: {chart: {version: 2.0.0}}}")
		s.pluginReaches(t, "shaped", v1alpha1.PluginStatus{Name: "from-registry", State: v1alpha1.PluginReady, Revision: 2, Chart: "app-2.0.0"})
		wantIn(t, tenant.kubectl(t, "get", "configmap", "from-registry", "-o", "jsonpath={.data}"), "2.0.0")
		tenant.wantNone(t, "serviceaccount/from-registry")

		s.kubectl(t, "patch", "configmap", "team-defaults", "-p", `data: {objects.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: about}}"}`)
		s.pluginReaches(t, "shaped", v1alpha1.PluginStatus{Name: "team-defaults", State: v1alpha1.PluginReady, Revision: 2})
		tenant.wantNone(t, "-n", "team", "resourcequota/pods")
	})
	step(t, "a source that cannot be safe is refused, and the alternative named", func(t *testing.T) {
		s.applyPlugin(t, "on-volume", `pluginSources: {yaml: {path: {pvPath: "store-0:/pv"}}}`)
		wantIn(t, s.reaches(t, "shaped", v1alpha1.ConditionPluginsReady, "PluginFailed"), "on-volume", "pvPath is refused", "use configMap")
		host.await(t, "condition=Accepted=False", "-n", s.name, "vp/on-volume")
		wantIn(t, s.kubectl(t, "get", "kosmos-io"), "virtualclusterplugin.kosmos.io/on-volume", "pvPath is refused")
	})
	step(t, "nothing remains of plugins that are taken off the list", func(t *testing.T) {
		s.patch(t, "shaped", "pluginSet: null")
		s.reaches(t, "shaped", v1alpha1.ConditionReady, "Ready")
		if left := s.get(t, "shaped").Status.Plugins; len(left) > 0 {
			t.Errorf("the status still has %+v", left)
		}
		tenant.wantNone(t, "configmap/from-registry", "configmap/from-repository", "serviceaccount/from-repository")
		tenant.wantNone(t, "-n", "team", "configmap/about")
		tenant.wantNone(t, "-n", "kube-system", "secrets", "-l", "kosmos.io/plugin-inventory")
	})
}

// applyPlugin takes the content of the spec as YAML on one line.
func (s space) applyPlugin(t *testing.T, name, spec string) {
	t.Helper()
	plugin := fmt.Sprintf("---\n{apiVersion: kosmos.io/v1alpha1, kind: VirtualClusterPlugin, metadata: {name: %s}, spec: {%s}}", name, spec)
	must(host.try(plugin, "apply", "-n", s.name, "-f", "-"))(t)
}

// pluginReaches waits for a status that is want but for its message.
func (s space) pluginReaches(t *testing.T, name string, want v1alpha1.PluginStatus) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s has %+v", name, want), func() error {
		all := s.get(t, name).Status.Plugins
		return expect(slices.ContainsFunc(all, func(got v1alpha1.PluginStatus) bool { got.Message = ""; return got == want }), "it has %+v", all)
	})
}

func (c cluster) wantNone(t *testing.T, args ...string) {
	t.Helper()
	if found := c.kubectl(t, append([]string{"get", "--ignore-not-found", "-o", "name"}, args...)...); found != "" {
		t.Errorf("there is still %s", found)
	}
}

// pushChart puts a chart in the lab's registry, as `helm push` does.
func pushChart(t *testing.T, repositoryAndTag string, chart []byte) {
	t.Helper()
	artifact := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json")
	artifact = must(mutate.AppendLayers(artifact, static.NewLayer(chart, "application/vnd.cncf.helm.chart.content.v1.tar+gzip")))(t)
	tag := must(name.NewTag(lab.RegistryAddress+"/"+repositoryAndTag, name.Insecure))(t)
	check(t, remote.Write(tag, artifact, remote.WithContext(t.Context()), remote.WithTransport(&http.Transport{})))
}

// serveFiles serves HTTPS beside the lab's registry until the test ends, and returns its URL and its CA.
func serveFiles(t *testing.T, contents map[string][]byte) (string, []byte) {
	t.Helper()
	address, _, err := net.SplitHostPort(lab.RegistryAddress)
	check(t, err)
	certificates, key, err := certutil.GenerateSelfSignedCertKey(address, nil, nil)
	check(t, err)
	server := &httptest.Server{
		Listener: must((&net.ListenConfig{}).Listen(t.Context(), "tcp", net.JoinHostPort(address, "0")))(t),
		TLS:      &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificates, key))(t)}},
		Config:   &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(contents[r.URL.Path]) })},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, certificates
}
