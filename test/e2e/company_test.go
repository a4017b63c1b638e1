//go:build lab

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	authorizationv1 "k8s.io/api/authorization/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/util/cert"
)

const (
	// labGateway is the tests' own address in the lab's network.
	labGateway   = "198.18.0.1"
	webhookToken = "only-for-the-webhooks"
)

// company runs what an API server calls: an OpenID issuer, two authorizers, an audit sink and a trace collector.
type company struct {
	url, authority, collector string
	key                       *rsa.PrivateKey
	// audited holds "user verb resource" for each event.
	audited sync.Map
	traced  atomic.Bool
}

func listenInLab(t *testing.T) net.Listener {
	t.Helper()
	return must(new(net.ListenConfig).Listen(t.Context(), "tcp", labGateway+":0"))(t)
}

func newCompany(t *testing.T) *company {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(labGateway, nil, nil)
	check(t, err)
	listener := listenInLab(t)
	c := &company{url: "https://" + listener.Addr().String(), authority: string(certificate), key: must(rsa.GenerateKey(rand.Reader, 2048))(t)}
	server := &httptest.Server{
		Listener: listener, Config: &http.Server{Handler: c.routes(), ReadHeaderTimeout: patience},
		TLS: &tls.Config{ClientAuth: tls.RequestClientCert, Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))(t)}},
	}
	server.StartTLS()
	t.Cleanup(server.Close)

	spans := listenInLab(t)
	collector := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if method, _ := grpc.MethodFromServerStream(stream); strings.HasSuffix(method, "TraceService/Export") {
			c.traced.Store(true)
		}
		return nil
	}))
	go func() { _ = collector.Serve(spans) }()
	t.Cleanup(collector.Stop)
	c.collector = spans.Addr().String()
	return c
}

func (c *company) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, c.url, c.url+"/keys")
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, base64.RawURLEncoding.EncodeToString(c.key.N.Bytes()))
	})
	for path, verdict := range map[string]authorizationv1.SubjectAccessReviewStatus{"/allow": {Allowed: true}, "/deny": {Denied: true, Reason: "the company says no"}} {
		mux.Handle(path, webhook(func(review *authorizationv1.SubjectAccessReview) { review.Status = verdict }))
	}
	mux.Handle("/audit", webhook(func(list *auditv1.EventList) {
		for _, event := range list.Items {
			if event.ObjectRef != nil {
				c.audited.Store(event.User.Username+" "+event.Verb+" "+event.ObjectRef.Resource, true)
			}
		}
	}))
	return mux
}

// webhook answers a client that has the token or a certificate, with the request as handle leaves it.
func webhook[Body any](handle func(*Body)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var body Body
		known := request.Header.Get("Authorization") == "Bearer "+webhookToken || len(request.TLS.PeerCertificates) > 0
		if !known || json.NewDecoder(request.Body).Decode(&body) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		handle(&body)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body)
	}
}

// endpoint returns the fields of a spec that lead to path.
func (c *company) endpoint(path string) string {
	return fmt.Sprintf("url: %q, certificateAuthority: %q", c.url+path, c.authority)
}

func (c *company) token(t *testing.T, user, audience string) string {
	t.Helper()
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss": %q, "aud": %q, "sub": %q, "teams": ["dev"], "exp": %d}`, c.url, audience, user, time.Now().Add(time.Hour).Unix())
	signed := encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	return signed + "." + encode(must(rsa.SignPKCS1v15(nil, c.key, crypto.SHA256, digest[:]))(t))
}
