package azure_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloud/azure"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

const (
	servicePort, nodePort, healthPort = 18080, 30080, 31000

	vendor     = "service.beta.kubernetes.io/azure-"
	internal   = "load-balancer-internal=true"
	noFloating = "disable-load-balancer-floating-ip=true"
	denyRest   = "deny-all-except-load-balancer-source-ranges=true"

	putBalancer, putPool, putGroup = "PUT loadBalancers", "PUT backendAddressPools", "PUT networkSecurityGroups"
	putIP, putRoutes               = "PUT publicIPAddresses", "PUT routeTables"
	deleteBalancer, deleteIP       = "DELETE loadBalancers", "DELETE publicIPAddresses"
)

// world is one simulated subscription.
type world struct {
	*sim.Sim
	t        *testing.T
	loopback *cloudsim.Loopback
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	s := sim.Start(t, cloudsim.Options{Speedup: 50, AsyncDelay: 1})
	return &world{Sim: s, t: t, loopback: s.Network().(*cloudsim.Loopback)}
}

// cluster is a driver with the nodes that it is given.
type cluster struct {
	*world
	cloud.Driver
	config cloud.Config
	nodes  []cloud.Node
}

// tenant returns a cluster with one node and an empty allowance.
func (w *world) tenant(id string, options ...func(*cloud.Config)) *cluster {
	w.t.Helper()
	c := &cluster{world: w, config: cloud.Config{
		Settings: w.Settings(), Cluster: cloud.Cluster{ID: id, Allowance: &v1alpha1.CloudAllowance{}},
		Credentials: func() cloud.Credentials { return w.Credentials() },
	}}
	c.nodes = []cloud.Node{w.node(id + "-1")}
	return c.restart(options...)
}

// restart replaces the driver by one that remembers nothing.
func (c *cluster) restart(options ...func(*cloud.Config)) *cluster {
	c.t.Helper()
	for _, option := range options {
		option(&c.config)
	}
	c.Driver = must(azure.New(c.config))(c.t)
	return c
}

func host(config *cloud.Config) { config.Cluster.Allowance = nil }

func allow(allowance v1alpha1.CloudAllowance) func(*cloud.Config) {
	return func(config *cloud.Config) { config.Cluster.Allowance = &allowance }
}

func allowAddresses(addresses ...string) func(*cloud.Config) {
	return allow(v1alpha1.CloudAllowance{Addresses: addresses})
}

// node adds a machine with an address of each family.
func (w *world) node(name string) cloud.Node {
	v4 := w.loopback.NewHost()
	v6 := w.loopback.Ranges().IPv6.Subnet.Addr().As16()
	copy(v6[14:], v4.AsSlice()[2:])
	machine := cloud.Machine{Name: name, Addresses: []netip.Addr{v4, netip.AddrFrom16(v6)}}
	machine.ProviderID = w.AddMachine(cloudsim.Machine{Name: name, Addresses: machine.Addresses})
	return cloud.Node{Machine: machine, Ready: true}
}

// service has one TCP port. Annotations are key=value, without the vendor's prefix.
func service(name string, annotations ...string) cloud.Service {
	return annotated(cloud.Service{Service: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: uuid.NewUUID(), Annotations: map[string]string{}},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: servicePort, NodePort: nodePort}},
		},
	}}, annotations...)
}

func services(count int, annotations ...string) (all []cloud.Service) {
	for i := range count {
		all = append(all, service(fmt.Sprint("web-", i), annotations...))
	}
	return all
}

func annotated(s cloud.Service, annotations ...string) cloud.Service {
	s.Service = s.DeepCopy()
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		if !strings.Contains(key, "/") {
			key = vendor + key
		}
		s.Annotations[key] = value
	}
	return s
}

func edited(s cloud.Service, edit func(*corev1.ServiceSpec)) cloud.Service {
	s.Service = s.DeepCopy()
	edit(&s.Spec)
	return s
}

func onPort(s cloud.Service, offset int32) cloud.Service {
	return edited(s, func(spec *corev1.ServiceSpec) { spec.Ports[0].Port += offset })
}

