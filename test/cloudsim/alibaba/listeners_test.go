package alibaba_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

// listener creates a listener, and returns the parameters that name it.
func (a *account) listener(protocol, balancer string, port int, parameters ...string) string {
	a.t.Helper()
	name := fmt.Sprintf("LoadBalancerId=%s ListenerPort=%d", balancer, port)
	a.do("CreateLoadBalancer%sListener %s Bandwidth=-1 %s", protocol, name, strings.Join(parameters, " "))
	return name
}

func TestListenersOfEachProtocolAreDescribedWithDefaults(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	lb, certificate := a.balancer(), must(a.AddCertificate("web.example"))
	group := a.group(lb)
	a.listener("TCP", lb, 1001, "Description=k8s/1001/web VServerGroupId="+group)
	udp := a.listener("UDP", lb, 1002, "BackendServerPort=53")
	secure := a.listener("HTTPS", lb, 1004, "BackendServerPort=80 HealthCheck=off ServerCertificateId="+certificate)
	plain := a.listener("HTTP", lb, 1003, "ListenerForward=on ForwardPort=1004")

	read[slb.DescribeLoadBalancerListenersResponse](a, "DescribeLoadBalancerListeners")
	all := must(a.slb.DescribeLoadBalancerListeners(slb.CreateDescribeLoadBalancerListenersRequest())).Listeners
	equal(t, all[0], slb.ListenerInDescribeLoadBalancerListeners{
		LoadBalancerId: lb, ListenerPort: 1001, ListenerProtocol: "tcp", Status: "stopped", Description: "k8s/1001/web", VServerGroupId: group,
		Bandwidth: -1, Scheduler: "wrr", AclStatus: "off", AclIds: []string{}, Tags: []slb.Tag{},
		TCPListenerConfig: slb.TCPListenerConfig{
			HealthCheck: "on", HealthCheckSwitch: "on", HealthCheckType: "tcp", HealthCheckHttpCode: "http_2xx", HealthCheckInterval: 2,
			HealthCheckConnectTimeout: 5, HealthyThreshold: 3, UnhealthyThreshold: 3, EstablishedTimeout: 900,
			ConnectionDrain: "off", ProxyProtocolV2Enabled: "false",
		},
	})
	equal(t, []any{all[1].UDPListenerConfig.HealthyThreshold, all[2].HTTPListenerConfig.ForwardPort, all[3].HTTPSListenerConfig.ServerCertificateId}, []any{3, 1004, certificate})
	equal(t, read[slb.DescribeLoadBalancerUDPListenerAttributeResponse](a, "DescribeLoadBalancerUDPListenerAttribute %s", udp).BackendServerPort, 53)
	equal(t, read[slb.DescribeLoadBalancerHTTPListenerAttributeResponse](a, "DescribeLoadBalancerHTTPListenerAttribute %s", plain).IdleTimeout, 15)
	equal(t, read[slb.DescribeLoadBalancerHTTPSListenerAttributeResponse](a, "DescribeLoadBalancerHTTPSListenerAttribute %s", secure).EnableHttp2, "on")
	equal(t, a.attributes(lb).ListenerPortsAndProtocol.ListenerPortAndProtocol[0], slb.ListenerPortAndProtocol{ListenerPort: 1001, ListenerProtocol: "tcp", Description: "k8s/1001/web"})
	a.refuses("404 ListenerNotFound", "DescribeLoadBalancerTCPListenerAttribute %s", udp)

	for id, want := range map[string]int{certificate: 1, "unknown": 0} {
		found := read[slb.DescribeServerCertificatesResponse](a, "DescribeServerCertificates ServerCertificateId=%s", id)
		equal(t, len(found.ServerCertificates.ServerCertificate), want)
	}
}

func TestListenerChangeKeepsTheRestAndTakesZero(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	create := slb.CreateCreateLoadBalancerTCPListenerRequest()
	create.LoadBalancerId, create.ListenerPort, create.BackendServerPort, create.Bandwidth = a.balancer(), "8080", "80", "-1"
	create.HealthCheckInterval, create.PersistenceTimeout, create.HealthCheckConnectPort, create.ProxyProtocolV2Enabled = "7", "60", "81", "true"
	must(a.slb.CreateLoadBalancerTCPListener(create))
	set := slb.CreateSetLoadBalancerTCPListenerAttributeRequest()
	set.LoadBalancerId, set.ListenerPort = create.LoadBalancerId, create.ListenerPort
	set.PersistenceTimeout, set.HealthCheckConnectPort, set.Scheduler = requests.NewInteger(0), "-520", "rr"
	must(a.slb.SetLoadBalancerTCPListenerAttribute(set))

	got := read[slb.DescribeLoadBalancerTCPListenerAttributeResponse](a, "DescribeLoadBalancerTCPListenerAttribute LoadBalancerId=%s ListenerPort=8080", create.LoadBalancerId)
	equal(t, []any{got.HealthCheckInterval, got.ProxyProtocolV2Enabled, got.PersistenceTimeout, got.HealthCheckConnectPort, got.Scheduler}, []any{7, true, 0, 0, "rr"})
	a.refuses("400 InvalidParameter", "SetLoadBalancerTCPListenerAttribute LoadBalancerId=%s ListenerPort=8080 Scheduler=sch", create.LoadBalancerId)
}

