package alibaba_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

// lend makes a balancer of the user's, and returns an allowance for it.
func (w *world) lend() (string, v1alpha1.CloudAllowance) {
	id := must(w.AddBalancer(sim.Balancer{Name: "theirs", Tags: sim.Tags{"team": "ops"}})).ID
	return id, v1alpha1.CloudAllowance{LoadBalancers: []string{id}}
}

func (w *world) listenOutside(id string) {
	w.edit("CreateLoadBalancerTCPListener LoadBalancerId=%s ListenerPort=8080 BackendServerPort=80 Bandwidth=-1 Description=mine", id)
}

func TestSharedBalancerIsAsItWasAfterItsLastUser(t *testing.T) {
	w := newWorld(t)
	id, allowance := w.lend()
	blue, red, before := w.tenant("blue", 1, allowance), w.tenant("red", 1, allowance), w.Snapshot()
	first, second, third := reusing(id, "first", "name=ours"), onPort(reusing(id, "second", "name=other"), 1), onPort(reusing(id, "third"), 2)
	first.Spec.LoadBalancerSourceRanges = ranges(0, 2)
	blue.sync(first)
	equal(t, reasons(blue.sync(second)), []string{"SetLoadBalancerNameFailed"})
	red.sync(third)
	equal(t, []string{w.balancerOf(first).Name, w.balancerOf(first).Tags["kubernetes.reused.by.user"]}, []string{"ours", "true"})
	blue.rests(first, second)

	blue.config.Cluster.Allowance = &v1alpha1.CloudAllowance{}
	blue.restart()
	blue.refuses(first, "may not use")
	equal(t, blue.Prune(t.Context(), sets.New(second.UID)), nil)
	equal(t, []any{len(w.Listeners(id)), w.balancerOf(first).Name}, []any{2, "theirs"})
	blue.sync(removal(second))
	equal(t, w.balancerOf(first).Tags["kubernetes.reused.by.user"], "true")
	red.rests(third)
	equal(t, red.Prune(t.Context(), nil), nil)
	equal(t, w.Snapshot(), before)
}

func TestNameThatCannotBeRecordedStays(t *testing.T) {
	c, name := newWorld(t).host(strings.Repeat("c", 36), 1), strings.Repeat("n", 80)
	s := reusing(must(c.AddBalancer(sim.Balancer{Name: name})).ID, "web", "name=ours")
	equal(t, []any{reasons(c.sync(s)), c.balancerOf(s).Name}, []any{[]string{"SetLoadBalancerNameFailed"}, name})
}

func TestClusterMayBeNamedAsNoTagValueMayStart(t *testing.T) {
	c := newWorld(t).host("aliyun-prod", 1)
	id, _ := c.lend()
	before, own, borrowed := c.Snapshot(), newService("own"), reusing(id, "borrowed", "name=ours")
	c.sync(own, borrowed)
	equal(t, c.balancerOf(own).Tags["ack.aliyun.com"], "_aliyun-prod")
	equal(t, strings.HasPrefix(c.balancerOf(borrowed).Tags["kubenest.io/former-name"], "_aliyun-prod/"), true)
	c.rests(own, borrowed)
	equal(t, c.Prune(t.Context(), nil), nil)
	equal(t, c.Snapshot(), before)
}

func TestReuseTagOfAnotherControllerStays(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	s := reusing(must(c.AddBalancer(sim.Balancer{Tags: sim.Tags{"kubernetes.reused.by.user": "true"}})).ID, "web")
	before := c.Snapshot()
	c.sync(s)
	c.sync(removal(s))
	equal(t, c.Snapshot(), before)
}

func TestListenersOfAReusedBalancerAreLeftAloneUnlessOverridden(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	id, _ := c.lend()
	c.listenOutside(id)
	s := newService("web", "id="+id)
	equal(t, reasons(c.sync(s)), []string{"PartlyApplied"})
	equal(t, []any{c.listenerOf(s).Description, c.weights(s)}, []any{"mine", map[string]int{"blue0": 100}})
	c.rests(s)

	annotate(s, "force-override-listeners=True")
	equal(t, c.sync(s).Warnings, nil)
	equal(t, c.listenerOf(s).GroupID, c.groupOf(s).ID)
}

