//go:build lab

package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// residents are workloads that must not notice. The pod "client" runs a kubectl that reads the CA only when it starts.
type residents struct {
	machine string
	before  []string
}

func settleResidents(t *testing.T, s space, c cluster, name string) residents {
	t.Helper()
	r := residents{machine: s.get(t, name).Status.Nodes[0].Name}
	c.kubectl(t, "run", "client", "--image=lab.test/kubectl:latest", "--restart=Never", "--port=8001", "--expose",
		"--", "proxy", "--address=0.0.0.0", "--accept-hosts=.*")
	c.serve(t, "default", "web", r.machine)
	c.await(t, "condition=Ready", "pod/client")
	r.wantClientServed(t, c)
	r.before = containersOf(t, c)
	return r
}

func containersOf(t *testing.T, c cluster) (ids []string) {
	t.Helper()
	for _, pod := range c.pods(t, client.InNamespace("default")) {
		ids = append(ids, pod.Name+" "+pod.Status.ContainerStatuses[0].ContainerID)
	}
	return ids
}

// wantClientServed has the long-lived client ask with its own CA and token.
func (residents) wantClientServed(t *testing.T, c cluster) {
	t.Helper()
	eventually(t, "the client in a pod is answered", func() error {
		_, err := c.try("", "exec", "deployment/web", "--", "timeout", "5", "wget", "-q", "-O-", "http://client:8001/apis")
		return err
	})
}

func (r residents) wantUndisturbed(t *testing.T, c cluster) {
	t.Helper()
	if diff := cmp.Diff(r.before, containersOf(t, c)); diff != "" {
		t.Errorf("workloads restarted (-before +after):\n%s", diff)
	}
	wantStreams(t, c, "web")
	c.fetch(t, "web", "http://web.default.svc.cluster.local", "web")
	r.wantClientServed(t, c)
	c.serve(t, "default", "newcomer", r.machine)
}

func (s space) files(t *testing.T, secret string) pki.Files {
	t.Helper()
	var found corev1.Secret
	check(t, host.Get(t.Context(), client.ObjectKey{Namespace: s.name, Name: secret}, &found))
	return found.Data
}

// statusAt returns the HTTP status with which a tenant answers a client over a new connection.
func statusAt(ctx context.Context, config *rest.Config) (int, error) {
	config = rest.CopyConfig(config)
	config.Proxy, config.Timeout = http.ProxyURL(nil), 10*time.Second
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/apis", nil)
	if err != nil {
		return 0, err
	}
	answer, err := connection.Do(request)
	if err != nil {
		return 0, err
	}
	return answer.StatusCode, answer.Body.Close()
}

func wantStatus(t *testing.T, who string, config *rest.Config, want int) {
	t.Helper()
	if got, err := statusAt(t.Context(), config); got != want {
		t.Errorf("%s got the status %d (%v), want %d", who, got, err, want)
	}
}

func withToken(config *rest.Config, token string) *rest.Config {
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = token
	return config
}

// wantKubeconfigsAccepted tries every published kubeconfig at the public address.
func wantKubeconfigsAccepted(t *testing.T, s space, c cluster, name string) {
	t.Helper()
	control := s.files(t, name+"-cert")
	kubeconfigs := map[string][]byte{}
	for file, content := range control {
		if strings.HasSuffix(file, ".conf") {
			kubeconfigs[file] = content
		}
	}
	for _, secret := range []string{name + "-admin-config", name + "-admin-config-clusterip"} {
		kubeconfigs[secret] = s.files(t, secret)[v1alpha1.KubeconfigKey]
	}
	for file, content := range kubeconfigs {
		config := must(clientcmd.RESTConfigFromKubeConfig(content))(t)
		if config.Host = c.config.Host; !slices.Equal(config.CAData, control[pki.ClusterCA.Cert()]) {
			t.Errorf("%s trusts other CAs than the cluster", file)
		}
		wantStatus(t, file, config, http.StatusOK)
	}
}

// awaitFor is eventually for what takes minutes. It logs each new reason of the tenant on the way.
func (s space) awaitFor(t *testing.T, name, what string, limit time.Duration, reached func(*v1alpha1.VirtualCluster) bool) {
	t.Helper()
	var said string
	for deadline := time.Now().Add(limit); ; time.Sleep(250 * time.Millisecond) {
		vc := s.get(t, name)
		if vc.Status.Reason != said {
			said = vc.Status.Reason
			t.Log(time.Now().Format(time.TimeOnly), said)
		}
		if reached(vc) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s:\n%s", what, s.kubectl(t, "get", "vc", name, "-o", "jsonpath={.status}"))
		}
	}
}