func pinned(s cloud.Service, address string) cloud.Service {
	return edited(s, func(spec *corev1.ServiceSpec) { spec.LoadBalancerIP = address })
}

func from(s cloud.Service, ranges ...string) cloud.Service {
	return edited(s, func(spec *corev1.ServiceSpec) { spec.LoadBalancerSourceRanges = ranges })
}

func withFamilies(s cloud.Service, families ...corev1.IPFamily) cloud.Service {
	return edited(s, func(spec *corev1.ServiceSpec) { spec.IPFamilies = families })
}

// removed keeps nothing but the identity.
func removed(s cloud.Service) cloud.Service {
	return cloud.Service{Service: &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, UID: s.UID}}, Remove: true}
}

func markOf(s cloud.Service) string { return ("a" + strings.ReplaceAll(string(s.UID), "-", ""))[:32] }

// balance returns the outcomes in the order of the Services.
func (c *cluster) balance(ctx context.Context, all ...cloud.Service) []cloud.Outcome {
	c.t.Helper()
	var mutex sync.Mutex
	outcomes, reports := make([]cloud.Outcome, len(all)), make([]int, len(all))
	c.Balance(ctx, all, c.nodes, func(uid types.UID, outcome cloud.Outcome) {
		mutex.Lock()
		defer mutex.Unlock()
		i := slices.IndexFunc(all, func(s cloud.Service) bool { return s.UID == uid })
		outcomes[i] = outcome
		reports[i]++
	})
	equal(c.t, "reports for each Service", reports, slices.Repeat([]int{1}, len(all)))
	return outcomes
}

func (c *cluster) try(s cloud.Service) cloud.Outcome {
	c.t.Helper()
	return c.balance(c.t.Context(), s)[0]
}

// serve wants every Service to succeed, and returns the first address of each that has one.
func (c *cluster) serve(all ...cloud.Service) (addresses []string) {
	c.t.Helper()
	for i, outcome := range c.balance(c.t.Context(), all...) {
		if outcome.Err != nil {
			c.t.Fatalf("Service %s: %v\ncalls: %v", all[i].Name, outcome.Err, c.Journal().Writes())
		}
		if !all[i].Remove {
			addresses = append(addresses, outcome.Ingress[0].IP)
		}
	}
	return addresses
}

// refuses wants a refusal that says so much, and no write.
func (c *cluster) refuses(s cloud.Service, says string) {
	c.t.Helper()
	var outcome cloud.Outcome
	writes := c.writesOf(func() { outcome = c.try(s) })
	if _, refused := errors.AsType[*cloud.RefusedError](outcome.Err); !refused || !strings.Contains(outcome.Err.Error(), says) || len(writes) > 0 {
		c.t.Errorf("got the error %v and the writes %v, want none and a refusal with %q", outcome.Err, writes, says)
	}
}

// rests wants no call from a driver that has served the Services, and no write from one that has forgotten them.
func (c *cluster) rests(all ...cloud.Service) {
	c.t.Helper()
	equal(c.t, "calls at rest", c.callsOf(func() { c.serve(all...) }), nil)
	c.Forget()
	equal(c.t, "writes after Forget", c.writesOf(func() { c.serve(all...) }), nil)
}

func (w *world) callsOf(do func()) []string {
	w.Journal().Reset()
	do()
	return each(w.Journal().Calls(), actionOf)
}

func (w *world) writesOf(do func()) []string {
	w.callsOf(do)
	return each(w.Journal().Writes(), actionOf)
}

func each[T, V any](items []T, view func(T) V) (views []V) {
	for _, item := range items {
		views = append(views, view(item))
	}
	return views
}

func reasons(outcome cloud.Outcome) []string {
	return each(outcome.Warnings, func(w cloud.Warning) string { return w.Reason })
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		succeeds(t, err)
		return value
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got the error %v, want one with %q", err, says)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func actionOf(call cloudsim.Call) string { return call.Action }
