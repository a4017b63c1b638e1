package alibaba_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestServiceAnswersOnTCPAndUDPAndLeavesNothing(t *testing.T) {
	c := newWorld(t, withTraffic).tenant("blue", 1, v1alpha1.CloudAllowance{})
	before, s := c.Snapshot(), newService("dns")
	addPort(s, corev1.ProtocolUDP, webPort, nodePort)
	c.answerAt(c.nodes[0].Addresses[0], nodePort, "node")
	outcome := c.sync(s)
	equal(t, outcome, cloud.Outcome{Changed: true, Ingress: []corev1.LoadBalancerIngress{{IP: c.Balancers()[0].Address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)}}})
	c.answers("tcp", s, "node")
	c.answers("udp", s, "node")
	c.rests(s)

	s.Spec.Ports = s.Spec.Ports[1:]
	c.sync(s)
	equal(t, []any{len(c.Listeners(c.balancerOf(s).ID)), c.listenerOf(s).Protocol}, []any{1, "udp"})
	equal(t, c.sync(removal(s)), cloud.Outcome{Changed: true})
	equal(t, c.Snapshot(), before)
	c.rests(removal(s))
}

func TestNewBalancerHasTheDefaultsAndMarks(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	s := newService("web", "additional-resource-tags= team = a, ack.aliyun.com=red,Kubernetes.do.not.delete=x,kubenest.io/service=x,")
	s.UID = "01234567-89ab-cdef-0123-456789abcdef"
	equal(t, reasons(c.sync(s)), []string{"PartlyApplied", "PartlyApplied", "PartlyApplied"})
	const name = "a0123456789abcdef0123456789abcde"
	b, l, g := c.balancerOf(s), c.listenerOf(s), c.groupOf(s)
	equal(t, []string{b.Name, b.AddressType, b.InstanceChargeType, b.InternetChargeType, b.IPVersion, b.DeleteProtection, b.ModificationProtectionStatus, b.ModificationProtectionReason},
		[]string{name, "internet", "PayByCLCU", "paybytraffic", "ipv4", "on", "ConsoleProtection", "managed.by.ack"})
	key := b.Tags["kubenest.io/service"]
	equal(t, b.Tags, sim.Tags{"kubernetes.do.not.delete": name, "ack.aliyun.com": "blue", "kubenest.io/service": key, "team": "a"})
	equal(t, []string{l.Description, g.Name, g.Members[0].Description}, []string{"k8s/8080/web/shop/blue/" + key, "k8s/30080/web/shop/blue/" + key, g.Name})
	equal(t, []any{l.Scheduler, l.PersistenceTimeout, l.HealthCheckType, l.HealthyThreshold, l.UnhealthyThreshold, l.HealthCheckInterval, l.HealthCheckConnectTimeout, l.AccessListStatus},
		[]any{"rr", 0, "tcp", 3, 3, 2, 5, "off"})
	equal(t, []any{g.Members[0].Type, g.Members[0].Port, g.Members[0].Weight}, []any{"ecs", nodePort, 100})
}

func TestLongNamesAndSimilarUIDsStayApart(t *testing.T) {
	w := newWorld(t)
	c, id := w.host(strings.Repeat("c", 36), 1), must(w.AddBalancer(sim.Balancer{})).ID
	long := strings.Repeat("n", 62)
	services := []cloud.Service{reusing(id, long+"a"), onPort(reusing(id, long+"b"), 1), newService(long + "c"), newService(long + "d")}
	for i, s := range services {
		s.Namespace, s.UID = long, types.UID(fmt.Sprint("00000000-0000-0000-0000-00000000000", i))
	}
	c.sync(services...)
	equal(t, []int{len(c.Balancers()), len(c.Listeners(id))}, []int{3, 2})
	c.rests(services...)
	c.sync(removal(services[0]), removal(services[2]))
	c.rests(services[1], services[3])
}

func TestAnnotationsChooseThePlaceForGood(t *testing.T) {
	w := newWorld(t)
	vSwitch, group := w.AddVSwitch(1), w.AddResourceGroup()
	address := vSwitch.CIDR.Addr().Next().Next().Next().String()
	c := w.tenant("blue", 1, v1alpha1.CloudAllowance{Subnets: []string{vSwitch.ID}, ResourceGroups: []string{group, sim.ResourceGroupID}, Addresses: []string{address}})
	place := []string{"address-type= Intranet\n", "vswitch-id=" + vSwitch.ID, "master-zoneid=" + sim.Zone(1), "slave-zoneid=" + sim.Zone(0), "resource-group-id=" + group}
	s, plain, six := newService("web", place...), newService("plain", "address-type=intranet"), newService("six", "ip-version=ipv6")
	s.Spec.LoadBalancerIP = address
	c.sync(s, plain, six)
	b := c.balancerOf(s)
	equal(t, []string{b.Address.String(), b.VSwitchID, b.MasterZoneID, b.SlaveZoneID, b.ResourceGroupID}, []string{address, vSwitch.ID, sim.Zone(1), sim.Zone(0), group})
	equal(t, []any{c.balancerOf(plain).VSwitchID, c.balancerOf(six).Address.Is6()}, []any{sim.VSwitchID, true})
	c.rests(s, plain, six)

	for _, change := range []string{"vswitch-id=" + sim.VSwitchID, "master-zoneid=" + sim.Zone(2), "slave-zoneid=" + sim.Zone(2), "resource-group-id=" + sim.ResourceGroupID} {
		annotate(s, change)
		equal(t, c.refuses(s, "cannot change").Ingress, s.Status.LoadBalancer.Ingress)
		annotate(s, place...)
	}
	annotate(plain, "address-type")
	c.refuses(plain, `address-type: the load balancer has "intranet"`)
	annotate(six, "ip-version=ipv4")
	c.refuses(six, `ip-version: the load balancer has "ipv6"`)
}

