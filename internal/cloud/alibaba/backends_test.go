package alibaba_test

import (
	"fmt"
	"net/netip"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestNodesLeaveAndReturnWithTheirLabelsAndState(t *testing.T) {
	c, s := newWorld(t).host("blue", 2), newService("web", "remove-unscheduled-backend=on", "backend-label=pool=web, ")
	c.nodes[0].Labels, c.nodes[1].Labels = map[string]string{"pool": "web"}, map[string]string{"pool": "web"}
	changes := []func(*cloud.Node){
		func(n *cloud.Node) { n.Ready = false },
		func(n *cloud.Node) { n.Unschedulable = true },
		func(n *cloud.Node) { n.Labels = map[string]string{"pool": "db"} },
		func(n *cloud.Node) { n.Machine = cloud.Machine{Name: n.Name} },
	}
	for _, label := range []string{
		"service.alibabacloud.com/exclude-node", "service.beta.kubernetes.io/exclude-node", "node-role.kubernetes.io/master",
		"alpha.service-controller.kubernetes.io/exclude-balancer", corev1.LabelNodeExcludeBalancers,
	} {
		changes = append(changes, func(n *cloud.Node) { n.Labels = map[string]string{"pool": "web", label: ""} })
	}
	fit := c.nodes[1]
	for _, change := range changes {
		change(&c.nodes[1])
		c.sync(s)
		equal(t, c.weights(s), map[string]int{"blue0": 100})
		c.nodes[1] = fit
		c.sync(s)
		equal(t, c.weights(s), map[string]int{"blue0": 100, "blue1": 100})
	}
	annotate(s, "remove-unscheduled-backend")
	c.nodes[1].Unschedulable = true
	c.rests(s)

	c.nodes = nil
	equal(t, reasons(c.sync(s)), []string{cloud.ReasonNoBackends})
}

func TestLocalPolicyWeighsNodesByTheirPods(t *testing.T) {
	c, s := newWorld(t).host("blue", 3), newService("web")
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	for i := range byte(103) {
		addPod(&s, c.nodes[min(i/2, 1)].Name, netip.AddrFrom4([4]byte{10, 244, 0, i}))
	}
	c.sync(s)
	equal(t, c.weights(s), map[string]int{"blue0": 2, "blue1": 100})
	s.Endpoints = s.Endpoints[1:]
	equal(t, c.calls(func() { c.sync(s) }), []string{"SetVServerGroupAttribute"})
	equal(t, c.weights(s), map[string]int{"blue0": 1, "blue1": 100})
	c.rests(s)
}

// pod returns the address of a new network interface on the machine, or with "" on none.
func (w *world) pod(machine string) netip.Addr {
	address := w.network.NewHost()
	must(w.AddInterface(machine, address))
	return address
}

func TestPodsAreBackendsByAnnotationOrAccount(t *testing.T) {
	w := newWorld(t, withTraffic)
	c := w.host("blue", 1, func(config *cloud.Config) { config.Settings.Alibaba.BackendType = "eni" })
	s, pod := newService("web"), w.pod("blue0")
	s.Spec.Ports[0].NodePort, s.Spec.Ports[0].TargetPort = 0, intstr.FromString("http")
	addPod(&s, "blue0", pod)
	w.answerAt(pod, 9000, "pod")
	equal(t, *c.sync(s).Ingress[0].IPMode, corev1.LoadBalancerIPModeProxy)
	equal(t, c.weights(s), map[string]int{pod.String(): 100})
	c.answers("tcp", s, "pod")
	c.rests(s)

	annotate(s, backendType+"=ecs")
	s.Spec.Ports[0].NodePort = nodePort
	c.sync(s)
	equal(t, c.weights(s), map[string]int{"blue0": 100})
}

func TestIPv6ServiceLeadsToTheIPv6AddressesOfItsPods(t *testing.T) {
	w := newWorld(t)
	w.host("red", 1)
	c := w.tenant("blue", 1, v1alpha1.CloudAllowance{})
	v4, v6, foreign := w.network.NewHost(), netip.MustParseAddr("fd00::1"), netip.MustParseAddr("fd00::2")
	must(w.AddInterface("blue0", v4, v6))
	must(w.AddInterface("red0", w.network.NewHost(), foreign))
	single, dual := newService("single", backendType+"=eni"), newService("dual", backendType+"=eni", "ip-version=ipv6")
	single.Spec.IPFamilies, dual.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}, []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	single.Spec.LoadBalancerSourceRanges = []string{"2001:db8::/32"}
	addPod(&single, "blue0", v6)
	addPod(&single, "blue0", foreign)
	addPod(&dual, "blue0", v4)
	addPod(&dual, "blue0", v6)
	c.sync(single, dual)
	equal(t, []any{c.balancerOf(single).IPVersion, c.weights(single), c.weights(dual)}, []any{"ipv6", map[string]int{v6.String(): 100}, map[string]int{v4.String(): 100}})

	annotate(dual, "backend-ip-version=IPv6")
	c.sync(dual)
	equal(t, c.weights(dual), map[string]int{v6.String(): 100})
	c.rests(single, dual)

	annotate(dual, "ip-version")
	c.refuses(dual, "only an IPv6 load balancer")
	id, _ := w.lend()
	single.UID, single.Status = "another", corev1.ServiceStatus{}
	annotate(single, "id="+id, "force-override-listeners=true")
	w.host("host", 1).refuses(single, `has "ipv4", not "ipv6"`)
}