func TestPortOfAnotherServiceIsNeverTaken(t *testing.T) {
	w := newWorld(t, withTraffic)
	id, allowance := w.lend()
	blue, host, first := w.tenant("blue", 1, allowance), w.host("host", 1), reusing(id, "web")
	w.answerAt(blue.nodes[0].Addresses[0], nodePort, "first")
	// The host has seen the port free.
	moving := onPort(reusing(id, "moving"), 1)
	host.sync(moving)
	blue.sync(first)

	twin := reusing(id, "web")
	twin.UID = first.UID
	host.refuses(onPort(moving, 0), "belongs to another Service")
	host.refuses(twin, "belongs to another Service")
	equal(t, blue.refuses(reusing(id, "second"), "belongs to another Service").Ingress, nil)
	blue.refuses(newService("third", "id="+id), "belongs to another Service")
	w.answers("tcp", first, "first")

	w.edit("CreateLoadBalancerTCPListener LoadBalancerId=%s ListenerPort=8082 BackendServerPort=80 Bandwidth=-1 Description=k8s/8082/web/shop/vendor", id)
	host.refuses(onPort(moving, 2), "belongs to another Service")
	blue.sync(removal(first))
	host.sync(onPort(moving, 0))
}

func TestForgedIdentityReachesNothingOfAnotherCluster(t *testing.T) {
	w := newWorld(t)
	blue, s := w.tenant("blue", 1, v1alpha1.CloudAllowance{}), newService("web")
	s.Spec.LoadBalancerSourceRanges = ranges(0, 1)
	blue.sync(s)
	red, before := w.host("red", 1), w.Snapshot()
	forged := cloud.Service{Service: s.DeepCopy()}
	red.refuses(forged, "no longer exists")
	red.refuses(reusing(w.balancerOf(s).ID, "web"), "cannot be reused")
	red.refuses(newService("web", "acl-status=on", "acl-type=white", "acl-id="+w.AccessLists()[0].ID), "belongs to a Service")
	red.sync(removal(forged))

	forged.Status = corev1.ServiceStatus{}
	annotate(forged, "additional-resource-tags=ack.aliyun.com=blue")
	red.sync(forged)
	equal(t, len(w.Balancers()), 2)
	equal(t, red.Prune(t.Context(), nil), nil)
	equal(t, w.Snapshot(), before)
}

func TestUnfitBalancerIsNotReused(t *testing.T) {
	w := newWorld(t)
	id, allowance := w.lend()
	c := w.host("blue", 1)
	c.refuses(reusing("lb-unknown", "web"), "does not exist")
	for _, tag := range []string{"kubernetes.do.not.delete", "ack.aliyun.com"} {
		c.refuses(reusing(must(w.AddBalancer(sim.Balancer{Tags: sim.Tags{tag: "x"}})).ID, "web"), "cannot be reused")
	}
	for _, annotation := range []string{"resource-group-id=" + w.AddResourceGroup(), "address-type=intranet", "spec=slb.s3.large"} {
		c.refuses(reusing(id, "web", annotation), "only its owner can change that")
	}
	s := newService("web")
	c.sync(s)
	annotate(s, "id="+id)
	c.refuses(s, "present address")

	allowance.InternalOnly = true
	private := w.tenant("private", 1, allowance)
	private.refuses(reusing(id, "web"), "only internal")
	private.refuses(newService("web"), "only internal")
}

func TestServiceMovesBetweenReusedAndOwn(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	id, _ := c.lend()
	before, s := c.Snapshot(), reusing(id, "web")
	s.Spec.LoadBalancerSourceRanges = ranges(0, 1)
	c.sync(s)
	annotate(s, "id")
	c.sync(s)
	equal(t, []int{len(c.Balancers()), len(c.Listeners(id)), len(c.Balancers()[0].Tags)}, []int{2, 0, 1})
	annotate(s, "id="+id)
	s.Status = corev1.ServiceStatus{}
	c.sync(s)
	equal(t, len(c.Balancers()), 1)
	c.rests(s)
	c.sync(removal(s))
	equal(t, c.Snapshot(), before)
}

