package remote

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConnections(t *testing.T) {
	server := apitest.Start(t, apitest.WithoutCRDs())
	cache, events := NewCache(t.Context()), make(chan Event, 1000)
	cache.Subscribe(func(event Event) {
		select {
		case events <- event:
		default:
		}
	})
	// await looks again only after an event, as a controller does.
	await := func(key types.NamespacedName, target Target, done func(error) bool) (*Connection, error) {
		for {
			if connection, err := cache.Connect(key, target); done(err) {
				return connection, err
			}
			<-events
		}
	}
	settled := func(err error) bool { return !errors.Is(err, ErrPending) }
	live, dead := types.NamespacedName{Name: "live"}, types.NamespacedName{Name: "dead"}
	target := Target{UID: "1", URL: server.Config.Host, CA: server.Config.CAData, Identity: pki.Pair{Cert: server.Config.CertData, Key: server.Config.KeyData}}

	// This listener accepts and never answers.
	silent, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	hanging := target
	hanging.URL = "https://" + silent.Addr().String()
	if _, err := cache.Connect(dead, hanging); !errors.Is(err, ErrPending) {
		t.Errorf("a hanging tenant gives %v at first, want ErrPending", err)
	}

	must(t, server.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n2"}}))
	connection, err := await(live, target, settled)
	must(t, err)
	must(t, connection.Client.Get(t.Context(), types.NamespacedName{Name: "n2"}, &corev1.Node{}))
	if _, err := cache.Get(live, "2"); err == nil {
		t.Error("a later tenant of the same name got the connection")
	}
	if _, err := await(dead, hanging, settled); err == nil {
		t.Error("the hanging tenant got a connection")
	}

	for i := range maxTenantBytes/1_000_000 + 1 {
		must(t, server.Client.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("bulk-", i), Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}},
			Data:       map[string]string{"bulk": strings.Repeat("x", 1_000_000)},
		}))
	}
	if _, err := await(live, target, func(err error) bool { return err != nil && settled(err) }); !errors.Is(err, errOverBudget) {
		t.Errorf("a tenant that is too large gives %v", err)
	}
}
