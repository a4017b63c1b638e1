package members_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// front is another address of a real API server. It notes the tokens that it is sent.
type front struct {
	*httptest.Server
	down   atomic.Bool
	tokens sync.Map
}

func newFront(t *testing.T, behind *apitest.Server) *front {
	target, err := url.Parse(behind.Config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(behind.Config)
	must(t, err)
	f := &front{}
	f.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		f.tokens.Store(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), true)
		if f.down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *front) saw(token string) bool {
	_, seen := f.tokens.Load(token)
	return seen
}

// session is what the test's work reports.
type session struct {
	*members.Member
	ended <-chan struct{}
}

type world struct {
	*apitest.Server
	sessions *members.Sessions[session]
}

func start(t *testing.T) world {
	w := world{Server: apitest.Start(t)}
	mgr, err := manager.New(w.Config, manager.Options{
		Scheme: w.Client.Scheme(), Controller: config.Controller{SkipNameValidation: new(true)}, Metrics: metricsserver.Options{BindAddress: "0"},
	})
	must(t, err)
	registry, err := members.NewRegistry(mgr, metav1.NamespaceDefault)
	must(t, err)
	w.sessions = members.Follow(t.Context(), registry, members.Work[session]{
		Settings: func(cluster *v1alpha1.Cluster) (string, bool) {
			return cluster.Labels["mode"], cluster.Labels["mode"] != "off"
		},
		Session: func(ctx context.Context, member *members.Member, report func(session)) error {
			report(session{member, ctx.Done()})
			<-ctx.Done()
			return nil
		},
		Changed: func(string) {},
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := mgr.Start(t.Context()); err != nil {
			t.Error(err)
		}
	})
	return w
}

func (w world) join(t *testing.T, name string) *v1alpha1.Cluster {
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ClusterSpec{CredentialsSecret: name}}
	must(t, w.Client.Create(t.Context(), cluster))
	must(t, w.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}))
	return cluster
}

func (w world) store(t *testing.T, name string, f *front, token string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw})
	_, err := members.Credential{Server: clientcmdv1.Cluster{Server: f.URL, CertificateAuthorityData: ca}, Token: token}.Store(secret, time.Now())
	must(t, err)
	must(t, w.Client.Update(t.Context(), secret))
}

// until returns the session once holds is true of what Get gives.
func (w world) until(t *testing.T, name, what string, holds func(session, error) bool) session {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		found, err := w.sessions.Get(name)
		if holds(found, err) {
			return found
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
	}
}

func (w world) after(t *testing.T, name string, earlier session) session {
	t.Helper()
	next := w.until(t, name, "a new session has begun", func(s session, err error) bool { return err == nil && s.Member != earlier.Member })
	if earlier.Member != nil && !ended(earlier) {
		t.Error("two sessions run at once")
	}
	return next
}

func ended(s session) bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func TestFollow(t *testing.T) {
	w := start(t)
	t.Run("an outage ends one member's session, and its return starts another", func(t *testing.T) {
		t.Parallel()
		shaky, steady := newFront(t, w.Server), newFront(t, w.Server)
		w.join(t, "shaky")
		w.join(t, "steady")
		w.store(t, "shaky", shaky, "a")
		w.store(t, "steady", steady, "a")
		first, other := w.after(t, "shaky", session{}), w.after(t, "steady", session{})
		shaky.down.Store(true)
		w.until(t, "shaky", "the outage is reported", func(_ session, err error) bool { return err != nil && !errors.Is(err, observe.ErrPending) })
		shaky.down.Store(false)
		if w.after(t, "shaky", first); ended(other) {
			t.Error("the other member's session has ended")
		}
	})
	t.Run("credentials and settings", func(t *testing.T) {
		t.Parallel()
		old, moved := newFront(t, w.Server), newFront(t, w.Server)
		cluster := w.join(t, "east")
		w.until(t, "east", "the empty Secret is reported", func(_ session, err error) bool {
			obstacle, _ := condition.Of(err)
			return obstacle.Reason == "NoCredentials"
		})
		w.store(t, "east", old, "first")
		first := w.after(t, "east", session{})
		ask := func(s session) { _, _ = s.Clientset.Discovery().ServerVersion() } // Only what it sends matters.

		w.store(t, "east", old, "second")
		w.until(t, "east", "the new token is sent", func(session, error) bool { ask(first); return old.saw("second") })
		if ended(first) {
			t.Error("a new token has ended the session")
		}

		w.store(t, "east", moved, "third")
		second := w.after(t, "east", first)
		if ask(first); old.saw("third") || !moved.saw("third") {
			t.Error("a token must go to the server that it is stored with, and to no other")
		}

		setMode := func(mode string) {
			must(t, w.Client.Patch(t.Context(), cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {"mode": %q}}}`, mode))))
		}
		setMode("off")
		w.until(t, "east", "it is unwanted", func(_ session, err error) bool { return errors.Is(err, members.ErrUnwanted) && ended(second) })
		setMode("on")
		third := w.after(t, "east", second)
		ahead := cluster.DeepCopy()
		ahead.Labels["mode"] = "not seen yet"
		if _, err := w.sessions.Current(ahead); !errors.Is(err, observe.ErrPending) {
			t.Errorf("a report for other settings counts as current: %v", err)
		}
		if current, err := w.sessions.Current(cluster); err != nil || current.Member != third.Member {
			t.Errorf("the report for the present settings does not count: %v", err)
		}

		must(t, w.Client.Status().Patch(t.Context(), cluster, client.RawPatch(types.MergePatchType, []byte(`{"status": {"clusterID": "another"}}`))))
		w.until(t, "east", "the other cluster is refused", func(_ session, err error) bool {
			_, wrong := errors.AsType[*members.WrongClusterError](err)
			return wrong && ended(third)
		})
		must(t, w.Client.Delete(t.Context(), cluster))
		w.until(t, "east", "it is forgotten", func(_ session, err error) bool { return errors.Is(err, observe.ErrPending) })
	})
}
