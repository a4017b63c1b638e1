package doctor

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// expect checks the worst of findings. None count as Fine.
func expect(t *testing.T, findings []Finding, level Level, text string) {
	t.Helper()
	worst := slices.MaxFunc(append(findings, Finding{}), func(a, b Finding) int { return int(a.Level - b.Level) })
	if worst.Level != level || !strings.Contains(worst.Text, text) || (level >= Warning && worst.Cure == "") {
		t.Errorf("got %+v, want level %d with %q", findings, level, text)
	}
}

func TestAddresses(t *testing.T) {
	now := time.Now()
	ours, other := must(pki.NewAuthority("ours", now)), must(pki.NewAuthority("other", now))
	start := func(authority *pki.Authority, name string, issued time.Time, status int) *httptest.Server {
		pair := must(authority.Issue(pki.Server("api", time.Hour, name), issued))
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(pair.Cert, pair.Key))}}
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	const here = "127.0.0.1"
	good, stranger := start(ours, here, now, http.StatusOK), start(other, here, now, http.StatusOK)
	broken := start(ours, here, now, http.StatusBadGateway)
	for _, c := range []struct {
		public, forMachines *httptest.Server
		level               Level
		text                string
		goesOn              bool
	}{
		{good, good, Fine, "TLS verified", true},
		{good, broken, Warning, "does not answer from here", true},
		{good, stranger, Fault, "Another server", true},
		{broken, good, Fault, "(the kubeconfig's address) does not answer", true},
		{start(ours, "api.example.test", now, http.StatusOK), broken, Fault, "does not name it", false},
		{start(ours, here, now.Add(-2*time.Hour), http.StatusOK), broken, Fault, "has expired", false},
		{start(ours, here, now, http.StatusUnauthorized), broken, Fault, "refuses the admin's certificate", false},
	} {
		e := &exam{cluster: tenanttest.Cluster(t, "demo", "")}
		e.Names, e.cluster.Status.MachineEndpoints = tenant.NamesOf(e.cluster), []string{c.forMachines.Listener.Addr().String()}
		kubeconfig := must(pki.Kubeconfig("demo", "admin", clientcmdv1.Cluster{Server: c.public.URL, CertificateAuthorityData: ours.Cert}, clientcmdv1.AuthInfo{}))
		e.host = &host.Host{WithWatch: fake.NewFakeClient(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.AdminSecret()}, Data: map[string][]byte{"kubeconfig": kubeconfig},
		})}
		expect(t, e.checkAddress(t.Context()), c.level, c.text)
		if (e.api != nil) != c.goesOn {
			t.Errorf("%s: whether the later checks have a connection is not %t", c.text, c.goesOn)
		}
	}
}

func TestCertificates(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Now()
	ours, other := must(pki.NewAuthority("ours", now.Add(-day))), must(pki.NewAuthority("other", now))
	leaf := func(authority *pki.Authority) []byte { return must(authority.Issue(pki.Client("a", 30*day), now)).Cert }
	for _, c := range []struct {
		leaf  []byte
		at    time.Time
		level Level
		text  string
	}{
		{leaf(ours), now.Add(21 * day), Fine, ""},
		{leaf(ours), now.Add(25 * day), Warning, "should have been replaced"},
		{leaf(ours), now.Add(31 * day), Fault, "a.crt in the Secret s: x509: certificate has expired"},
		{leaf(ours), now.Add(-time.Hour), Fault, "is before"},
		{leaf(other), now, Fault, "unknown authority"},
		{nil, now, Fault, "a.crt in the Secret s is not a certificate"},
		{ours.Cert, ours.Certificate.NotAfter.Add(-day), Warning, "The CA"},
		{ours.Cert, ours.Certificate.NotAfter.Add(day), Fault, "The CA"},
	} {
		findings, _ := verify(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Data: map[string][]byte{"ca.crt": ours.Cert, "a.crt": c.leaf, "a.key": ours.Key}}, c.at)
		expect(t, findings, c.level, c.text)
	}
}

func TestCertificatesDuringARotation(t *testing.T) {
	now := time.Now()
	old, successor := must(pki.NewAuthority("old", now.AddDate(-10, 1, 0))), must(pki.NewAuthority("new", now))
	findings, _ := verify(&corev1.Secret{Data: map[string][]byte{
		"ca.crt": append(old.Cert, successor.Cert...),
		"a.crt":  must(old.Issue(pki.Client("a", 5*time.Minute), now)).Cert,
		"b.crt":  must(successor.Issue(pki.Client("b", 5*time.Minute), now)).Cert,
	}}, now.Add(200*time.Second))
	expect(t, findings, Fine, "")
}

func TestEtcdMembers(t *testing.T) {
	for _, c := range []struct {
		status       int
		health, size string
		level        Level
		text         string
	}{
		{http.StatusOK, `{"health":"true","reason":""}`, "24576", Fine, ""},
		{http.StatusOK, `{"health":"true","reason":""}`, "1.8e+09", Warning, "90% full"},
		{http.StatusServiceUnavailable, `{"health":"false","reason":"ALARM NOSPACE"}`, "", Fault, "is full"},
		{http.StatusServiceUnavailable, `{"health":"false","reason":"RAFT NO LEADER"}`, "", Fault, "NO LEADER"},
		{http.StatusForbidden, `{"kind":"Status","reason":"Forbidden"}`, "", Warning, "could not be asked"},
	} {
		const member = "/api/v1/namespaces/team/pods/http:demo-etcd-0:2381/proxy"
		mux := http.NewServeMux()
		mux.HandleFunc(member+"/health", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.health, c.status) })
		mux.HandleFunc(member+"/metrics", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "etcd_mvcc_db_total_size_in_bytes %s\netcd_server_quota_backend_bytes 2e+09\n", c.size)
		})
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		e := &exam{host: &host.Host{Core: must(corev1client.NewForConfig(&rest.Config{Host: server.URL}))}}
		expect(t, e.tryMember(t.Context(), corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "demo-etcd-0"}}), c.level, c.text)
	}
}

func TestTheHomeOfALentMachine(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	member := func(name string, lends, ready bool) *v1alpha1.Cluster {
		cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterSpec{HostOptions: v1alpha1.HostOptions{Machines: lends}}}
		condition.Set(&cluster.Status.Conditions, 0, v1alpha1.ConditionReady, ready, "Reason", "")
		return cluster
	}
	root := fake.NewClientBuilder().WithScheme(scheme).WithObjects(member("well", true, true), member("down", true, false), member("closed", false, true))
	e := &exam{host: &host.Host{WithWatch: root.Build()}}
	check := func(home string) []Finding {
		return e.checkHome(t.Context(), &v1alpha1.GlobalNode{Spec: v1alpha1.GlobalNodeSpec{HomeCluster: home}})
	}
	expect(t, append(check(""), check("well")...), Fine, "")
	for _, home := range []string{"down", "closed", "gone"} {
		expect(t, check(home), Warning, "Cluster "+home)
	}
}
