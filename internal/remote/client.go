package remote

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kubenest-io/kubenest/internal/pki"
)

// Client returns what an API client of the tenant is made from, and a function that closes its connections.
func (t Target) Client(timeout time.Duration) (*rest.Config, *http.Client, func(), error) {
	identity, err := pki.TLSClient(t.CA, t.Identity, "")
	if err != nil {
		return nil, nil, nil, err
	}
	connect := (&net.Dialer{Timeout: dialTimeout}).DialContext
	if t.Dial != nil {
		connect = func(ctx context.Context, _, address string) (net.Conn, error) { return t.Dial(ctx, address) }
	}
	dialer := connrotation.NewDialer(connect)
	transport := utilnet.SetTransportDefaults(&http.Transport{
		TLSClientConfig: identity, DialContext: dialer.DialContext,
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	})
	// A tenant's admin decides what its API server answers, and must not be able to send the operator elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	requests := &http.Client{Transport: boundedAnswers{transport}, CheckRedirect: stay, Timeout: timeout}
	return &rest.Config{Host: t.URL, QPS: -1, WarningHandler: rest.NoWarnings{}}, requests, dialer.CloseAll, nil
}