func TestBadListenersAreRefused(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	lb := a.balancer()
	existing := a.listener("TCP", lb, 8080, "BackendServerPort=80")
	for want, settings := range map[string][]string{
		"400 InvalidParameter": {
			"Description=" + strings.Repeat("d", 81), "Description=a:b", "Bandwidth=0", "PersistenceTimeout=3601", "EstablishedTimeout=9",
			"HealthyThreshold=1", "UnhealthyThreshold=11", "HealthCheckConnectTimeout=301", "HealthCheckURI=healthz", "Scheduler=RR",
			"HealthCheckHttpCode=200", "AclStatus=on AclType=white AclId=" + a.AddAccessList(a.Network().Ranges().IPv6.Subnet),
		},
		"400 MissingParameter":  {"AclStatus=on", "ConnectionDrain=on"},
		"400 AclNotExist":       {"AclStatus=on AclType=white AclId=acl-x"},
		"404 InvalidParameter":  {"VServerGroupId=rsp-x"},
		"400 VipNotMatchRspool": {"VServerGroupId=" + a.group(a.balancer())},
	} {
		for _, setting := range settings {
			a.refuses(want, "CreateLoadBalancerTCPListener LoadBalancerId=%s ListenerPort=8081 Bandwidth=-1 BackendServerPort=80 %s", lb, setting)
			a.refuses(want, "SetLoadBalancerTCPListenerAttribute %s %s", existing, setting)
		}
	}
	for line, want := range map[string]string{
		"TCPListener Bandwidth=-1":                                                              "400 MissingParameter",
		"TCPListener BackendServerPort=80":                                                      "400 MissingParameter",
		"TCPListener Bandwidth=-1 BackendServerPort=80 healthCheckInterval=51":                  "400 InvalidParameter",
		"TCPListener Bandwidth=-1 BackendServerPort=80 HealthCheckInterval=5":                   "400 UnsupportedParameter",
		"TCPListener Bandwidth=-1 BackendServerPort=80 ListenerPort=8080":                       "400 ListenerAlreadyExists",
		"HTTPListener BackendServerPort=80 HealthCheck=off ListenerPort=8080":                   "400 ListenerAlreadyExists",
		"HTTPListener BackendServerPort=80 HealthCheck=on":                                      "400 MissingParameter",
		"HTTPListener BackendServerPort=80 HealthCheck=off StickySession=on":                    "400 MissingParameter",
		"HTTPListener ListenerForward=on ForwardPort=8080":                                      "400 InvalidParameter",
		"HTTPSListener Bandwidth=-1 BackendServerPort=80 HealthCheck=off ServerCertificateId=x": "400 InvalidParameter.ServerCertificateId",
	} {
		action, parameters, _ := strings.Cut(line, " ")
		a.refuses(want, "CreateLoadBalancer%s LoadBalancerId=%s ListenerPort=8081 %s", action, lb, parameters)
	}
}

func TestSharedPortNeedsTheProtocol(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	lb := a.balancer()
	a.listener("TCP", lb, 5353, "BackendServerPort=53")
	name := a.listener("UDP", lb, 5353, "BackendServerPort=53")
	a.refuses("400 MissingParameter", "DeleteLoadBalancerListener %s", name)
	a.do("DeleteLoadBalancerListener %s ListenerProtocol=tcp", name)
	equal(t, a.Listeners(lb)[0].Protocol, "udp")
}

func TestListenerPassesThroughItsStates(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	lb := a.balancer()
	const wrongState = "400 OperationFailed.ListenerStatusNotSupport"
	name := a.listener("TCP", lb, 8080, "BackendServerPort=80")
	a.refuses(wrongState, "StopLoadBalancerListener %s", name)
	a.next(cloudsim.FailAsync, 0)
	a.do("StartLoadBalancerListener %s", name)
	equal(t, a.Listeners(lb)[0].Status, "stopped")

	a.next(cloudsim.SlowAsync, time.Millisecond)
	a.do("StartLoadBalancerListener %s", name)
	eventually(t, "the listener runs", func() bool { return a.Listeners(lb)[0].Status == "running" })
	a.refuses(wrongState, "StartLoadBalancerListener %s", name)
	a.next(cloudsim.SlowAsync, time.Hour)
	a.do("StopLoadBalancerListener %s", name)
	a.refuses("409 ServiceIsStopping", "StartLoadBalancerListener %s", name)

	slow := a.listener("TCP", lb, 8081, "BackendServerPort=80")
	a.next(cloudsim.SlowAsync, time.Hour)
	a.do("StartLoadBalancerListener %s", slow)
	equal(t, a.Listeners(lb)[1].Status, "starting")
	a.refuses(wrongState, "DeleteLoadBalancerListener %s", slow)
}

func TestListenersAreLimitedAndPaged(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	lb := a.balancer()
	a.listener("TCP", a.balancer(), 1, "BackendServerPort=80")
	for port := 1; port <= 50; port++ {
		a.listener("TCP", lb, port, "BackendServerPort=80")
	}
	a.refuses("400 ListenerNumberOverLimit", "CreateLoadBalancerTCPListener LoadBalancerId=%s ListenerPort=51 Bandwidth=-1 BackendServerPort=80", lb)
	a.SetQuotas(func(q *alibaba.Quotas) { q.ListenersPerBalancer++ })
	a.listener("TCP", lb, 51, "BackendServerPort=80")

	first := read[slb.DescribeLoadBalancerListenersResponse](a, "DescribeLoadBalancerListeners LoadBalancerId.1=%s", lb)
	a.do("DeleteLoadBalancerListener LoadBalancerId=%s ListenerPort=1", lb)
	rest := read[slb.DescribeLoadBalancerListenersResponse](a, "DescribeLoadBalancerListeners LoadBalancerId.1=%s MaxResults=50 NextToken=%s", lb, first.NextToken)
	equal(t, []any{len(first.Listeners), len(rest.Listeners), rest.Listeners[0].ListenerPort, rest.NextToken}, []any{20, 31, 21, ""})
}
