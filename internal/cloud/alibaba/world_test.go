package alibaba_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/alibaba"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

const (
	prefix      = "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-"
	backendType = "service.beta.kubernetes.io/backend-type"
	// Ports below 1024 would need root, and node ports lie below those that the kernel hands out.
	webPort, nodePort = 8080, 30080
)

// world is a simulated account.
type world struct {
	*sim.Sim
	t       *testing.T
	network *cloudsim.Loopback
}

// newWorld makes the test parallel.
func newWorld(t *testing.T, options ...cloudsim.Options) *world {
	t.Helper()
	t.Parallel()
	if len(options) == 0 {
		options = append(options, cloudsim.Options{NoTraffic: true})
	}
	account := sim.Start(t, options...)
	return &world{Sim: account, t: t, network: account.Network().(*cloudsim.Loopback)}
}

var withTraffic = cloudsim.Options{Speedup: 40}

// cluster is a driver with its nodes.
type cluster struct {
	*world
	cloud.Driver
	config cloud.Config
	nodes  []cloud.Node
}

// host returns a cluster with no allowance.
func (w *world) host(id string, nodes int, changes ...func(*cloud.Config)) *cluster {
	c := &cluster{world: w, config: cloud.Config{
		Settings: w.Settings(), Cluster: cloud.Cluster{ID: id, PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}},
		Credentials: func() cloud.Credentials { return w.Credentials() },
	}}
	for _, change := range changes {
		change(&c.config)
	}
	for i := range nodes {
		c.addNode(fmt.Sprint(id, i))
	}
	c.restart()
	return c
}

func (w *world) tenant(id string, nodes int, allowance v1alpha1.CloudAllowance) *cluster {
	return w.host(id, nodes, func(config *cloud.Config) { config.Cluster.Allowance = &allowance })
}

func (c *cluster) restart() { c.Driver = must(alibaba.New(c.config)) }

func (c *cluster) addNode(name string) *cloud.Node {
	addresses := []netip.Addr{c.network.NewHost()}
	providerID := c.AddMachine(cloudsim.Machine{Name: name, Addresses: addresses})
	c.nodes = append(c.nodes, cloud.Node{Machine: cloud.Machine{Name: name, ProviderID: providerID, Addresses: addresses}, Ready: true})
	return &c.nodes[len(c.nodes)-1]
}

// newService takes annotations as name=value, with the vendor's prefix left out.
func newService(name string, annotations ...string) cloud.Service {
	s := cloud.Service{Service: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: uuid.NewUUID(), Annotations: map[string]string{}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
	}}
	addPort(s, corev1.ProtocolTCP, webPort, nodePort)
	annotate(s, annotations...)
	return s
}

func reusing(id, name string, annotations ...string) cloud.Service {
	return newService(name, append([]string{"id=" + id, "force-override-listeners=true"}, annotations...)...)
}

func addPort(s cloud.Service, protocol corev1.Protocol, port, nodePort int32) {
	s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{
		Name: fmt.Sprint("p", len(s.Spec.Ports)), Protocol: protocol, Port: port, NodePort: nodePort, TargetPort: intstr.FromInt32(9000),
	})
}

func onPort(s cloud.Service, offset int32) cloud.Service {
	s.Spec.Ports[0].Port, s.Spec.Ports[0].NodePort = webPort+offset, nodePort+offset
	return s
}

// annotate removes an annotation that has no "=".
func annotate(s cloud.Service, annotations ...string) {
	for _, annotation := range annotations {
		name, value, set := strings.Cut(annotation, "=")
		if !strings.Contains(name, "/") {
			name = prefix + name
		}
		if s.Annotations[name] = value; !set {
			delete(s.Annotations, name)
		}
	}
}

func addPod(s *cloud.Service, node string, address netip.Addr) {
	s.Endpoints = append(s.Endpoints, cloud.Endpoint{Node: node, Address: address, Ports: map[string]int32{"p0": 9000}})
}

// removal has nothing but the Service's identity.
func removal(s cloud.Service) cloud.Service {
	return cloud.Service{Remove: true, Service: &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, UID: s.UID}}}
}

// try writes the Services' status as the controller does.
func (c *cluster) try(ctx context.Context, services ...cloud.Service) []cloud.Outcome {
	var mu sync.Mutex
	reports := map[types.UID][]cloud.Outcome{}
	c.Balance(ctx, services, c.nodes, func(uid types.UID, outcome cloud.Outcome) {
		mu.Lock()
		defer mu.Unlock()
		reports[uid] = append(reports[uid], outcome)
	})
	var outcomes []cloud.Outcome
	for _, s := range services {
		if len(reports[s.UID]) != 1 {
			c.t.Fatalf("%s was reported %d times", s.Name, len(reports[s.UID]))
		}
		outcome := reports[s.UID][0]
		if outcomes = append(outcomes, outcome); outcome.Ingress != nil {
			s.Status.LoadBalancer.Ingress = outcome.Ingress
		}
	}
	return outcomes
}

// sync requires success, and returns the first Service's outcome.
func (c *cluster) sync(services ...cloud.Service) cloud.Outcome {
	c.t.Helper()
	outcomes := c.try(c.t.Context(), services...)
	for i, outcome := range outcomes {
		if outcome.Err != nil {
			c.t.Fatalf("%s: %v", services[i].Name, outcome.Err)
		}
	}
	return outcomes[0]
}

// refuses requires a refusal that has the words, and that nothing is written.
func (c *cluster) refuses(s cloud.Service, words string) cloud.Outcome {
	c.t.Helper()
	c.Journal().Reset()
	outcome := c.try(c.t.Context(), s)[0]
	isRefusal(c.t, outcome.Err, words)
	equal(c.t, c.Journal().Writes(), nil)
	return outcome
}