func TestPodsOfOthersAreLeftOut(t *testing.T) {
	w := newWorld(t)
	w.host("red", 1)
	granted := w.pod("")
	c := w.tenant("blue", 1, v1alpha1.CloudAllowance{PodCIDRs: []v1alpha1.CIDR{v1alpha1.CIDR(granted.String() + "/32")}})
	s, own := newService("web", backendType+"=ENI"), w.pod("blue0")
	for _, address := range []netip.Addr{own, granted, w.pod("red0"), w.pod(""), w.network.NewHost()} {
		addPod(&s, "blue0", address)
	}
	equal(t, reasons(c.sync(s)), []string{"BackendsLeftOut"})
	equal(t, c.weights(s), map[string]int{own.String(): 100, granted.String(): 100})
	c.rests(s)
}

func TestPodsOnVirtualNodesJoinTheNodes(t *testing.T) {
	c, s := newWorld(t).host("blue", 1), newService("web")
	c.nodes = append(c.nodes, cloud.Node{Machine: cloud.Machine{Name: "virtual"}, Labels: map[string]string{"type": "virtual-kubelet"}})
	pod := c.pod("")
	addPod(&s, "virtual", pod)
	addPod(&s, "blue0", c.pod("blue0"))
	equal(t, c.sync(s).Warnings, nil)
	equal(t, c.weights(s), map[string]int{"blue0": 100, pod.String(): 100})
	c.nodes[1].Ready = true
	c.rests(s)
}

func TestStoppedMachineKeepsNoOtherOut(t *testing.T) {
	c, s := newWorld(t).host("blue", 2), newService("web")
	c.nodes[0].ProviderID = ""
	c.StopMachine("blue1")
	equal(t, reasons(c.sync(s)), []string{"BackendsLeftOut"})
	equal(t, c.weights(s), map[string]int{"blue0": 100})
	equal(t, c.calls(func() { c.sync(s) }), []string{"DescribeInstances"})

	c.AddMachine(cloudsim.Machine{Name: "blue1", Addresses: c.nodes[1].Addresses})
	c.sync(s)
	equal(t, c.weights(s), map[string]int{"blue0": 100, "blue1": 100})
	c.rests(s)
}

func TestAllNodesAreReplacedAtTheQuota(t *testing.T) {
	const nodes = 45
	c, s := newWorld(t).host("blue", nodes), newService("web")
	addPort(s, corev1.ProtocolTCP, webPort+1, nodePort+1)
	c.SetQuotas(func(q *sim.Quotas) { q.BackendsPerBalancer = 2 * nodes })
	c.sync(s)
	id := c.balancerOf(s).ID
	var shrank atomic.Bool
	c.Faults().AfterWrite(func(cloudsim.Call) {
		for _, g := range c.Groups(id) {
			shrank.CompareAndSwap(false, len(g.Members) < nodes)
		}
	})
	c.nodes = nil
	want := map[string]int{}
	for i := range nodes {
		want[c.addNode(fmt.Sprint("new", i)).Name] = 100
	}
	c.sync(s)
	equal(t, []any{c.weights(s), shrank.Load()}, []any{want, false})

	c.Faults().Clear()
	s.Spec.Ports[0].NodePort += 100
	c.sync(s)
	equal(t, len(c.Groups(id)), 2)
	c.rests(s)
}

