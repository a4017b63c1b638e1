package plugins

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/plugins/components"
	"github.com/kubenest-io/kubenest/internal/plugins/fetch"
	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
	"github.com/kubenest-io/kubenest/internal/plugins/release"
	"github.com/kubenest-io/kubenest/internal/plugins/sandbox"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestMain(m *testing.M) {
	sandbox.ServeIfChild()
	os.Exit(m.Run())
}

// rig has one API server, which is host and tenant at once.
type rig struct {
	*Installer
	target  remote.Target
	cluster client.Client
}

// session is a running worker.
type session struct {
	*testing.T
	reports chan []v1alpha1.PluginStatus
	stop    func()
}

func (r rig) start(t *testing.T, known []v1alpha1.PluginStatus, plugins ...Plugin) session {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	s := session{T: t, reports: make(chan []v1alpha1.PluginStatus, 100), stop: func() { cancel(); <-ended }}
	plan := Plan{Namespace: metav1.NamespaceDefault, Tenant: r.target, Plugins: plugins, Variables: manifest.Variables{}}
	go func() {
		defer close(ended)
		if err := r.Session(plan, known)(ctx, func(statuses []v1alpha1.PluginStatus) { s.reports <- statuses }); ctx.Err() == nil {
			t.Errorf("the session ended: %v", err)
		}
	}()
	t.Cleanup(s.stop)
	return s
}

// reaches waits for a report, in which each plugin is written as name:state:reason:revision.
func (s session) reaches(want string) []v1alpha1.PluginStatus {
	s.Helper()
	var last []v1alpha1.PluginStatus
	for stuck := time.After(2 * time.Minute); ; {
		select {
		case last = <-s.reports:
		case <-stuck:
			s.Fatalf("the last report is %+v, want %s", last, want)
		}
		var got []string
		for _, p := range last {
			got = append(got, fmt.Sprintf("%s:%s:%s:%d", p.Name, p.State, p.Reason, p.Revision))
		}
		if strings.Join(got, " ") == want {
			return last
		}
	}
}

func (r rig) store(t *testing.T, namespace, name string, content []byte) {
	t.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, BinaryData: map[string][]byte{"file": content}}
	_, err := r.Host.ConfigMaps(namespace).Update(t.Context(), configMap, metav1.UpdateOptions{})
	if err != nil {
		_, err = r.Host.ConfigMaps(namespace).Create(t.Context(), configMap, metav1.CreateOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (r rig) wantData(t *testing.T, name, want string) {
	t.Helper()
	if got, err := r.Host.ConfigMaps(metav1.NamespaceDefault).Get(t.Context(), name, metav1.GetOptions{}); err != nil || got.Data["value"] != want {
		t.Errorf("ConfigMap %s has %v and the error %v, want %q", name, got.Data, err, want)
	}
}

func object(name, value string) []byte {
	return fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}", name, value)
}

func TestInstaller(t *testing.T) {
	server := apitest.Start(t, apitest.WithoutCRDs())
	config := server.Config
	r := rig{
		cluster: server.Client,
		Installer: &Installer{
			Host: corev1client.NewForConfigOrDie(config), Sandbox: sandbox.NewPool(),
			Policy: fetch.Policy{AllowedNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}},
		},
		target: remote.Target{URL: config.Host, CA: config.CAData, Identity: pki.Pair{Cert: config.CertData, Key: config.KeyData}},
	}
	for name, story := range map[string]func(rig, *testing.T){
		"order": rig.order, "chart": rig.chart, "download": rig.download, "misspelt": rig.misspelt,
		"no source": rig.noSource, "no objects": rig.noObjects, "edited inventories": rig.editedInventories,
	} {
		t.Run(name, func(t *testing.T) {
			story(r, t)
			r.start(t, nil).reaches("")
		})
	}
}

