package kubelet_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/porttest"
	"github.com/kubenest-io/kubenest/internal/tree"
	"github.com/kubenest-io/kubenest/internal/tree/kubelet"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	leafNode = "kosmos-east"
	webLogs  = "/containerLogs/default/web/main"
)

var must = treetest.Must

// world has no parts, so that the test decides what the member holds.
type world struct {
	*treetest.World
	admin caller
}

// echo is where the member's API server finds its node. It tells what it was asked, and then repeats a stream's input.
// The lab has a real kubelet in this place.
func echo(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Path + "?" + r.URL.Query().Encode() + "\n"
	if protocol := r.Header.Get("Upgrade"); protocol != "" {
		connection, stream, _ := http.NewResponseController(w).Hijack()
		defer connection.Close()
		fmt.Fprintf(connection, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\nX-Stream-Protocol-Version: %s\r\n\r\n%s",
			protocol, r.Header.Get("X-Stream-Protocol-Version"), asked)
		_, _ = io.Copy(connection, stream)
		return
	}
	if r.URL.Query().Has("previous") {
		http.Error(w, "no previous container", http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, asked)
	if r.URL.Query().Has("follow") {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func start(t *testing.T) *world {
	w := &world{World: treetest.Start(t)}
	w.Options.ListenPort = int32(porttest.Free(t).Port())
	w.Parts = func(context.Context, *leaf.Tree, tree.Options) ([]leaf.Part, error) { return nil, nil }
	w.admin = caller{pair: pki.Pair{Cert: w.Root.Config.CertData, Key: w.Root.Config.KeyData}}

	behind := httptest.NewTLSServer(http.HandlerFunc(echo))
	t.Cleanup(behind.Close)
	node := w.AddNode(t, "worker", nil)
	treetest.Change(t, w.Member, node, func() {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(behind.Listener.Addr().(*net.TCPAddr).Port)
	}, "status")
	must(t, w.Root.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: leafNode, Labels: map[string]string{v1alpha1.LeafNode: "true"}, Annotations: map[string]string{v1alpha1.AnnotationOwnedByCluster: "east"},
	}}))
	w.addPods(t)
	w.Join(t, "east")
	w.Run()
	w.Await(t, "east", "Ready")
	return w
}

// addPods gives both clusters pods of the same names. Only web's in the member is the copy of the root's.
func (w *world) addPods(t *testing.T) {
	var system corev1.Namespace
	must(t, w.Root.Client.Get(t.Context(), client.ObjectKey{Name: metav1.NamespaceSystem}, &system))
	for _, name := range []string{"web", "members-own", "other-roots", "earlier", "elsewhere"} {
		original := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
			Spec: corev1.PodSpec{NodeName: leafNode, Containers: []corev1.Container{{Name: "main", Image: "web"}}}}
		copied := original.DeepCopy()
		if name == "elsewhere" {
			original.Spec.NodeName = "machine"
		}
		must(t, w.Root.Client.Create(t.Context(), original))
		copied.Spec.NodeName, copied.Spec.Containers = "worker", append(copied.Spec.Containers, corev1.Container{Name: "injected", Image: "proxy"})
		copied.Labels, copied.Annotations = map[string]string{v1alpha1.LabelRoot: string(system.UID)}, map[string]string{v1alpha1.AnnotationRootUID: string(original.UID)}
		switch name {
		case "members-own":
			copied.Labels = nil
		case "other-roots":
			copied.Labels[v1alpha1.LabelRoot] = "another"
		case "earlier":
			copied.Annotations[v1alpha1.AnnotationRootUID] = "deleted"
		}
		must(t, w.Member.Client.Create(t.Context(), copied))
	}
}

type caller struct {
	pair    pki.Pair
	headers http.Header
	// trust is nil for one that does not verify kubelets.
	trust *x509.CertPool
}

func (w *world) call(t *testing.T, c caller, method, path string) (*http.Response, error) {
	identity := &tls.Config{RootCAs: c.trust, InsecureSkipVerify: c.trust == nil}
	if c.pair.Cert != nil {
		pair, err := tls.X509KeyPair(c.pair.Cert, c.pair.Key)
		must(t, err)
		identity.Certificates = []tls.Certificate{pair}
	}
	request, err := http.NewRequestWithContext(t.Context(), method, fmt.Sprintf("https://127.0.0.1:%d%s", w.Options.ListenPort, path), nil)
	must(t, err)
	maps.Copy(request.Header, c.headers)
	return (&http.Transport{TLSClientConfig: identity, DisableKeepAlives: true}).RoundTrip(request)
}

