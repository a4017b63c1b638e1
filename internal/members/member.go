package members

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	dialTimeout   = 3 * time.Second
	probeTimeout  = 5 * time.Second
	probeInterval = 5 * time.Second
	// probesMissed in a row end a session, so that one slow answer does not cost all its caches.
	probesMissed = 2
)

// Member is a connection to a joined cluster. It lasts as long as the session that it is given to.
type Member struct {
	// Cluster is as it was when the session began.
	Cluster *v1alpha1.Cluster
	// ID is the UID of the member's namespace kube-system.
	ID string
	// Config and HTTP always send the latest token. Config alone serves requests that upgrade their connection.
	Config    *rest.Config
	HTTP      *http.Client
	Clientset kubernetes.Interface

	token *token
}

// Expiry returns when the credential that is being sent ends, or zero if it does not say.
func (m *Member) Expiry() time.Time {
	config := &rest.Config{TLSClientConfig: m.Config.TLSClientConfig}
	if token := m.token.Load(); token != nil {
		config.BearerToken = *token
	}
	return Expiry(config)
}

// WrongClusterError tells that a Cluster's credentials lead to another cluster than they did.
type WrongClusterError struct{ Found, Joined string }

func (e *WrongClusterError) Error() string {
	return fmt.Sprintf("the credentials lead to the cluster %.64s, and %s has joined under this name", e.Found, e.Joined)
}

// bearer sends whichever token is current, so that a renewal ends no session.
type bearer struct {
	http.RoundTripper
	token *atomic.Pointer[string]
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if token := *b.token.Load(); token != "" {
		request = utilnet.CloneRequest(request)
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return b.RoundTripper.RoundTrip(request)
}

func (b bearer) WrappedRoundTripper() http.RoundTripper { return b.RoundTripper }

// connect returns a Member that has not been spoken to, and a function that closes its connections.
func connect(way *access) (*Member, func(), error) {
	config := rest.CopyConfig(way.config)
	if config.Proxy == nil {
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	identity, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, err
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout, KeepAlive: 15 * time.Second}).DialContext)
	transport, err := rest.HTTPWrappersForConfig(config,
		utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: identity, DialContext: dialer.DialContext, Proxy: config.Proxy}))
	if err != nil {
		return nil, nil, err
	}
	// A member's admin must not be able to send the root's programs elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	member := &Member{Cluster: way.cluster, token: way.token, Config: config, HTTP: &http.Client{Transport: transport, CheckRedirect: stay}}
	member.Clientset, err = kubernetes.NewForConfigAndClient(config, member.HTTP)
	return member, dialer.CloseAll, err
}

// probe needs the member's storage and the credential both to work.
func (m *Member) probe(ctx context.Context) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var system metav1.PartialObjectMetadata
	// Its own limiter would make a busy member look like a dead one.
	content, err := m.Clientset.CoreV1().RESTClient().Get().Resource("namespaces").Name(metav1.NamespaceSystem).
		SetHeader("Accept", "application/json").Throttle(nil).MaxRetries(0).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(content, &system)
	}
	if joined := cmp.Or(m.ID, m.Cluster.Status.ClusterID); err == nil && joined != "" && joined != string(system.UID) {
		err = &WrongClusterError{Found: string(system.UID), Joined: joined}
	}
	return string(system.UID), err
}

// Visit calls work once with a connection of its own, if config leads to the member that has joined as cluster.
func Visit(ctx context.Context, cluster *v1alpha1.Cluster, config *rest.Config, work func(context.Context, *Member) error) error {
	member, disconnect, err := connect(&access{cluster: cluster, config: config, token: &token{}})
	if err != nil {
		return err
	}
	defer disconnect()
	return member.attend(ctx, func(ctx context.Context) error { return work(ctx, member) })
}

// attend runs work for as long as the member answers.
func (m *Member) attend(ctx context.Context, work func(context.Context) error) (err error) {
	if m.ID, err = m.probe(ctx); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		for missed := 0; observe.Pause(ctx, probeInterval); {
			if _, err := m.probe(ctx); err == nil {
				missed = 0
			} else if missed++; missed == probesMissed {
				end(err)
			}
		}
	}()
	err = work(ctx)
	return cmp.Or(context.Cause(ctx), err)
}