func TestAttributesFollowTheirAnnotations(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	s := newService("web", "name=first", "charge-type=PayByBandwidth", "bandwidth=5", "persistence-timeout=60")
	c.sync(s)
	equal(t, []any{c.balancerOf(s).Name, c.balancerOf(s).Bandwidth, c.listenerOf(s).PersistenceTimeout}, []any{"first", 5, 60})

	annotate(s, "name=second", "spec=slb.s2.small", "bandwidth=100", "persistence-timeout=0", "delete-protection=off",
		"modification-protection=NonProtection", "additional-resource-tags=team=b")
	c.sync(s)
	b := c.balancerOf(s)
	equal(t, []any{b.Name, b.Spec, b.Bandwidth, c.listenerOf(s).PersistenceTimeout, b.DeleteProtection, b.ModificationProtectionStatus, b.Tags["team"]},
		[]any{"second", "slb.s2.small", 100, 0, "off", "NonProtection", "b"})
	c.rests(s)

	clear(s.Annotations)
	c.rests(s)
	annotate(s, "charge-type=paybytraffic")
	c.sync(s)
	equal(t, c.balancerOf(s).InternetChargeType, "paybytraffic")
	annotate(s, "bandwidth=7")
	c.refuses(s, "bandwidth: it has no effect")
}

func TestBalancerIsOrderedBySpecificationOnlyOnRequest(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	for annotation, spec := range map[string]string{
		"instance-charge-type=paybyspec": "slb.s1.small", "charge-type=paybybandwidth": "slb.s1.small", "spec=slb.s2.small": "slb.s2.small",
	} {
		s := newService("web", annotation)
		c.sync(s)
		equal(t, []string{c.balancerOf(s).InstanceChargeType, c.balancerOf(s).Spec}, []string{"PayBySpec", spec})
		c.rests(s)

		byUse := newService("plain")
		c.sync(byUse)
		annotate(byUse, annotation)
		c.refuses(byUse, "PayByCLCU")
	}
}

func TestListenerSettingsComeAndGo(t *testing.T) {
	w := newWorld(t)
	list := w.AddAccessList()
	c, s := w.tenant("blue", 1, v1alpha1.CloudAllowance{AccessLists: []string{list}}), newService("web")
	c.sync(s)
	plain := c.listenerOf(s)
	settings := []string{
		"scheduler=WRR", "established-timeout=60", "connection-drain=on", "connection-drain-timeout=30", "health-check-flag=on", "health-check-type=http",
		"health-check-uri=/ready", "health-check-domain=shop.example", "health-check-httpcode=http_3xx, http_2xx", "health-check-connect-port=9",
		"healthy-threshold=4", "unhealthy-threshold=5", "health-check-interval=6", "health-check-connect-timeout=7", "acl-status=on", "acl-type=black", "acl-id=" + list,
	}
	born := newService("born", settings...)
	annotate(s, settings...)
	c.sync(s, born)
	for _, l := range []sim.Listener{c.listenerOf(s), c.listenerOf(born)} {
		equal(t, []any{l.Scheduler, l.EstablishedTimeout, l.ConnectionDrainTimeout, l.HealthCheckType, l.HealthCheckURI, l.HealthCheckDomain, l.HealthCheckCodes, l.HealthCheckConnectPort},
			[]any{"wrr", 60, 30, "http", "/ready", "shop.example", "http_2xx,http_3xx", 9})
		equal(t, []any{l.HealthyThreshold, l.UnhealthyThreshold, l.HealthCheckInterval, l.HealthCheckConnectTimeout, l.AccessListType, l.AccessListID}, []any{4, 5, 6, 7, "black", list})
	}
	c.rests(s, born)

	clear(s.Annotations)
	c.sync(s)
	l := c.listenerOf(s)
	equal(t, []any{l.Scheduler, l.ConnectionDrain, l.HealthCheckType, l.HealthCheckConnectPort, l.HealthCheckInterval, l.AccessListStatus},
		[]any{plain.Scheduler, plain.ConnectionDrain, plain.HealthCheckType, 0, plain.HealthCheckInterval, "off"})
	c.rests(s)
}

