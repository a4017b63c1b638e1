package alibaba_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestMembersAreAddedChangedAndRemoved(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, _ := a.machine("m")
	primary, secondary := a.loopback.NewHost(), a.loopback.NewHost()
	card := must(a.AddInterface("m", primary, secondary))
	lb := a.balancer()
	group := a.group(lb, fmt.Sprintf(`{"ServerId":%q,"Port":"80","Weight":"7","Description":"mine"}`, server))
	change := func(action string, members ...string) {
		t.Helper()
		a.do("%s VServerGroupId=%s BackendServers=%s", action, group, array(members...))
	}
	pod := `{"ServerId":"` + card + `","Type":"eni","Port":80,"ServerIp":"%s"}`
	change("AddVServerGroupBackendServers", member(server, 80, 9), fmt.Sprintf(pod, ""), fmt.Sprintf(pod, secondary))
	request := slb.CreateDescribeVServerGroupAttributeRequest()
	request.VServerGroupId = group
	equal(t, must(a.slb.DescribeVServerGroupAttribute(request)).BackendServers.BackendServer, []slb.BackendServerInDescribeVServerGroupAttribute{
		{ServerId: server, Type: "ecs", Port: 80, Weight: 7, Description: "mine"},
		{ServerId: card, Type: "eni", Port: 80, Weight: 100, ServerIp: primary.String()},
		{ServerId: card, Type: "eni", Port: 80, Weight: 100, ServerIp: secondary.String()},
	})

	change("SetVServerGroupAttribute", member(server, 80, 0))
	change("RemoveVServerGroupBackendServers", fmt.Sprintf(pod, primary), member("i-stranger", 80, 1), member(server, 81, 1))
	equal(t, a.Groups(lb)[0].Members, []alibaba.Member{
		{ServerID: card, Type: "eni", Port: 80, Weight: 100, ServerIP: secondary},
		{ServerID: server, Type: "ecs", Port: 80, Description: "mine"},
	})
	a.refuses("400 InvalidServerId.NotFound", "SetVServerGroupAttribute VServerGroupId=%s VServerGroupName=new BackendServers=%s", group, array(member(server, 81, 1)))
}

func TestBadMembersAreRefused(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, _ := a.machine("m")
	halted, elsewhere := a.machine("halted")
	a.StopMachine("halted")
	group, card := a.group(a.balancer()), must(a.AddInterface("", a.loopback.NewHost()))
	for bad, want := range map[string]string{
		"{":                     "400 BackendServersMalformed",
		member(server, 0, 1):    "400 BackendServersMalformed",
		member(server, 80, 101): "400 InvalidWeight.Malformed",
		member("i-x", 80, 1):    "400 InvalidServerId.NotFound",
		member(card, 80, 1):     "400 InvalidServerId.NotFound",
		member(halted, 80, 1):   "400 ObtainIpFail",
		fmt.Sprintf(`{"ServerId":%q,"Port":80,"Type":"eni","ServerIp":"%s"}`, card, elsewhere):     "400 ObtainIpFail",
		fmt.Sprintf(`{"ServerId":%q,"Port":80,"Description":%q}`, server, strings.Repeat("d", 81)): "400 InvalidParameter",
		strings.Join(repeated(20, `{"ServerId":"`+server+`","Port":%d}`), ","):                     "400 TooManyBackendServers",
	} {
		a.refuses(want, "AddVServerGroupBackendServers VServerGroupId=%s BackendServers=%s", group, array(member(server, 443, 1), bad))
	}
}

func TestMembersAreLimitedAcrossGroups(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.SetQuotas(func(q *alibaba.Quotas) { q.BackendsPerBalancer, q.AttachmentsPerServer = 21, 20 })
	busy, _ := a.machine("busy")
	other, _ := a.machine("other")
	lb := a.balancer()
	a.group(lb, repeated(20, `{"ServerId":"`+busy+`","Port":%d}`)...)
	const add = "AddVServerGroupBackendServers VServerGroupId=%s BackendServers=[%s]"
	a.refuses("400 TooManyBackendServers", add, a.group(a.balancer()), member(busy, 80, 1))
	group := a.group(lb, member(other, 80, 1))
	a.refuses("400 TooManyBackendServers", add, group, member(other, 81, 1))

	a.do("ModifyVServerGroupBackendServers VServerGroupId=%s OldBackendServers=[%s] NewBackendServers=[%s]", group, member(other, 80, 1), member(other, 81, 1))
	equal(t, a.Groups(lb)[1].Members, []alibaba.Member{{ServerID: other, Type: "ecs", Port: 81, Weight: 1}})
}

func TestGroupInUseStays(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	lb := a.balancer()
	a.refuses("400 InvalidParameter", "CreateVServerGroup LoadBalancerId=%s VServerGroupName=%s", lb, strings.Repeat("n", 81))
	for range 2 {
		a.do("CreateVServerGroup LoadBalancerId=%s VServerGroupName=k8s/80/same", lb)
	}
	group := a.Groups(lb)[0].ID
	listener := a.listener("UDP", lb, 5353, "VServerGroupId="+group)
	for include, want := range map[bool][]slb.Listener{true: {{Port: 5353, Protocol: "udp"}}, false: nil} {
		groups := read[slb.DescribeVServerGroupsResponse](a, "DescribeVServerGroups LoadBalancerId=%s IncludeListener=%t", lb, include).VServerGroups.VServerGroup
		equal(t, groups[0].AssociatedObjects.Listeners.Listener, want)
		equal(t, groups[1].VServerGroupName, "k8s/80/same")
	}
	a.refuses("400 RspoolVipExist", "DeleteVServerGroup VServerGroupId=%s", group)
	a.do("DeleteLoadBalancerListener %s", listener)
	a.do("DeleteVServerGroup VServerGroupId=%s", group)
	equal(t, len(a.Groups(lb)), 1)
}
