package azure_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// patience bounds waits that end at once when all is well.
const patience = 30 * time.Second

// listen makes a node answer with its name and the port. All but its health check is a 404, as behind an ingress controller.
func (w *world) listen(node cloud.Node) (hasPods *atomic.Bool) {
	hasPods = new(atomic.Bool)
	for _, port := range []uint16{servicePort, servicePort + 1, nodePort, healthPort} {
		server := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/healthz" || !hasPods.Load() {
				out.WriteHeader(http.StatusNotFound)
			}
			fmt.Fprint(out, node.Name, ":", port)
		})}
		listener := must(new(net.ListenConfig).Listen(w.t.Context(), "tcp", netip.AddrPortFrom(node.Addresses[0], port).String()))(w.t)
		go func() { _ = server.Serve(listener) }()
		w.t.Cleanup(func() { _ = server.Close() })
	}
	return hasPods
}

func (c *cluster) listening() *cluster {
	for _, node := range c.nodes {
		c.listen(node)
	}
	return c
}

// ask returns the answer to one request, or nothing. The simulator resets what it refuses, so a refusal comes at once.
func (w *world) ask(client netip.Addr, address string, port int) string {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s:%d/", address, port), nil)
	if err != nil {
		return ""
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: cloudsim.TCP.Dialer(client).DialContext}).RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	if wait.PollUntilContextTimeout(w.t.Context(), 10*time.Millisecond, patience, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		w.t.Fatalf("never saw %s", what)
	}
}

// answerers are those who answer 30 requests.
func (w *world) answerers(client netip.Addr, address string, port int) []string {
	seen := map[string]bool{}
	for range 30 {
		seen[w.ask(client, address, port)] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func (w *world) reaches(client netip.Addr, address string, port int, want string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("%s answer at %s:%d", want, address, port), func() bool { return w.ask(client, address, port) == want })
}

// answers checks from the Internet that a cluster's first node serves the usual port.
func (c *cluster) answers(addresses ...string) {
	c.t.Helper()
	for _, address := range addresses {
		c.reaches(c.loopback.Outsider(1), address, servicePort, fmt.Sprint(c.nodes[0].Name, ":", servicePort))
	}
}

func (w *world) blocks(client netip.Addr, address string) {
	w.t.Helper()
	equal(w.t, "the answer to "+client.String(), w.ask(client, address, servicePort), "")
}

func TestFloatingIPKeepsThePortAndProxyingUsesTheNodePort(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	for _, test := range []struct {
		service cloud.Service
		mode    corev1.LoadBalancerIPMode
		answer  string
	}{
		{service("floating"), corev1.LoadBalancerIPModeVIP, "red-1:18080"},
		{service("proxied", noFloating), corev1.LoadBalancerIPModeProxy, "red-1:30080"},
	} {
		ingress := c.try(test.service).Ingress[0]
		equal(t, "ipMode", *ingress.IPMode, test.mode)
		c.reaches(c.loopback.Outsider(1), ingress.IP, servicePort, test.answer)
	}
}

func TestTCPAndUDPShareAPort(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	socket := must(new(net.ListenConfig).ListenPacket(t.Context(), "udp", netip.AddrPortFrom(c.nodes[0].Addresses[0], servicePort).String()))(t)
	defer socket.Close()
	dns := edited(service("dns"), func(spec *corev1.ServiceSpec) {
		spec.Ports = append(spec.Ports, corev1.ServicePort{Protocol: corev1.ProtocolUDP, Port: servicePort, NodePort: nodePort})
	})
	address := c.serve(dns)[0]
	c.answers(address)
	equal(t, "probes", len(c.layout().Probes), 1)
	conn := must(cloudsim.UDP.Dialer(c.loopback.Outsider(1)).DialContext(t.Context(), "udp", fmt.Sprint(address, ":", servicePort)))(t)
	defer conn.Close()
	must(conn.Write([]byte("query")))(t)
	succeeds(t, socket.SetReadDeadline(time.Now().Add(patience)))
	got := make([]byte, 5)
	_, _, err := socket.ReadFrom(got)
	succeeds(t, err)
	equal(t, "datagram", string(got), "query")
	c.rests(dns)
}

func TestAppProtocolAloneAsksForNoHTTPProbe(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	web := edited(service("web"), func(spec *corev1.ServiceSpec) { spec.Ports[0].AppProtocol = new("http") })
	address := c.serve(web)[0]
	c.answers(address)
	c.serve(annotated(web, "load-balancer-health-probe-protocol=HTTP"))
	c.eventually("the 404 fail the probe", func() bool { return c.ask(c.loopback.Outsider(1), address, servicePort) == "" })
}

func TestLocalPolicyLeadsOnlyToNodesWithPods(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	c.nodes = append(c.nodes, c.node("red-2"))
	c.listen(c.nodes[1]).Store(true)
	address := c.serve(edited(service("web"), func(spec *corev1.ServiceSpec) {
		spec.ExternalTrafficPolicy, spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, healthPort
	}))[0]
	c.reaches(c.loopback.Outsider(1), address, servicePort, "red-2:18080")
	equal(t, "who answers", c.answerers(c.loopback.Outsider(1), address, servicePort), []string{"red-2:18080"})
}

func TestDistributionFollowsAffinity(t *testing.T) {
	c := newWorld(t).tenant("red")
	c.nodes = append(c.nodes, c.node("red-2"))
	c.listening()
	web, client := service("web"), c.loopback.Outsider(1)
	spreads := func() {
		address := c.serve(web)[0]
		c.eventually("both nodes answer", func() bool {
			return slices.Equal(c.answerers(client, address, servicePort), []string{"red-1:18080", "red-2:18080"})
		})
	}
	spreads()
	address := c.serve(edited(web, func(spec *corev1.ServiceSpec) { spec.SessionAffinity = corev1.ServiceAffinityClientIP }))[0]
	if got := c.answerers(client, address, servicePort); len(got) != 1 || got[0] == "" {
		t.Errorf("with affinity, %q answered", got)
	}
	spreads()
}

func TestTenServicesAtOnceAllAnswer(t *testing.T) {
	c := newWorld(t).tenant("red").listening()
	addresses := c.serve(services(10)...)
	equal(t, "distinct addresses", len(slices.Compact(slices.Sorted(slices.Values(addresses)))), 10)
	c.answers(addresses...)
}