func TestOutsideBackendsAreKept(t *testing.T) {
	c, s := newWorld(t).host("blue", 2), newService("web")
	addPort(s, corev1.ProtocolTCP, webPort+1, nodePort+1)
	c.sync(s)
	c.edit("AddVServerGroupBackendServers VServerGroupId=%s BackendServers=%s", c.groupOf(s).ID, c.outsider())
	c.nodes = c.nodes[:1]
	c.sync(s)
	equal(t, c.weights(s), map[string]int{"blue0": 100, c.InstanceID("legacy"): 7})

	// The driver has not been told to look again.
	s.Spec.Ports = s.Spec.Ports[1:]
	c.sync(s)
	equal(t, []any{c.weights(s), len(c.Listeners(c.balancerOf(s).ID))}, []any{map[string]int{c.InstanceID("legacy"): 7}, 1})
	c.rests(s)
}

func TestFailingServiceLosesTheMachinesThatItsTenantHasGivenBack(t *testing.T) {
	w := newWorld(t)
	// The first is refused by the driver, and the second by the cloud.
	for i, bad := range []string{"scheduler=fair", "spec=slb.s9.huge"} {
		c := w.tenant(fmt.Sprint("tenant", i), 2, v1alpha1.CloudAllowance{})
		stays, goes := c.nodes[0].Name, c.nodes[1].Name
		byNode, byPod, pod := newService("nodes", "spec=slb.s1.small"), newService("pods", "spec=slb.s1.small", backendType+"=eni"), w.pod(stays)
		addPod(&byPod, stays, pod)
		addPod(&byPod, goes, w.pod(goes))
		c.sync(byNode, byPod)

		c.nodes = c.nodes[:1]
		c.restart()
		for _, s := range []cloud.Service{byNode, byPod} {
			s.Service = s.DeepCopy()
			s.Status = corev1.ServiceStatus{}
			annotate(s, bad)
			if c.try(t.Context(), s)[0].Err == nil {
				t.Fatalf("%s was accepted", bad)
			}
		}
		equal(t, []map[string]int{c.weights(byNode), c.weights(byPod)}, []map[string]int{{stays: 100}, {pod.String(): 100}})
	}
}

func TestEvictionNeedsNoServiceAndSparesWhatIsOthers(t *testing.T) {
	w := newWorld(t)
	id, allowance := w.lend()
	allowance.PodCIDRs = []v1alpha1.CIDR{"10.244.0.0/16"}
	c, red, theirs := w.tenant("blue", 2, allowance), w.host("red", 1), onPort(reusing(id, "theirs"), 1)
	own, borrowed, pods, pod := newService("own"), reusing(id, "borrowed"), newService("pods", backendType+"=eni"), w.pod("blue0")
	addPod(&pods, "blue0", pod)
	addPod(&pods, "blue1", w.pod("blue1"))
	c.sync(own, borrowed, pods)
	c.route(c.routes()...)
	red.sync(theirs)
	red.route(route(red.nodes[0], "10.244.9.0/24"))
	c.edit("AddVServerGroupBackendServers VServerGroupId=%s BackendServers=%s", c.groupOf(own).ID, c.outsider())

	c.restart()
	evict := func() {
		equal(t, c.Evict(t.Context(), []cloud.Machine{c.nodes[0].Machine}), nil)
	}
	evict()
	equal(t, []map[string]int{c.weights(own), c.weights(borrowed), c.weights(pods)},
		[]map[string]int{{"blue0": 100, w.InstanceID("legacy"): 7}, {"blue0": 100}, {pod.String(): 100}})
	equal(t, w.hops(sim.RouteTableID), map[string]string{"10.244.0.0/24": w.InstanceID("blue0"), "10.244.9.0/24": w.InstanceID("red0")})
	equal(t, c.calls(evict), nil)
	red.rests(theirs)
}
