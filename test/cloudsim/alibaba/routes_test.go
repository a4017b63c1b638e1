package alibaba_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/vpc"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

const (
	createRoute = "CreateRouteEntry RouteTableId=%s DestinationCidrBlock=%s NextHopId=%s"
	deleteRoute = "DeleteRouteEntry RouteTableId=%s DestinationCidrBlock=%s NextHopId=%s"
	mainTable   = alibaba.RouteTableID
)

func TestRoutesOfTheMachinesTableReachTheNetwork(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	v4, v6 := a.loopback.NewHost(), a.Network().Ranges().IPv6.Subnet.Addr().Next()
	a.AddMachine(cloudsim.Machine{Name: "m", Addresses: []netip.Addr{v6, v4}})
	server := a.InstanceID("m")
	a.do(createRoute, a.AddRouteTable(), "10.9.0.0/24", server)
	a.do(createRoute, mainTable, "10.1.0.0/24", server)
	a.next(cloudsim.SlowAsync, time.Millisecond)
	id := read[vpc.CreateRouteEntryResponse](a, createRoute, mainTable, "fd01::/64", server).RouteEntryId
	eventually(t, "the route is available", func() bool { return a.Routes()[2].Status == "Available" })
	want := []cloudsim.Route{{Destination: netip.MustParsePrefix("10.1.0.0/24"), NextHop: v4}, {Destination: netip.MustParsePrefix("fd01::/64"), NextHop: v6}}
	equal(t, a.loopback.Routes(), want)

	a.do("DeleteRouteEntry RouteEntryId=%s", id)
	equal(t, a.loopback.Routes(), want[:1])
	a.RemoveMachine("m")
	equal(t, len(a.loopback.Routes()), 0)
	a.do(deleteRoute, mainTable, "10.1.0.0/24", server)
	a.refuses("400 InvalidRouteEntry.NotFound", deleteRoute, mainTable, "10.1.0.0/24", server)
}

func TestRouteWritesMayNotOverlap(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, _ := a.machine("m")
	a.next(cloudsim.FailAsync, 0)
	a.do(createRoute, mainTable, "10.1.0.0/24", server)
	equal(t, len(a.Routes()), 0)

	a.do(createRoute, mainTable, "10.1.0.0/24", server)
	a.next(cloudsim.SlowAsync, time.Hour)
	for range 2 {
		a.do(createRoute+" ClientToken=once", mainTable, "10.2.0.0/24", server)
	}
	equal(t, []any{len(a.Routes()), a.Routes()[1].Status, len(a.loopback.Routes())}, []any{2, "Pending", 1})
	a.refuses("400 TaskConflict", createRoute, a.AddRouteTable(), "10.3.0.0/24", server)
	a.refuses("400 TaskConflict", deleteRoute, mainTable, "10.1.0.0/24", server)
	a.refuses("400 IncorrectRouteEntryStatus", deleteRoute, mainTable, "10.2.0.0/24", server)
}

func TestBadRoutesAreRefused(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, address := a.machine("m")
	a.do(createRoute, mainTable, "10.1.0.0/24", server)
	a.SetQuotas(func(q *alibaba.Quotas) { q.RoutesPerTable = 1 })
	for destination, want := range map[string]string{
		"10.1.0.0/24": "400 InvalidCIDRBlock.Duplicate", "10.2.0.0/24": "400 QuotaExceeded", "10.2.0.1/24": "400 InvalidCidrBlock.Malformed",
		"100.64.0.0/10": "400 InvalidCidrBlock", address.String(): "400 InvalidCidrBlock", a.AddVSwitch(0).CIDR.String(): "400 InvalidCidrBlock",
	} {
		a.refuses(want, createRoute, mainTable, destination, server)
	}
	a.refuses("404 InvalidNextHopId.NotFound", createRoute, mainTable, "10.2.0.0/24", "i-x")
	a.refuses("400 InvalidRouteEntry.NotFound", deleteRoute, mainTable, "10.1.0.0/24", "i-x")
}

func TestRoutesArePagedByTen(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	server, _ := a.machine("m")
	for _, destination := range repeated(12, "10.%d.0.0/24") {
		a.do(createRoute, mainTable, destination, server)
	}
	page := func(token string) *vpc.DescribeRouteEntryListResponse {
		request := vpc.CreateDescribeRouteEntryListRequest()
		request.RouteTableId, request.RouteEntryType, request.NextToken = mainTable, "Custom", token
		return must(a.vpc.DescribeRouteEntryList(request))
	}
	first := page("")
	rest := page(first.NextToken)
	equal(t, []any{len(first.RouteEntrys.RouteEntry), len(rest.RouteEntrys.RouteEntry), rest.NextToken}, []any{10, 2, ""})
	last := rest.RouteEntrys.RouteEntry[1]
	equal(t, []any{last.DestinationCidrBlock, last.NextHops.NextHop}, []any{"10.12.0.0/24", []vpc.NextHop{{NextHopType: "Instance", NextHopId: server}}})

	all := read[vpc.DescribeRouteEntryListResponse](a, "DescribeRouteEntryList RouteTableId=%s MaxResult=100", mainTable).RouteEntrys.RouteEntry
	equal(t, []any{len(all), all[0].Type}, []any{15, "System"})
	a.refuses("400 InvalidParameter", "DescribeRouteEntryList RouteTableId=%s MaxResult=101", mainTable)
}

func TestTheSettingsNameANetworkThatExists(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	settings, table, vSwitch := a.Settings().Alibaba, a.AddRouteTable(), a.AddVSwitch(2)
	network := read[vpc.DescribeVpcsResponse](a, "DescribeVpcs VpcId=%s", settings.VPCID).Vpcs.Vpc[0]
	equal(t, network.RouterTableIds.RouterTableIds, []string{mainTable, table})
	equal(t, read[vpc.DescribeVpcAttributeResponse](a, "DescribeVpcAttribute VpcId=%s", settings.VPCID).VSwitchIds.VSwitchId, []string{string(settings.VSwitchID), vSwitch.ID})
	tables := read[vpc.DescribeRouteTableListResponse](a, "DescribeRouteTableList VpcId=%s", settings.VPCID).RouterTableList.RouterTableListType
	equal(t, []string{tables[0].RouteTableType, tables[1].RouteTableType, tables[1].RouteTableId}, []string{"System", "Custom", table})
	found := read[vpc.DescribeVSwitchesResponse](a, "DescribeVSwitches VSwitchId=%s", vSwitch.ID).VSwitches.VSwitch[0]
	equal(t, []string{found.VpcId, found.ZoneId, found.CidrBlock}, []string{alibaba.VPCID, "cn-hangzhou-c", vSwitch.CIDR.String()})
	equal(t, read[vpc.DescribeVpcsResponse](a, "DescribeVpcs VpcId=vpc-x").TotalCount, 0)
}
