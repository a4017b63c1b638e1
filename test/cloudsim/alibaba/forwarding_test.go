package alibaba_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const frontPort = 19517

// backend is a machine that answers HTTP with its name.
type backend struct {
	id      string
	address netip.AddrPort
	sick    atomic.Bool
}

func (b *backend) weighing(weight int) string { return member(b.id, int(b.address.Port()), weight) }

func (a *account) backend(name string) *backend {
	id, address := a.machine(name)
	socket := must(new(net.ListenConfig).Listen(a.t.Context(), "tcp", netip.AddrPortFrom(address, 0).String()))
	b := &backend{id: id, address: netip.MustParseAddrPort(socket.Addr().String())}
	server := &http.Server{ReadHeaderTimeout: time.Hour, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" && b.sick.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, name)
	})}
	go server.Serve(socket) //nolint:errcheck // It ends with Close.
	a.t.Cleanup(func() { _ = server.Close() })
	return b
}

// service is a started listener with a group of its own.
type service struct {
	*account
	listener, group string
	frontend        netip.AddrPort
	scheme          string
}

func (a *account) service(protocol, settings string, members ...string) *service {
	lb := a.balancer()
	stored, _ := a.Balancer(lb)
	s := &service{account: a, group: a.group(lb, members...), frontend: netip.AddrPortFrom(stored.Address, frontPort), scheme: "http"}
	s.listener = a.listener(protocol, lb, frontPort, "VServerGroupId="+s.group, settings)
	a.do("StartLoadBalancerListener %s", s.listener)
	return s
}

// answers counts who answers six new connections. Those that fail count for "nobody".
func (s *service) answers(from netip.Addr) map[string]int {
	trust := &tls.Config{RootCAs: s.HTTPClient().Transport.(*http.Transport).TLSClientConfig.RootCAs, ServerName: "web.example"}
	client := http.Client{Transport: &http.Transport{DialContext: cloudsim.TCP.Dialer(from).DialContext, DisableKeepAlives: true, TLSClientConfig: trust}}
	counts := map[string]int{}
	for range 6 {
		response, err := client.Do(must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.scheme+"://"+s.frontend.String(), nil)))
		if err != nil {
			counts["nobody"]++
			continue
		}
		counts[string(must(io.ReadAll(response.Body)))]++
		_ = response.Body.Close()
	}
	return counts
}

func (s *service) awaitHealth(want ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the health is ", want), func() bool {
		var got []string
		for _, server := range read[slb.DescribeHealthStatusResponse](s.account, "DescribeHealthStatus %s", s.listener).BackendServers.BackendServer {
			got = append(got, server.ServerHealthStatus)
		}
		return fmt.Sprint(got) == fmt.Sprint(want)
	})
}

const unchecked = "HealthCheckSwitch=off"

func only(name string) map[string]int { return map[string]int{name: 6} }

func TestOnlyARunningListenerOfAnActiveBalancerForwards(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s, client := a.service("TCP", unchecked, a.backend("one").weighing(1)), a.loopback.Outsider(1)
	status := "SetLoadBalancerStatus LoadBalancerId=" + a.Balancers()[0].ID + " LoadBalancerStatus="
	for _, step := range [][2]string{
		{status + "inactive", "nobody"}, {status + "active", "one"},
		{"StopLoadBalancerListener " + s.listener, "nobody"}, {"StartLoadBalancerListener " + s.listener, "one"},
		{"DeleteLoadBalancerListener " + s.listener, "nobody"},
		{"CreateLoadBalancerTCPListener Bandwidth=-1 VServerGroupId=" + s.group + " " + s.listener + " " + unchecked, "nobody"},
	} {
		a.do("%s", step[0])
		equal(t, s.answers(client), only(step[1]))
	}
}

func TestWeightsAndSchedulersShareTheConnections(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	members := []string{a.backend("heavy").weighing(2), a.backend("light").weighing(1), a.backend("idle").weighing(0)}
	client := a.loopback.Outsider(1)
	equal(t, a.service("TCP", unchecked, members...).answers(client), map[string]int{"heavy": 4, "light": 2})
	equal(t, a.service("TCP", unchecked+" Scheduler=rr", members...).answers(client), map[string]int{"heavy": 3, "light": 3})
	equal(t, a.service("TCP", unchecked+" Scheduler=sch", members...).answers(client), only("heavy"))
	equal(t, a.service("TCP", unchecked+" PersistenceTimeout=3600", members...).answers(client), only("heavy"))
}

