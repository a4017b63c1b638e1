package cli_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Each planted secret has this word in it, and nothing else does.
const planted = "planted"

var plantedKubeconfig = base64.StdEncoding.EncodeToString([]byte("users: [{name: a, user: {token: planted-in-kubeconfig}}]"))

// withKubelets returns a kubeconfig for a host that has logs, and one kind that it cannot list.
func withKubelets(t *testing.T, logs http.HandlerFunc) string {
	return throughProxy(t, func(w http.ResponseWriter, r *http.Request, host http.Handler) {
		switch {
		case strings.Contains(r.URL.Path, "/secrets"):
			t.Errorf("it asks for %s", r.URL.Path)
		case strings.HasSuffix(r.URL.Path, "/log"):
			logs(w, r)
		case strings.HasSuffix(r.URL.Path, "/machinequotas"):
			http.Error(w, "broken on purpose", http.StatusInternalServerError)
		default:
			host.ServeHTTP(w, r)
		}
	})
}

// unpack returns a bundle's files, and its size before compression.
func unpack(t *testing.T, path string) (files map[string]string, size int) {
	t.Helper()
	file, err := os.Open(strings.TrimSpace(path))
	must(t, err)
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	must(t, err)
	whole, err := io.ReadAll(zipped)
	must(t, err)
	files = map[string]string{}
	for archive := tar.NewReader(strings.NewReader(string(whole))); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, len(whole)
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		files[strings.TrimPrefix(header.Name, "kubenest-support/")] = string(content)
	}
}

func plantSecrets(t *testing.T, h testHost) {
	vc := cluster("team", "bank")
	vc.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":{"x":"planted-last-applied"}}`, "example.test/note": "planted-note"}
	vc.Spec.Kubeconfig = plantedKubeconfig
	vc.Spec.ControlPlane.Scheduler.ExtraArgs = []v1alpha1.Arg{"--vmodule=planted-extra-arg", "--v=4"}
	vc.Spec.ControlPlane.Patches = []v1alpha1.Patch{{Target: "kube-scheduler", Patch: "metadata: {labels: {a: planted-patch}}"}}
	vc.Spec.ControlPlane.APIServer.Audit = &v1alpha1.Audit{Webhook: &v1alpha1.Webhook{URL: "https://audit.test/hooks/planted-path"}}
	vc.Spec.PluginOptions = []v1alpha1.PluginOption{{Name: "licence", Value: "planted-option"}}
	neighbour := cluster("default", "neighbour")
	neighbour.Spec.PluginOptions = []v1alpha1.PluginOption{{Name: "licence", Value: "planted-next-door"}}
	names := tenant.NamesOf(vc)
	server := deployment("team", names.Workload(tenant.PartAPIServer), names.PartLabels(tenant.PartAPIServer))
	container := &server.Spec.Template.Spec.Containers[0]
	container.Env = []corev1.EnvVar{{Name: "HARMLESS", Value: "planted-env"}}
	container.Command, container.Args = []string{"sh", "-c", "run planted-script"}, []string{"--secure-port=6443", "--pin", "planted-arg"}
	h.create(t, vc, neighbour, server,
		&corev1.Secret{ObjectMeta: named("team", "bank-ca"), StringData: map[string]string{"key": "planted-in-secret"}},
		&corev1.ConfigMap{ObjectMeta: named("kosmos-system", chart.ConfigMap), Data: map[string]string{chart.ConfigKey: "kubeProxy: {mode: ipvs, extraArgs: [--x=planted-config]}"}},
		&v1alpha1.Cluster{ObjectMeta: named("", "east"), Spec: v1alpha1.ClusterSpec{Kubeconfig: []byte("token: planted-member")}},
		&v1alpha1.VirtualClusterPool{ObjectMeta: named("team", "warm"), Spec: v1alpha1.VirtualClusterPoolSpec{Size: 1, Template: v1alpha1.VirtualClusterTemplate{
			Spec: &runtime.RawExtension{Raw: []byte(`{"pluginOptions": [{"name": "licence", "value": "planted-template"}]}`)},
		}}},
		&v1alpha1.VirtualClusterPlugin{ObjectMeta: named("team", "db"), Spec: v1alpha1.VirtualClusterPluginSpec{PluginSources: v1alpha1.PluginSources{
			Chart: &v1alpha1.ChartSource{Name: "db", Repo: "https://charts.test", Version: "1.0.0", Values: []string{"replicas=2", "db.pw=planted-value,other=planted-second"}},
		}}},
		&corev1.Event{
			ObjectMeta: named("team", "event"), InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "team", Name: server.Name + "-0"},
			Message: "Cannot pull https://me:planted-userinfo@registry.test/v2?sig=planted-query",
		})
	sumUp(t, h, vc, condition.Stalled("PluginFailed", "Helm refuses planted-second"))
	crashingPod(t, h, server, "invalid value planted-extra-arg")
	crashingPod(t, h, fetch(t, h, &appsv1.Deployment{ObjectMeta: named("kosmos-system", chart.Operator)}), "")
}