// answer returns the code and the first line.
func (w *world) answer(t *testing.T, c caller, path string) string {
	response, err := w.call(t, c, http.MethodGet, path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	return fmt.Sprintf("%d %s", response.StatusCode, strings.TrimSpace(line))
}

func (w *world) expect(t *testing.T, c caller, path, want string) {
	t.Helper()
	if got := w.answer(t, c, path); !strings.HasPrefix(got, want) {
		t.Errorf("%s: got %q, want %q", path, got, want)
	}
}

func (w *world) awaitLogs(t *testing.T, c caller, want string) {
	t.Helper()
	treetest.Eventually(t, "the logs give "+want, func() error {
		if got := w.answer(t, c, webLogs); !strings.HasPrefix(got, want) {
			return errors.New(got)
		}
		return nil
	})
}

func TestKubeletAPI(t *testing.T) {
	w := start(t)
	w.awaitLogs(t, w.admin, "200")

	t.Run("logs keep their options", func(t *testing.T) {
		for _, query := range []string{"follow=true", "tailLines=0", "limitBytes=7&sinceSeconds=5&timestamps=true", "sinceTime=2020-01-02T03%3A04%3A05Z"} {
			w.expect(t, w.admin, webLogs+"?"+query, "200 "+webLogs+"?"+query)
		}
		w.expect(t, w.admin, webLogs+"?previous=true", "400 in the cluster east: no previous container")
		w.expect(t, w.admin, webLogs+"?tailLines=-1", "422 in the cluster east: ")
		w.expect(t, w.admin, webLogs+"?container=injected", "200 "+webLogs)
	})
	t.Run("streams go both ways", w.testStreams)
	t.Run("only the root's copies can be reached", func(t *testing.T) {
		for _, target := range []string{"members-own/main", "other-roots/main", "earlier/main", "elsewhere/main", "missing/main", "web/injected", "web%2F..%2Fmembers-own/main"} {
			w.expect(t, w.admin, "/containerLogs/default/"+target, "404")
			w.expect(t, w.admin, "/exec/default/"+target+"?command=id&output=1", "404")
		}
	})
	t.Run("a caller must be known", func(t *testing.T) {
		stranger, err := pki.NewAuthority("stranger", time.Now())
		must(t, err)
		pair, err := stranger.Issue(pki.Client("admin", time.Hour, "system:masters"), time.Now())
		must(t, err)
		for _, c := range []caller{{}, {pair: pair}, bearer("wrong"), {headers: http.Header{"X-Remote-User": {"admin"}}}} {
			for _, path := range []string{webLogs, "/exec/default/web/main", "/healthz", "/pods"} {
				w.expect(t, c, path, "401")
			}
		}
	})
	t.Run("a caller needs the right for the pod's Node", w.testRights)
	t.Run("the root signs the certificate", w.testSigning)
	t.Run("keys come from files", w.testFiles)
	t.Run("a member that does not answer is named", func(t *testing.T) {
		w.Options.KubeletKeys = kubelet.Keys{}
		w.Link.Cut()
		w.Run()
		w.awaitLogs(t, w.admin, "503 the cluster east does not answer")
	})
}

func (w *world) testStreams(t *testing.T) {
	c := w.admin
	// The member would refuse this user, if the header reached it.
	c.headers = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}, "X-Stream-Protocol-Version": {"v4.channel.k8s.io"}, "Impersonate-User": {"nobody"}}
	for _, path := range []string{
		"/exec/default/web/main?command=sh&command=a%26stdin%3D1+b&error=1&output=1", "/attach/default/web/main?input=1&output=1&tty=1", "/portForward/default/web?port=80%2C81",
	} {
		response, err := w.call(t, c, http.MethodPost, path)
		must(t, err)
		defer response.Body.Close()
		stream, upgraded := response.Body.(io.ReadWriter)
		if !upgraded || response.Header.Get("X-Stream-Protocol-Version") != "v4.channel.k8s.io" {
			text, _ := io.ReadAll(response.Body)
			t.Fatalf("%s: %s %v %s", path, response.Status, response.Header, text)
		}
		fmt.Fprintln(stream, "typed")
		lines := bufio.NewReader(stream)
		for _, want := range []string{path, "typed"} {
			if got, err := lines.ReadString('\n'); got != want+"\n" {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
		}
	}
}