func TestOnlyHealthyBackendsGetConnections(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	one, two, client := a.backend("one"), a.backend("two"), a.loopback.Outsider(1)
	silent, _ := a.machine("silent")
	byConnection := a.service("TCP", "", one.weighing(1), member(silent, frontPort, 1))
	byConnection.awaitHealth("normal", "abnormal")
	equal(t, byConnection.answers(client), only("one"))

	byRequest := a.service("TCP", "HealthCheckType=http HealthCheckURI=/healthz", one.weighing(1), two.weighing(1))
	byRequest.awaitHealth("normal", "normal")
	one.sick.Store(true)
	byRequest.awaitHealth("abnormal", "normal")
	equal(t, byRequest.answers(client), only("two"))
	a.do("SetLoadBalancerTCPListenerAttribute %s HealthCheckHttpCode=http_2xx,http_5xx", byRequest.listener)
	byRequest.awaitHealth("normal", "normal")
	a.StopMachine("two")
	byRequest.awaitHealth("normal", "abnormal")
	equal(t, byRequest.answers(client), only("one"))

	a.do("SetLoadBalancerTCPListenerAttribute %s HealthCheckConnectPort=%d", byConnection.listener, frontPort)
	byConnection.awaitHealth("abnormal", "abnormal")
	a.do("StopLoadBalancerListener %s", byConnection.listener)
	byConnection.awaitHealth("unavailable", "unavailable")
}

func TestAccessListsAdmitAndShutOut(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	list, listed, other := a.AddAccessList(), a.loopback.Outsider(1), a.loopback.Outsider(2)
	web := a.backend("web").weighing(1)
	white := a.service("TCP", unchecked+" AclStatus=on AclType=white AclId="+list, web)
	black := a.service("TCP", unchecked+" AclStatus=on AclType=black AclId="+list, web)
	equal(t, white.answers(listed), only("nobody"))
	equal(t, black.answers(listed), only("web"))

	a.do(`AddAccessControlListEntry AclId=%s AclEntrys=[{"entry":"%s/32"}]`, list, listed)
	equal(t, white.answers(listed), only("web"))
	equal(t, white.answers(other), only("nobody"))
	equal(t, black.answers(listed), only("nobody"))
	equal(t, black.answers(other), only("web"))
}

func TestABackendReachesItselfOnlyOnLayerSeven(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	self := a.backend("self")
	transport := a.service("TCP", unchecked, self.weighing(1), a.backend("other").weighing(1))
	equal(t, transport.answers(self.address.Addr()), map[string]int{"nobody": 3, "other": 3})

	secure := a.service("HTTPS", "HealthCheck=on HealthCheckURI=/healthz IdleTimeout=60 ServerCertificateId="+must(a.AddCertificate("web.example")), self.weighing(1))
	secure.scheme = "https"
	eventually(t, "the backend answers itself over TLS", func() bool { return maps.Equal(secure.answers(self.address.Addr()), only("self")) })
}

func TestIdleConnectionIsClosed(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	s := a.service("TCP", unchecked+" EstablishedTimeout=10", a.backend("web").weighing(1))
	began := time.Now()
	// On a busy machine the reset can arrive before the dial returns.
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.frontend.String())
	if err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, err = conn.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) || time.Since(began) < 10*time.Second/speedup {
		t.Errorf("after %s, reading ended with %v", time.Since(began), err)
	}
}

func TestDatagramsReachAnInterfacesSecondaryAddress(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	pod := a.loopback.NewHost()
	card := must(a.AddInterface("", a.loopback.NewHost(), pod))
	socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: pod.AsSlice()}))
	defer socket.Close()
	s := a.service("UDP", "", fmt.Sprintf(`{"ServerId":%q,"Type":"eni","ServerIp":"%s","Port":%d}`, card, pod, socket.LocalAddr().(*net.UDPAddr).Port))
	s.awaitHealth("normal")
	conn := must(new(net.Dialer).DialContext(t.Context(), "udp", s.frontend.String()))
	defer conn.Close()
	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	// Health checks arrive on the same socket.
	for received := make([]byte, 4); string(received) != "ping"; must(socket.Read(received)) {
		must(conn.Write([]byte("ping")))
	}
}