func TestListenerWithOutsideBackendsOutlivesTheServiceAndStaysClosed(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	id, _ := c.lend()
	s := reusing(id, "web")
	s.Spec.LoadBalancerSourceRanges = ranges(0, 1)
	c.sync(s)
	c.edit("AddVServerGroupBackendServers VServerGroupId=%s BackendServers=%s", c.groupOf(s).ID, c.outsider())
	c.sync(removal(s))
	equal(t, c.weights(s), map[string]int{c.InstanceID("legacy"): 7})
	equal(t, []any{c.listenerOf(s).AccessListID, c.balancerOf(s).Tags}, []any{c.AccessLists()[0].ID, sim.Tags{"team": "ops"}})
	equal(t, strings.Contains(c.Snapshot(), "k8s/"), false)
	c.rests(removal(s))
	c.sync(reusing(id, "successor"))
}

func TestServiceJoinsAGroupOfTheUsers(t *testing.T) {
	w := newWorld(t)
	id, allowance := w.lend()
	group := w.edit("CreateVServerGroup LoadBalancerId=%s VServerGroupName=shared BackendServers=%s", id, w.outsider())
	allowance.ServerGroups = []string{group}
	blue, red, before := w.tenant("blue", 1, allowance), w.tenant("red", 1, allowance), w.Snapshot()
	s := newService("web", "id="+id, "vgroup-port="+group+":8080")
	blue.sync(s)
	red.sync(s)
	equal(t, blue.weights(s), map[string]int{"blue0": 100, w.InstanceID("red0"): 100, w.InstanceID("legacy"): 7})
	blue.rests(s)
	red.restart()
	equal(t, red.Prune(t.Context(), nil), nil)
	blue.rests(s)

	host := w.host("host", 1)
	blue.sync(onPort(reusing(id, "own"), 1))
	host.refuses(newService("web", "id="+id, "vgroup-port="+w.Groups(id)[1].ID+":8080"), "belongs to a Service")
	host.refuses(newService("web", "id="+id, "vgroup-port=rsp-unknown:8080"), "has no group")
	equal(t, blue.Prune(t.Context(), nil), nil)
	equal(t, w.Snapshot(), before)
}

func (w *world) apiServer(id string, settings cloud.APIServer, allowance v1alpha1.CloudAllowance) *cluster {
	return w.host(id, 2, func(config *cloud.Config) {
		config.Cluster.APIServer, config.Cluster.Allowance, config.Settings.Alibaba.BackendType = &settings, &allowance, "eni"
	})
}

func TestAPIServerBalancerLeadsToExactlyItsNodes(t *testing.T) {
	w := newWorld(t)
	c := w.apiServer("api", cloud.APIServer{Internal: true}, v1alpha1.CloudAllowance{InternalOnly: true})
	c.nodes[0].Labels, c.nodes[1].Ready = map[string]string{corev1.LabelNodeExcludeBalancers: ""}, false
	s := newService("apiserver", "address-type=internet", "id=lb-other", "backend-label=a=b")
	equal(t, *c.sync(s).Ingress[0].IPMode, corev1.LoadBalancerIPModeProxy)
	equal(t, []any{w.balancerOf(s).AddressType, c.weights(s)}, []any{"intranet", map[string]int{"api0": 100, "api1": 100}})
	c.rests(s)
	w.apiServer("public", cloud.APIServer{}, v1alpha1.CloudAllowance{InternalOnly: true}).refuses(s, "spec.exposure.loadBalancer.internal")
}

func TestAPIServerReusesABalancerThatNoServiceThenCan(t *testing.T) {
	w := newWorld(t)
	id, allowance := w.lend()
	w.listenOutside(id)
	c, s, before := w.apiServer("api", cloud.APIServer{Existing: id}, allowance), newService("apiserver"), w.Snapshot()
	w.apiServer("other", cloud.APIServer{Existing: id}, v1alpha1.CloudAllowance{}).refuses(s, "spec.exposure.loadBalancer.existing")
	c.refuses(s, "has a listener already")
	c.sync(onPort(s, 1))
	equal(t, len(w.Listeners(id)), 2)
	w.tenant("blue", 1, allowance).refuses(onPort(reusing(id, "web"), 2), "serves an API server")

	c.config.Cluster.APIServer = nil
	c.restart()
	equal(t, c.Prune(t.Context(), nil), nil)
	equal(t, w.Snapshot(), before)
}
