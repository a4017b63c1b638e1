package fetch

import (
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
)

var loopback = Policy{AllowedNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

func serve(t *testing.T, handler http.HandlerFunc) (*httptest.Server, Client) {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server, Client{Policy: loopback, Roots: roots}
}

// Nothing is dialled here.
func TestPolicyJudgesTheAddressOfAName(t *testing.T) {
	policy := Policy{AllowedHosts: []string{"charts.example", "*.CDN.example"}, AllowedNetworks: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}}
	for target, want := range map[string]bool{
		"charts.example 192.0.2.1": true, "Charts.Example. 2001:db8::1": true, "a.b.cdn.example 192.0.2.1": true, "other.example 10.1.2.3": true,
		"other.example 192.0.2.1": false, "mycharts.example 192.0.2.1": false, "mycdn.example 192.0.2.1": false,
		"charts.example 10.2.0.1": false, "charts.example 127.0.0.1": false, "charts.example ::ffff:127.0.0.1": false, "charts.example 169.254.0.1": false,
		"charts.example 100.64.0.1": false, "charts.example fd00::1": false, "charts.example 64:ff9b::a02:1": false, "charts.example 0.0.0.0": false,
	} {
		host, address, _ := strings.Cut(target, " ")
		if got := policy.allows(host, netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: allowed = %v, want %v", target, got, want)
		}
	}
}

func TestAServerThatIsNotAllowedGetsNoRequest(t *testing.T) {
	var requests atomic.Int32
	count := func(http.ResponseWriter, *http.Request) { requests.Add(1) }
	secure, _ := serve(t, count)
	plain := httptest.NewServer(http.HandlerFunc(count))
	defer plain.Close()
	second := httptest.NewUnstartedServer(http.HandlerFunc(count))
	defer second.Close()
	second.Listener.Close()
	var err error
	if second.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0"); err != nil {
		t.Fatal(err)
	}
	second.StartTLS()
	redirecting, client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	})
	for name, c := range map[string]struct {
		policy  Policy
		address string
	}{
		"by default":                       {Policy{}, secure.URL},
		"a listed name, a private address": {Policy{AllowedHosts: []string{"*"}}, secure.URL},
		"a registry":                       {Policy{}, strings.Replace(secure.URL, "https", "oci", 1) + "/app:1"},
		"a redirect to another address":    {loopback, redirecting.URL + "?to=" + second.URL},
		"a redirect to plain HTTP":         {loopback, redirecting.URL + "?to=" + plain.URL},
	} {
		client.Policy = c.policy
		_, err := client.Get(t.Context(), c.address)
		if _, refused := errors.AsType[*NotAllowedError](err); !refused || requests.Load() > 0 {
			t.Errorf("%s: got %v and %d requests, want a refusal", name, err, requests.Load())
		}
	}
}

func TestALoginGoesOnlyToItsOwnServer(t *testing.T) {
	storage, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "login: "+r.Header.Get("Authorization"))
	})
	front, client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, storage.URL, http.StatusFound)
	})
	if _, err := client.Get(t.Context(), front.URL+"/a?signature=hidden"); err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), "hidden") {
		t.Errorf("without a login got %v", err)
	}
	var err error
	if client.Logins, err = ParseLogins([]byte(`{"auths": {"` + front.URL + `/v1/": {"auth": "bWU6c2VjcmV0"}}}`)); err != nil {
		t.Fatal(err)
	}
	if got, err := client.Get(t.Context(), front.URL+"/a"); err != nil || string(got[0].Data) != "login: " {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestADownloadIsVerifiedAndBounded(t *testing.T) {
	server, client := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, MaxBytes+1)) })
	if _, err := client.Get(t.Context(), server.URL); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v, want %v", err, errTooLarge)
	}
	client.Roots = x509.NewCertPool()
	if _, err := client.Get(t.Context(), server.URL); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("with another CA got %v", err)
	}
}

func TestAnArtifactComesFromARegistryWithALogin(t *testing.T) {
	var locked atomic.Bool
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server, client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); locked.Load() && password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	})
	host := server.Listener.Addr().String()
	artifact, err := mutate.Append(empty.Image,
		mutate.Addendum{Layer: static.NewLayer([]byte("content"), "application/yaml"), Annotations: map[string]string{titleAnnotation: "a.yaml"}},
		mutate.Addendum{Layer: static.NewLayer([]byte("signature"), provenanceType)})
	if err != nil {
		t.Fatal(err)
	}
	tag, err := name.NewTag(host + "/app:1")
	if err == nil {
		err = remote.Write(tag, artifact, remote.WithTransport(server.Client().Transport))
	}
	if err != nil {
		t.Fatal(err)
	}
	locked.Store(true)
	if _, err := client.Get(t.Context(), "oci://"+host+"/app:1"); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("without a login got %v", err)
	}
	client.Logins = Logins{host: {Username: "me", Password: "secret"}}
	if got, err := client.Get(t.Context(), "oci://"+host+"/app:1"); err != nil || len(got) != 1 || got[0].Name != "a.yaml" || string(got[0].Data) != "content" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := client.Get(t.Context(), "oci://"+host+"/app"); err == nil || !strings.Contains(err.Error(), "with a :tag") {
		t.Errorf("without a tag got %v", err)
	}
}
