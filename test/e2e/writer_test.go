//go:build lab

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// writer creates an object five times a second, every tenth a Secret, and every fourth over a new connection. Unlike
// client-go it retries just once, and only when the server closes the connection. It takes up changes of its kubeconfig.
type writer struct {
	kubeconfig string
	id         string
	stop       func()

	loaded []byte
	config *rest.Config
	kept   *http.Client

	acknowledged []string
	failures     []string
	retries      int
}

func startWriter(t *testing.T, c cluster) *writer {
	t.Helper()
	w := &writer{kubeconfig: c.kubeconfig, id: "written-" + rand.String(5)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; i == 0 || observe.Pause(ctx, 200*time.Millisecond); i++ {
			name := fmt.Sprintf("%s-%d", w.id, i)
			if err := w.write(name, i%10 == 0, i%4 == 3); err != nil {
				w.failures = append(w.failures, fmt.Sprintf("%s %s: %v %s", time.Now().Format(time.TimeOnly), name, err, plainAnswer(err)))
			} else {
				w.acknowledged = append(w.acknowledged, name)
			}
		}
	})
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	return w
}

func (w *writer) reload() error {
	content, err := os.ReadFile(w.kubeconfig)
	// An empty file is one that is being written.
	if err != nil || len(content) == 0 || bytes.Equal(content, w.loaded) {
		return err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	if err != nil {
		return err
	}
	config.QPS, config.Timeout = -1, 30*time.Second
	// A proxy function keeps client-go from sharing connections between clients.
	config.Proxy = http.ProxyURL(nil)
	w.loaded, w.config = content, config
	w.kept, err = rest.HTTPClientFor(config)
	return err
}

func (w *writer) write(name string, secret, anew bool) (err error) {
	if err := w.reload(); err != nil {
		return err
	}
	connection := w.kept
	if anew {
		if connection, err = rest.HTTPClientFor(w.config); err != nil {
			return err
		}
		defer utilnet.CloseIdleConnectionsFor(connection.Transport)
	}
	core, err := corev1client.NewForConfigAndClient(w.config, connection)
	if err != nil {
		return err
	}
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"writer": w.id}}
	var object client.Object = &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"name": name}}
	resource := "configmaps"
	if secret {
		object, resource = &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"name": name}}, "secrets"
	}
	create := func() error {
		return core.RESTClient().Post().Namespace(metav1.NamespaceDefault).Resource(resource).Body(object).MaxRetries(0).Do(context.Background()).Error()
	}
	if err = create(); closedByServer(err) {
		w.retries++
		// The first attempt may have been carried out.
		err = client.IgnoreAlreadyExists(create())
	}
	return err
}

// closedByServer includes the answer with which an API server that stops closes a connection.
func closedByServer(err error) bool {
	return err != nil && (utilnet.IsProbableEOF(err) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) ||
		apierrors.IsTooManyRequests(err) && strings.Contains(plainAnswer(err), "The apiserver is shutting down"))
}

// plainAnswer is the body of an answer that was not a Status, which the error's own text leaves out.
func plainAnswer(err error) string {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeUnexpectedServerResponse)
	return cause.Message
}

// wantNoFailure ends the writing.
func (w *writer) wantNoFailure(t *testing.T) {
	t.Helper()
	if w.wantNothingLost(t); len(w.failures) > 0 {
		t.Errorf("%d requests failed:\n%s", len(w.failures), strings.Join(w.failures[:min(len(w.failures), 20)], "\n"))
	}
}

// wantNothingLost ends the writing, and reads back all that was acknowledged.
func (w *writer) wantNothingLost(t *testing.T) {
	t.Helper()
	w.stop()
	t.Logf("%d writes were acknowledged, %d after a retry; %d failed", len(w.acknowledged), w.retries, len(w.failures))
	if len(w.acknowledged) == 0 {
		t.Fatalf("no write was acknowledged: %s", w.failures[0])
	}
	c, ours := must(connect(w.kubeconfig))(t), client.MatchingLabels{"writer": w.id}
	var configMaps corev1.ConfigMapList
	var secrets corev1.SecretList
	eventually(t, "the writes can be read", func() error {
		return errors.Join(c.List(t.Context(), &configMaps, ours), c.List(t.Context(), &secrets, ours))
	})
	lost := sets.New(w.acknowledged...)
	for _, configMap := range configMaps.Items {
		lost.Delete(configMap.Data["name"])
	}
	for _, secret := range secrets.Items {
		lost.Delete(string(secret.Data["name"]))
	}
	if lost.Len() > 0 {
		t.Errorf("acknowledged writes are lost: %v", sets.List(lost))
	}
}

// followKubeconfig keeps the file that s.open wrote equal to what is published, as a mounted Secret would be.
func (s space) followKubeconfig(t *testing.T, name string) {
	t.Helper()
	path, key := filepath.Join(s.dir, name), client.ObjectKey{Namespace: s.name, Name: v1alpha1.AdminConfigSecret(name)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for observe.Pause(ctx, time.Second) {
			var secret corev1.Secret
			if host.Get(ctx, key, &secret) != nil {
				continue
			}
			if err := errors.Join(os.WriteFile(path+".new", secret.Data[v1alpha1.KubeconfigKey], 0o600), os.Rename(path+".new", path)); err != nil {
				t.Error(err)
			}
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
}
