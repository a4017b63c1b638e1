package cloudsim

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

var hurried = Options{Speedup: 1000}

func TestOnlyHealthyBackendsGetNewFlows(t *testing.T) {
	eachProtocol(t, hurried, func(t *testing.T, r *rig, protocol Protocol) {
		a, b := r.newBackend(), r.newBackend()
		listener := Listener{Protocol: protocol, Check: HealthCheck{Kind: CheckKind(protocol), Timeout: patience}}
		r.balance(listener, a, b)
		r.awaitHealth(protocol, a, Unhealthy)
		r.awaitHealth(protocol, b, Unhealthy)
		r.wantNoAnswer(protocol)

		stop := r.serve(b, "b")
		r.awaitHealth(protocol, b, Healthy)
		r.want(protocol, "b", "b")
		flow := r.flow(protocol)
		ask(flow, patience)

		stop()
		r.awaitHealth(protocol, b, Unhealthy)
		if protocol == TCP && ask(flow, patience) != "b" {
			t.Error("an established flow ended when all checks failed")
		}
	})
}

func (r *rig) serveHTTP(backend Backend, overTLS bool, handler http.HandlerFunc) {
	server := &httptest.Server{Listener: r.listen(backend), Config: &http.Server{Handler: handler}}
	if overTLS {
		server.StartTLS()
	} else {
		server.Start()
	}
	r.t.Cleanup(server.Close)
}

func TestHTTPChecks(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind     CheckKind
		answer   int
		accepted []int
		want     Health
	}{
		"200":                        {CheckHTTP, 200, nil, Healthy},
		"200 over TLS":               {CheckHTTPS, 200, nil, Healthy},
		"only 200 passes by default": {CheckHTTP, 204, nil, Unhealthy},
		"an accepted class":          {CheckHTTP, 302, []int{2, 3}, Healthy},
		"an accepted status":         {CheckHTTP, 404, []int{404}, Healthy},
		"another class":              {CheckHTTP, 503, []int{2, 3}, Unhealthy},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, hurried)
			backend := r.newBackend()
			r.serveHTTP(backend, test.kind == CheckHTTPS, func(w http.ResponseWriter, request *http.Request) {
				from, _, _ := net.SplitHostPort(request.RemoteAddr)
				got := fmt.Sprintln(request.Method, request.Host, request.URL, from)
				if want := fmt.Sprintln("HEAD shop.example /healthz?full=1", r.loopback.ProbeSource()); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
				w.WriteHeader(test.answer)
			})
			elsewhere := Backend{Address: netip.AddrPortFrom(backend.Address.Addr(), 18082), Weight: 1}
			r.balance(Listener{Protocol: TCP, Check: HealthCheck{
				Kind: test.kind, Port: backend.Address.Port(), Method: "HEAD", Host: "shop.example", Path: "/healthz?full=1", Statuses: test.accepted,
			}}, elsewhere)
			r.awaitHealth(TCP, elsewhere, test.want)
		})
	}
}

func TestHealthChangesAtTheThresholdsAndOutlastsUpdates(t *testing.T) {
	t.Parallel()
	r := newRig(t, hurried)
	backend, checks := r.newBackend(), make(chan chan int)
	r.serveHTTP(backend, false, func(w http.ResponseWriter, _ *http.Request) {
		status := make(chan int)
		select {
		case checks <- status:
			w.WriteHeader(<-status)
		case <-t.Context().Done():
		}
	})
	listener := Listener{Protocol: TCP, Check: HealthCheck{Kind: CheckHTTP, HealthyThreshold: 2, UnhealthyThreshold: 3, Timeout: patience}}
	r.balance(listener, backend)
	check := <-checks
	for i, step := range []struct {
		status int
		want   Health
	}{
		{200, HealthUnknown}, {200, Healthy}, {500, Healthy}, {500, Healthy}, {200, Healthy},
		{500, Healthy}, {500, Healthy}, {500, Unhealthy}, {200, Unhealthy}, {200, Healthy},
	} {
		check <- step.status
		check = <-checks // The next check begins only when the last has been counted.
		r.balance(listener, backend)
		if got := r.health(TCP, backend); got != step.want {
			t.Errorf("after check %d health is %q, want %q", i, got, step.want)
		}
	}
	check <- http.StatusOK
}

func TestANewBackendGetsNoFlowBeforeItPasses(t *testing.T) {
	t.Parallel()
	r := newRig(t, Options{})
	r.balance(Listener{Protocol: TCP, Check: HealthCheck{Kind: CheckTCP, HealthyThreshold: 2, Interval: time.Hour}}, r.backend("a", 1))
	r.wantNoAnswer(TCP)
}

func TestATCPCheckCanEndInAReset(t *testing.T) {
	t.Parallel()
	for reset, want := range map[bool]error{true: syscall.ECONNRESET, false: io.EOF} {
		r := newRig(t, Options{})
		backend := r.newBackend()
		socket := r.listen(backend)
		r.balance(Listener{Protocol: TCP, Check: HealthCheck{Kind: CheckTCP, Reset: reset}}, backend)
		conn, err := socket.Accept()
		must(t, err)
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("with Reset %t the check ended in %v", reset, err)
		}
		conn.Close()
	}
}