func (r rig) order(t *testing.T) {
	plugins := []Plugin{
		{Name: "first", Spec: specOf(t, "pluginSources: {yaml: {wait: true, path: {configMap: {name: first-files}}}}")},
		{Name: "second", Spec: specOf(t, "pluginSources: {yaml: {path: {configMap: {name: second-files}}}}")},
	}
	r.store(t, metav1.NamespaceSystem, "first-files", object("first", "of-another-namespace"))
	r.store(t, metav1.NamespaceDefault, "second-files", object("second", "one"))
	s := r.start(t, nil, plugins...)
	s.reaches("first:Failed:SourceNotFound:0 second:Pending:WaitingForPlugin:0")
	r.store(t, metav1.NamespaceDefault, "first-files", object("first", "one"))
	s.reaches("first:Ready::1 second:Ready::1")

	r.store(t, metav1.NamespaceDefault, "first-files", []byte("{{ broken"))
	s.reaches("first:Failed:RenderFailed:1 second:Ready::1")
	r.wantData(t, "first", "one")
	if err := r.Host.ConfigMaps(metav1.NamespaceDefault).Delete(t.Context(), "first", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	r.store(t, metav1.NamespaceDefault, "first-files", []byte("# the export failed\n"))
	s.reaches("first:Failed:NoObjects:1 second:Ready::1")
	r.wantData(t, "first", "one")
	for _, name := range []string{"first", "first-files"} {
		if err := r.Host.ConfigMaps(metav1.NamespaceDefault).Delete(t.Context(), name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	s.reaches("first:Failed:SourceNotFound:1 second:Ready::1")
	r.wantData(t, "first", "one")
	r.store(t, metav1.NamespaceDefault, "first-files", object("first", "two"))
	known := s.reaches("first:Ready::2 second:Ready::1")
	r.wantData(t, "first", "two")
	s.stop()

	restarted := r.start(t, known, plugins...)
	defer restarted.stop()
	if first := <-restarted.reports; !slices.Equal(first, known) {
		t.Errorf("after a restart the first report is %+v, want %+v", first, known)
	}
}

// install records a revision of one ConfigMap, and does not apply it.
func (r rig) install(t *testing.T, name, configMap string, header release.Header) {
	t.Helper()
	objects, err := manifest.Render([]files.File{{Name: "a.yaml", Data: object(configMap, "one")}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	installed, err := release.Open(t.Context(), r.cluster, name)
	if err == nil {
		err = installed.Begin(t.Context(), header, metav1.NamespaceDefault, objects)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (r rig) noSource(t *testing.T) {
	r.install(t, "orphan", "orphan", release.Header{})
	plan := Plan{Plugins: []Plugin{{Name: "orphan", Problem: condition.Stalled("NotFound", "It is gone")}}}
	w := newWorker(r.Installer, plan, []v1alpha1.PluginStatus{{Name: "orphan", State: v1alpha1.PluginFailed}})
	w.report = func([]v1alpha1.PluginStatus) {}
	// It has failed for so long that it is due less often than the rounds come.
	w.wanted[0].since, w.wanted[0].due = time.Now().Add(-time.Hour), time.Now().Add(time.Second)
	for last := w.wanted[0].due; ; time.Sleep(100 * time.Millisecond) {
		overdue := time.Now().After(last)
		if err := w.round(t.Context(), r.cluster); err != nil {
			t.Fatal(err)
		}
		if overdue {
			break
		}
	}
	r.wantData(t, "orphan", "one")
}

func (r rig) noObjects(t *testing.T) {
	r.store(t, metav1.NamespaceDefault, "idle-files", []byte("# turned off\n"))
	s := r.start(t, nil, Plugin{Name: "idle", Spec: specOf(t, "targetNamespace: idle, pluginSources: {yaml: {path: {configMap: {name: idle-files}}}}")})
	defer s.stop()
	s.reaches("idle:Ready::1")
	r.store(t, metav1.NamespaceDefault, "idle-files", []byte("# still turned off\n"))
	s.reaches("idle:Installing:Rendering:1")
	s.reaches("idle:Ready::1")
}

func (r rig) editedInventories(t *testing.T) {
	r.install(t, "long", "long", release.Header{Chart: strings.Repeat("x", 2<<20)})
	r.install(t, components.Component{List: components.HostDNS, Name: "dns"}.ID(), "dns", release.Header{Essential: true})
	r.store(t, metav1.NamespaceDefault, "long-files", []byte("{{ broken"))
	s := r.start(t, nil, Plugin{Name: "long", Spec: specOf(t, "pluginSources: {yaml: {path: {configMap: {name: long-files}}}}")})
	defer s.stop()
	if got := s.reaches("long:Failed:RenderFailed:1")[0].Chart; got != strings.Repeat("x", 256)+"…" {
		t.Errorf("the status names a chart of %d bytes", len(got))
	}
}

func (r rig) misspelt(t *testing.T) {
	supplied := &components.Component{Name: "kube-proxy", Files: []files.File{{Name: "a.yaml", Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {a: b}}")}}}
	s := r.start(t, nil, Plugin{Name: "supplied", Component: supplied})
	defer s.stop()
	s.reaches("supplied:Failed:ApplyFailed:0")
}

func (r rig) chart(t *testing.T) {
	r.store(t, metav1.NamespaceDefault, "chart", filestest.Chart(t, "app", "1.0.0", map[string]string{
		"crds/a.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com}, spec: {group: example.com,
  scope: Namespaced, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		"templates/thing.yaml": "{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}",
		"templates/facts.yaml": string(object("facts", `"{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ (lookup "v1" "Namespace" "" "default").kind }} `+
			`{{ len (lookup "v1" "Secret" "default" "none") }} {{ len (lookup "v1" "Pod" "default" "").items }} {{ .Release.IsInstall }}"`)),
	}))
	s := r.start(t, nil, Plugin{Name: "app", Spec: specOf(t, "pluginSources: {chart: {storage: {configMap: {name: chart}}}}")})
	defer s.stop()
	s.reaches("app:Ready::1")
	r.wantData(t, "facts", "true Namespace 0 0 true")
}

func (r rig) download(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/slow" {
			<-request.Context().Done()
		}
		_, _ = w.Write(object("downloaded", "one"))
	}))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	from := func(name, digest string) Plugin {
		return Plugin{Name: name, Spec: specOf(t, fmt.Sprintf("certificateAuthority: %q, pluginSources: {yaml: {path: {uri: %q, sha256: %q}}}", authority, server.URL+"/"+name, digest))}
	}
	slow := r.start(t, nil, from("slow", ""))
	defer slow.stop()
	slow.reaches("slow:Installing:Rendering:0")
	other := r.start(t, nil, from("changed", strings.Repeat("0", 64)), from("quick", ""))
	defer other.stop()
	other.reaches("changed:Failed:DigestMismatch:0 quick:Ready::1")
	r.wantData(t, "downloaded", "one")
}