func bearer(token string) caller {
	return caller{headers: http.Header{"Authorization": {"Bearer " + token}}}
}

func (w *world) testRights(t *testing.T) {
	name := metav1.ObjectMeta{Namespace: "default", Name: "reader"}
	account, token := &corev1.ServiceAccount{ObjectMeta: name}, &authenticationv1.TokenRequest{}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name.Name}}
	for _, object := range []client.Object{account, role, &rbacv1.ClusterRoleBinding{
		ObjectMeta: role.ObjectMeta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: name.Namespace, Name: name.Name}},
	}} {
		must(t, w.Root.Client.Create(t.Context(), object))
	}
	must(t, w.Root.Client.SubResource("token").Create(t.Context(), account, token))
	reader := bearer(token.Status.Token)
	allow := func(node string) {
		treetest.Change(t, w.Root, role, func() {
			role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes/proxy"}, ResourceNames: []string{node}, Verbs: []string{"get"}}}
		})
	}
	w.expect(t, reader, webLogs, "403")
	allow(leafNode)
	w.awaitLogs(t, reader, "200")
	for _, path := range []string{"/exec/default/web/main?command=id&output=1", "/attach/default/web/main", "/portForward/default/web", "/containerLogs/default/missing/main"} {
		w.expect(t, reader, path, "403")
	}
	allow("another")
	w.awaitLogs(t, reader, "403")
}

func trusting(t *testing.T) (*pki.Authority, *x509.CertPool) {
	ca, err := pki.NewAuthority("root", time.Now())
	must(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(ca.Certificate)
	return ca, pool
}

// The root has no controller manager, so the test signs.
func (w *world) testSigning(t *testing.T) {
	ca, pool := trusting(t)
	strict := caller{pair: w.admin.pair, trust: pool}
	w.Options.KubeletKeys.Request = true
	w.Run()
	var requests certificatesv1.CertificateSigningRequestList
	treetest.Eventually(t, "a request is approved", func() error {
		if err := w.Root.Client.List(t.Context(), &requests); err != nil || len(requests.Items) == 1 && len(requests.Items[0].Status.Conditions) == 1 {
			return err
		}
		return errors.New("none is")
	})
	w.awaitLogs(t, w.admin, "200")
	w.expect(t, strict, webLogs, "tls: failed to verify certificate")

	request := &requests.Items[0]
	block, _ := pem.Decode(request.Spec.Request)
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	must(t, err)
	request.Status.Certificate, err = ca.Sign(pki.Server(asked.Subject.CommonName, time.Hour, asked.IPAddresses[0].String()), asked.PublicKey, time.Now())
	must(t, err)
	must(t, w.Root.Client.Status().Update(t.Context(), request))
	w.awaitLogs(t, strict, "200")
	treetest.Gone(t, w.Root, request)
}

func (w *world) testFiles(t *testing.T) {
	dir := t.TempDir()
	keys := kubelet.Keys{CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"), ClientCAFile: filepath.Join(dir, "ca.crt")}
	issue := func() (*pki.Authority, *x509.CertPool) {
		ca, pool := trusting(t)
		pair, err := ca.Issue(pki.Server("kubelet", time.Hour, "127.0.0.1"), time.Now())
		must(t, errors.Join(err, os.WriteFile(keys.CertFile, pair.Cert, 0o600), os.WriteFile(keys.KeyFile, pair.Key, 0o600)))
		return ca, pool
	}
	ca, pool := issue()
	pair, err := ca.Issue(pki.Client("api", time.Hour, "system:masters"), time.Now())
	must(t, errors.Join(err, os.WriteFile(keys.ClientCAFile, ca.Cert, 0o600)))
	w.Options.KubeletKeys = keys
	w.Run()
	w.awaitLogs(t, caller{pair: pair, trust: pool}, "200")
	w.expect(t, w.admin, webLogs, "401")

	serving, err := ca.Issue(pki.Server("api", time.Hour, "127.0.0.1"), time.Now())
	must(t, err)
	w.expect(t, caller{pair: serving}, webLogs, "401")
	_, pool = issue()
	w.expect(t, caller{pair: pair, trust: pool}, webLogs, "200")
}
