package cloudcontroller

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/source"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	// tenantUser has the controller's rights in the served cluster, and podUser those of its pod in the host.
	tenantUser, podUser = "cloud-controller", "cloud-controller-pod"
	namespace           = metav1.NamespacePublic
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	// The host's controller obeys these, and they could lead it away from the simulator.
	for _, name := range []string{"SLB_ENDPOINT", "VPC_ENDPOINT", "ECS_ENDPOINT", "SERVICE_FORCE_BACKEND_ENI"} {
		_ = os.Unsetenv(name)
	}
	os.Exit(m.Run())
}

// world is a tenant, its configuration as the operator keeps it, and its account.
type world struct {
	*testing.T
	account
	server         *apitest.Server
	document       cloudconfig.Document
	credentialsDir string
	machines       map[string]cloud.Machine
	options        Options
	// clusterWrites counts all but those of the lease, and prunes the resyncs that have ended.
	clusterWrites, prunes atomic.Int64
}

func newWorld(t *testing.T, server *apitest.Server, account account) *world {
	w := &world{T: t, account: account, server: server, credentialsDir: t.TempDir(), machines: map[string]cloud.Machine{}}
	w.document = cloudconfig.Document{Format: cloudconfig.Format, Account: account.Settings(), Routes: true, Cluster: cloud.Cluster{
		ID: "tenant", PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")},
		Allowance: &v1alpha1.CloudAllowance{PodCIDRs: []v1alpha1.CIDR{"10.244.0.0/16"}},
	}}
	w.options = Options{
		Cluster: w.as(tenantUser), Open: w.open, Class: "kosmos.io/cloud", LeaderElect: true,
		Resync: time.Hour, Timeout: time.Minute, NodeMonitorPeriod: 100 * time.Millisecond,
		Sources: []source.Source{source.ConfigMap(w.as(podUser), types.NamespacedName{Namespace: namespace, Name: "cloud"}), source.Directory(w.credentialsDir)},
	}
	w.options.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return auditor{w, next} })
	w.create(&corev1.ConfigMap{ObjectMeta: named("cloud")})
	w.mount(account.Credentials())
	w.publish()
	t.Cleanup(w.emptyCluster)
	return w
}

func (w *world) as(user string) *rest.Config {
	config := rest.CopyConfig(w.server.Config)
	config.Impersonate.UserName = user
	return config
}

type auditor struct {
	*world
	next http.RoundTripper
}

func (a auditor) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/leases") {
		a.clusterWrites.Add(1)
	}
	return a.next.RoundTrip(request)
}

type watchedDriver struct {
	cloud.Driver
	prunes *atomic.Int64
}

func (d watchedDriver) Prune(ctx context.Context, keep sets.Set[types.UID]) error {
	defer d.prunes.Add(1)
	return d.Driver.Prune(ctx, keep)
}

func (w *world) open(config cloud.Config) (cloud.Driver, error) {
	driver, err := clouds.Open(config)
	if err != nil {
		return nil, err
	}
	return watchedDriver{driver, &w.prunes}, nil
}

// start runs a controller until stop is called or the test ends.
func (w *world) start() (url string, stop func()) {
	options := w.options
	options.Listener = w.listen("127.0.0.1:0")
	return "http://" + options.Listener.Addr().String(), w.background(func(ctx context.Context) error { return Run(ctx, options) })
}

func (w *world) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			w.Error(err)
		}
	})
	w.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *world) listen(address string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", address)
	must(w.T, err)
	w.Cleanup(func() { listener.Close() })
	return listener
}

func (w *world) publish() {
	content, err := json.Marshal(w.document)
	must(w.T, err)
	w.publishText(string(content))
}

func (w *world) publishText(content string) {
	must(w.T, w.server.Client.Update(w.Context(), &corev1.ConfigMap{ObjectMeta: named("cloud"), Data: map[string]string{cloudconfig.Key: content}}))
}

func (w *world) mount(credentials map[string][]byte) {
	for key, value := range credentials {
		must(w.T, os.WriteFile(filepath.Join(w.credentialsDir, key), value, 0o600))
	}
}

func (w *world) emptyCluster() {
	ctx, admin := context.WithoutCancel(w.Context()), w.server.Client
	var services corev1.ServiceList
	must(w.T, admin.List(ctx, &services, client.InNamespace(namespace)))
	for _, service := range services.Items {
		must(w.T, admin.Patch(ctx, &service, withoutFinalizers))
	}
	for _, kind := range []client.Object{&corev1.Service{}, &discoveryv1.EndpointSlice{}, &corev1.ConfigMap{}, &corev1.Node{}} {
		must(w.T, admin.DeleteAllOf(ctx, kind, client.InNamespace(namespace)))
	}
	for _, space := range []string{namespace, metav1.NamespaceDefault} {
		must(w.T, admin.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace(space)))
	}
}

var withoutFinalizers = client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))

// fetch returns the status and the body of a page.
func (w *world) fetch(url string) string {
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, url, nil)
	must(w.T, err)
	response, err := http.DefaultClient.Do(request)
	must(w.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(w.T, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

// until waits for what observe returns to contain want.
func (w *world) until(want string, observe func() string) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		got := observe()
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("waited for %q, and last saw %q\nevents:\n%s\naccount:\n%s", want, got, w.events(nil), w.Snapshot())
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