func TestClientIPAffinityIsKeptByTheListeners(t *testing.T) {
	c := newWorld(t).host("blue", 1)
	s := newService("web")
	addPort(s, corev1.ProtocolUDP, webPort, nodePort)
	s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	s.Spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: new(int32(10800))}}
	c.sync(s)
	l := c.Listeners(c.balancerOf(s).ID)
	equal(t, []any{l[0].PersistenceTimeout, l[1].Scheduler}, []any{3600, "sch"})
	s.Spec.SessionAffinity = corev1.ServiceAffinityNone
	c.sync(s)
	l = c.Listeners(c.balancerOf(s).ID)
	equal(t, []any{l[0].PersistenceTimeout, l[1].Scheduler}, []any{0, "rr"})
}

func TestLayer7ReplacesLayer4AndIsAProxy(t *testing.T) {
	w := newWorld(t)
	certificate := must(w.AddCertificate("shop.example"))
	c, s := w.tenant("blue", 1, v1alpha1.CloudAllowance{Certificates: []string{certificate}}), newService("web")
	addPort(s, corev1.ProtocolTCP, 8443, nodePort+1)
	c.sync(s)
	annotate(s, "protocol-port=HTTPS:8443, http:8080,", "cert-id="+certificate, "health-check-flag=on", "health-check-method=get", "health-check-timeout=9",
		"sticky-session=on", "sticky-session-type=insert", "cookie-timeout=60", "xforwardedfor-proto=on", "xforwardedfor-slbport=on", "xforwardedfor-clientsrcport=on",
		"idle-timeout=30", "request-timeout=90", "http2-enabled=off")
	outcome := c.sync(s)
	equal(t, []any{*outcome.Ingress[0].IPMode, len(outcome.Warnings)}, []any{corev1.LoadBalancerIPModeProxy, 0})
	l := c.Listeners(c.balancerOf(s).ID)
	equal(t, []any{l[0].Protocol, l[0].CookieTimeout, l[0].XForwardedForProto, l[1].Protocol, l[1].CertificateID, l[1].EnableHTTP2, l[1].IdleTimeout},
		[]any{"http", 60, "on", "https", certificate, "off", 30})
	c.rests(s)

	annotate(s, "sticky-session-type=server", "cookie=session", "cookie-timeout", "protocol-port=https:8443")
	equal(t, reasons(c.sync(s)), []string{"PartlyApplied"})
	c.rests(s)
}

func TestHostnameTakesThePlaceOfTheAddress(t *testing.T) {
	c, s := newWorld(t).host("blue", 1), newService("web", "hostname=Shop.example")
	equal(t, c.sync(s).Ingress, []corev1.LoadBalancerIngress{{Hostname: "shop.example"}})
	c.rests(s)
}

func TestOutsideEditsAreRepaired(t *testing.T) {
	c := newWorld(t, withTraffic).host("blue", 1)
	s := newService("web")
	c.answerAt(c.nodes[0].Addresses[0], nodePort, "node")
	c.sync(s)
	id := c.balancerOf(s).ID
	listener, want := "LoadBalancerId="+id+" ListenerPort=8080", c.listenerOf(s).Description
	member := " VServerGroupId=" + c.groupOf(s).ID + ` BackendServers=[{"ServerId":"` + c.InstanceID("blue0") + `","Port":30080,"Weight":0}]`
	for _, edit := range []string{
		"StopLoadBalancerListener " + listener,
		"DeleteLoadBalancerListener " + listener,
		"SetLoadBalancerTCPListenerAttribute Description=tcp_443 HealthCheckConnectPort=1 " + listener,
		"SetVServerGroupAttribute" + member,
		"RemoveVServerGroupBackendServers" + member,
		"UntagResources ResourceType=instance All=true ResourceId.1=" + id,
	} {
		c.answers("tcp", s, "node")
		c.edit("%s", edit)
		c.eventually("the listener to settle", func() bool { return len(c.Listeners(id)) == 0 || c.Listeners(id)[0].Status != "stopping" })
		c.Forget()
		equal(t, c.sync(s).Changed, true)
		equal(t, []any{c.listenerOf(s).Description, c.weights(s), len(c.balancerOf(s).Tags)}, []any{want, map[string]int{"blue0": 100}, 3})
	}
	c.answers("tcp", s, "node")
}

func TestLostBalancerIsNotReplacedUnderAnAddress(t *testing.T) {
	c, s := newWorld(t).host("blue", 1), newService("web", "delete-protection=off")
	c.sync(s)
	c.edit("DeleteLoadBalancer LoadBalancerId=%s", c.balancerOf(s).ID)
	c.Forget()
	equal(t, c.refuses(s, "no longer exists").Ingress, nil)

	// The cloud still knows the token of the first.
	s.Status = corev1.ServiceStatus{}
	c.sync(s)
	equal(t, len(c.Balancers()), 1)
	c.rests(s)
	c.sync(removal(s))
	s.Status = corev1.ServiceStatus{}
	annotate(s, "name=other")
	c.sync(s)
	equal(t, []any{len(c.Balancers()), c.balancerOf(s).Name}, []any{1, "other"})
}