const plantedLog = `first line
FLAG: --vmodule="planted-extra-arg" and planted-env, planted-option, planted-next-door, planted-in-kubeconfig, planted-member, planted-config
Authorization: Bearer planted-bearer
{"msg":"login","password":"planted json"} token=planted-pair
{"kind":"Event","auditID":"1","stage":"ResponseComplete","requestObject":{"data":{"a":"planted-audit"}}}
-----BEGIN EC PRIVATE KEY-----
plantedKey
-----END EC PRIVATE KEY-----
last line
`

func testSupportBundle(t *testing.T, h testHost) {
	plantSecrets(t, h)
	t.Chdir(t.TempDir())
	kubeconfig := withKubelets(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, chart.Operator) && r.URL.Query().Get("previous") == "true" {
			http.Error(w, "the kubelet is down, says planted-option", http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, plantedLog)
	})
	for _, line := range []string{"support-bundle", "support-bundle bank -n team --file bank.tar.gz"} {
		run := kosmosctl(t, line, "--kubeconfig", kubeconfig)
		files, _ := unpack(t, run.exits(0, "machinequotas.yaml"))
		lacks(t, run.stderr.String(), planted)
		for name, content := range files {
			lacks(t, name+":\n"+content, planted, plantedKubeconfig, base64.StdEncoding.EncodeToString([]byte("token: planted-member")))
		}
		for name, want := range map[string][]string{
			"index.txt":                            {"kosmos.io/machinequotas.yaml: ", chart.Operator + "-1/main.previous.log: "},
			"status.txt":                           {"✗ vc team/bank", "Helm refuses [redacted]"},
			"kosmos.io/virtualclusters.yaml":       {"name: bank", "--v=4", "--vmodule=[redacted]", "https://audit.test/[redacted]"},
			"kosmos.io/virtualclusterplugins.yaml": {"replicas=2", "db.pw=[redacted]"},
			"kosmos.io/virtualclusterpools.yaml":   {"name: licence"},
			"kosmos.io/clusters.yaml":              {"name: east"},
			"system/kosmos-system/config.yaml":     {"mode: ipvs"},
			"system/kosmos-system/logs/" + chart.Operator + "-1/main.log": {"first line\n", "last line\n"},
			"clusters/team/bank/describe.txt":                             {"team/bank"},
			"clusters/team/bank/pods.yaml":                                {"--secure-port=6443", "name: HARMLESS", "invalid value [redacted]"},
			"clusters/team/bank/events.yaml":                              {"Cannot pull https://[redacted]@registry.test"},
			"clusters/team/bank/logs/bank-apiserver-1/main.previous.log":  {"last line\n"},
		} {
			if _, has := files[name]; !has {
				t.Fatalf("%s is not among %q", name, slices.Sorted(maps.Keys(files)))
			}
			contains(t, files[name], want...)
		}
		_, hasOther := files["clusters/team/shop/pods.yaml"] // which are in a member
		if whole := line == "support-bundle"; hasOther != whole || strings.Contains(files["kosmos.io/virtualclusters.yaml"], "neighbour") != whole {
			t.Errorf("`%s` has the wrong clusters: %q", line, slices.Sorted(maps.Keys(files)))
		}
	}
	if info, err := os.Stat("bank.tar.gz"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	kosmosctl(t, "support-bundle --file bank.tar.gz").exits(1, "exists", "another --file")
	kosmosctl(t, "support-bundle absent").exits(1, "there is no VirtualCluster absent")

	t.Run("a user with few rights gets what they may read", func(t *testing.T) {
		files, _ := unpack(t, kosmosctl(t, "support-bundle -n team --as ann --file", filepath.Join(t.TempDir(), "b")).exits(0))
		contains(t, files["kosmos.io/virtualclusters.yaml"], "name: bank")
		contains(t, files["index.txt"], `User "ann" cannot list resource "pods"`)
	})
	t.Run("long logs lose their start", func(t *testing.T) {
		talkative := withKubelets(t, func(w http.ResponseWriter, r *http.Request) {
			contains(t, r.URL.RawQuery, "sinceSeconds=3600", "tailLines=5000")
			fmt.Fprint(w, strings.Repeat(strings.Repeat("chatter ", 50)+"\n", 2000), "last line\n")
		})
		files, size := unpack(t, kosmosctl(t, "support-bundle --max-size 1Mi --since 1h --file small --kubeconfig", talkative).exits(0))
		if size > 1<<20 {
			t.Errorf("it has %d bytes", size)
		}
		contains(t, files["clusters/team/bank/logs/bank-apiserver-1/main.log"], "chatter \nlast line\n")
		contains(t, files["index.txt"], "it has only the last")
	})
	t.Run("an interruption leaves no file", func(t *testing.T) {
		asked := make(chan struct{}, 10)
		silent := withKubelets(t, func(_ http.ResponseWriter, r *http.Request) {
			asked <- struct{}{}
			<-r.Context().Done()
		})
		run := kosmosctl(t, "support-bundle --file cut --kubeconfig", silent)
		select {
		case <-asked:
		case <-run.done:
		}
		run.interrupt()
		run.exits(1, "interrupted")
		if _, err := os.Stat("cut"); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the file stays: %v", err)
		}
	})
	t.Run("a timeout leaves a whole file", func(t *testing.T) {
		files, _ := unpack(t, kosmosctl(t, "support-bundle --file late --timeout 1ns").exits(0))
		contains(t, files["index.txt"], "- status.txt: ")
	})
}