// rests requires that the Services cost no call, and a new driver no write.
func (c *cluster) rests(services ...cloud.Service) {
	c.t.Helper()
	equal(c.t, c.calls(func() { equal(c.t, c.sync(services...).Changed, false) }), nil)
	c.restart()
	c.sync(services...)
	equal(c.t, c.Journal().Writes(), nil)
}

func (w *world) calls(work func()) []string {
	w.Journal().Reset()
	work()
	return w.actions()
}

func (w *world) actions() (actions []string) {
	for _, call := range w.Journal().Calls() {
		actions = append(actions, call.Action)
	}
	return actions
}

func (w *world) balancerOf(s cloud.Service) sim.Balancer {
	w.t.Helper()
	for _, b := range w.Balancers() {
		if b.Address.String() == s.Status.LoadBalancer.Ingress[0].IP {
			return b
		}
	}
	w.t.Fatalf("no balancer has the address of %s", s.Name)
	return sim.Balancer{}
}

func (w *world) listenerOf(s cloud.Service) sim.Listener { return w.Listeners(w.balancerOf(s).ID)[0] }
func (w *world) groupOf(s cloud.Service) sim.Group       { return w.Groups(w.balancerOf(s).ID)[0] }

// weights returns those of the members of the Service's first group, by node name or pod address.
func (c *cluster) weights(s cloud.Service) map[string]int {
	weights := map[string]int{}
	for _, m := range c.groupOf(s).Members {
		name := m.ServerID
		for _, node := range c.nodes {
			if c.InstanceID(node.Name) == m.ServerID {
				name = node.Name
			}
		}
		if m.Type == "eni" {
			name = m.ServerIP.String()
		}
		weights[name] = m.Weight
	}
	return weights
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// edit makes a call as a person would, given as "Action Name=value Other=value". It returns the id of a new group.
func (w *world) edit(format string, args ...any) (groupID string) {
	w.t.Helper()
	words, keys := strings.Fields(fmt.Sprintf(format, args...)), cloud.Credentials(w.Credentials())
	client := must(sdk.NewClientWithOptions(sim.Region, sdk.NewConfig(), credentials.NewStaticAKCredentialsProvider(keys.Get("accessKeyID"), keys.Get("accessKeySecret"))))
	client.SetTransport(roundTripper(w.HTTPClient().Transport.RoundTrip))
	client.SetReadTimeout(time.Minute)
	request := requests.NewCommonRequest()
	request.Method, request.Scheme, request.Domain = http.MethodPost, "https", strings.TrimPrefix(w.URL(), "https://")
	if request.ApiName, request.Version = words[0], "2014-05-15"; strings.Contains(words[0], "Route") {
		request.Version = "2016-04-28"
	}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		request.QueryParams[name] = value
	}
	response, err := client.ProcessCommonRequest(request)
	var reply struct{ VServerGroupID string }
	if err == nil {
		err = json.Unmarshal(response.GetHttpContentBytes(), &reply)
	}
	if err != nil {
		w.t.Fatalf("%s: %v", words[0], err)
	}
	return reply.VServerGroupID
}

// outsider makes the machine "legacy", which is in no cluster, and returns it as a list of backends.
func (w *world) outsider() string {
	const name = "legacy"
	w.AddMachine(cloudsim.Machine{Name: name, Addresses: []netip.Addr{w.network.NewHost()}})
	return fmt.Sprintf(`[{"ServerId":%q,"Port":"%d","Weight":"7"}]`, w.InstanceID(name), nodePort)
}

// answerAt makes a server say its name to each TCP connection and UDP packet.
func (w *world) answerAt(address netip.Addr, port uint16, name string) {
	var config net.ListenConfig
	at := netip.AddrPortFrom(address, port).String()
	listener, packets := must(config.Listen(w.t.Context(), "tcp", at)), must(config.ListenPacket(w.t.Context(), "udp", at))
	w.t.Cleanup(func() { listener.Close(); packets.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, name)
			conn.Close()
		}
	}()
	go func() {
		buffer := make([]byte, 64)
		for _, from, err := packets.ReadFrom(buffer); err == nil; _, from, err = packets.ReadFrom(buffer) {
			_, _ = packets.WriteTo([]byte(name), from)
		}
	}()
}

// ask returns the name of the server that answers the nth outside client, or "".
func (w *world) ask(client byte, network string, s cloud.Service) string {
	source := netip.AddrPortFrom(w.network.Outsider(client), 0)
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(source)}
	if network == "udp" {
		dialer.LocalAddr = net.UDPAddrFromAddrPort(source)
	}
	conn, err := dialer.DialContext(w.t.Context(), network, fmt.Sprintf("%s:%d", s.Status.LoadBalancer.Ingress[0].IP, s.Spec.Ports[0].Port))
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	if network == "udp" {
		_, _ = conn.Write([]byte("?"))
	}
	buffer := make([]byte, 64)
	n, _ := conn.Read(buffer)
	return string(buffer[:n])
}

func (w *world) answers(network string, s cloud.Service, name string) {
	w.t.Helper()
	w.eventually(s.Name+" to be answered by "+name, func() bool { return w.ask(1, network, s) == name })
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	if err := wait.PollUntilContextTimeout(w.t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		w.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func reasons(outcome cloud.Outcome) (all []string) {
	for _, warning := range outcome.Warnings {
		all = append(all, warning.Reason)
	}
	return all
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateErrors(), cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func isRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if _, refused := errors.AsType[*cloud.RefusedError](err); !refused || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}
