package alibaba_test

import (
	"net/netip"
	"testing"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/ecs"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func TestInstanceIsFoundByIDOrAddressWhileItExists(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.machine("other")
	v4, v6 := a.loopback.NewHost(), netip.MustParseAddr("fd00::7")
	machine := cloudsim.Machine{Name: "m", Addresses: []netip.Addr{v4, v6}, Zone: 1}
	providerID := a.AddMachine(machine)
	id := a.InstanceID("m")
	equal(t, providerID, "cn-hangzhou."+id)
	byID := func() []ecs.Instance {
		request := ecs.CreateDescribeInstancesRequest()
		request.InstanceIds, request.AdditionalAttributes = `["i-gone","`+id+`"]`, &[]string{"NETWORK_PRIMARY_ENI_IP"}
		return must(a.ecs.DescribeInstances(request)).Instances.Instance
	}
	got := byID()[0]
	equal(t, []any{got.Status, got.ZoneId, got.InstanceType, got.VpcAttributes.PrivateIpAddress.IpAddress, got.NetworkInterfaces.NetworkInterface[0].Ipv6Sets.Ipv6Set},
		[]any{"Running", "cn-hangzhou-b", alibaba.InstanceType, []string{v4.String()}, []ecs.Ipv6Set{{Ipv6Address: "fd00::7"}}})
	const byAddress = `DescribeInstances VpcId=%s PrivateIpAddresses=["%s"] AdditionalAttributes.1=NETWORK_PRIMARY_ENI_IP`
	equal(t, read[ecs.DescribeInstancesResponse](a, byAddress, alibaba.VPCID, v4).Instances.Instance, byID())
	equal(t, read[ecs.DescribeInstancesResponse](a, byAddress, "vpc-x", v4).TotalCount, 0)

	a.StopMachine("m")
	equal(t, byID()[0].Status, "Stopped")
	equal(t, a.AddMachine(machine), providerID)
	equal(t, byID()[0].Status, "Running")
	a.RemoveMachine("m")
	equal(t, len(byID()), 0)
}

func TestInstancesArePagedBothWays(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	for _, name := range repeated(12, "m%d") {
		a.machine(name)
	}
	count := func(parameters string) int {
		return len(read[ecs.DescribeInstancesResponse](a, "DescribeInstances %s", parameters).Instances.Instance)
	}
	token := read[ecs.DescribeInstancesResponse](a, "DescribeInstances MaxResults=11").NextToken
	equal(t, []int{count(""), count("PageNumber=2"), count("PageSize=100"), count("NextToken=" + token)}, []int{10, 2, 12, 1})
	a.refuses("400 InvalidParameter", "DescribeInstances InstanceIds=%s", array(repeated(101, `"i-%d"`)...))
}

func TestInterfacesAreFoundByAnyAddress(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, own := a.machine("m")
	primary, secondary, alone := a.loopback.NewHost(), a.loopback.NewHost(), a.loopback.NewHost()
	attached := must(a.AddInterface("m", primary, secondary, netip.MustParseAddr("fd00::8")))
	detached := must(a.AddInterface("", alone))
	request := ecs.CreateDescribeNetworkInterfacesRequest()
	request.VpcId, request.PrivateIpAddress = alibaba.VPCID, &[]string{secondary.String(), alone.String()}
	found := must(a.ecs.DescribeNetworkInterfaces(request)).NetworkInterfaceSets.NetworkInterfaceSet
	equal(t, []any{len(found), found[0].NetworkInterfaceId, found[0].InstanceId, found[1].NetworkInterfaceId, found[1].InstanceId}, []any{2, attached, server, detached, ""})
	equal(t, found[0].PrivateIpSets.PrivateIpSet, []ecs.PrivateIpSet{{PrivateIpAddress: primary.String(), Primary: true}, {PrivateIpAddress: secondary.String()}})

	by := func(filter string) []ecs.NetworkInterfaceSet {
		return read[ecs.DescribeNetworkInterfacesResponse](a, "DescribeNetworkInterfaces %s", filter).NetworkInterfaceSets.NetworkInterfaceSet
	}
	equal(t, by("Ipv6Address.1=fd00::8"), found[:1])
	equal(t, by("PrivateIpAddress.1=" + own.String())[0].Type, "Primary")
	a.RemoveMachine("m")
	equal(t, by(""), found[1:])
	if _, err := a.AddInterface("m", primary); err == nil {
		t.Error("an interface was added to a machine that is gone")
	}
}
