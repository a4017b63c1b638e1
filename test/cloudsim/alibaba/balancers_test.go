package alibaba_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"

	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
)

func (a *account) attributes(id string) *slb.DescribeLoadBalancerAttributeResponse {
	request := slb.CreateDescribeLoadBalancerAttributeRequest()
	request.LoadBalancerId = id
	return must(a.slb.DescribeLoadBalancerAttribute(request))
}

func TestBalancerHasDefaultsUntilChanged(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	id := must(a.slb.CreateLoadBalancer(slb.CreateCreateLoadBalancerRequest())).LoadBalancerId
	settings := func() []any {
		b := a.attributes(id)
		return []any{b.LoadBalancerName, b.LoadBalancerSpec, b.InternetChargeType, b.Bandwidth, b.DeleteProtection, b.ModificationProtectionStatus}
	}
	equal(t, settings(), []any{"auto_named_slb", "slb.s1.small", "paybytraffic", 5120, "off", "NonProtection"})
	b := a.attributes(id)
	equal(t, []string{b.AddressType, b.AddressIPVersion, b.LoadBalancerStatus, b.ResourceGroupId, b.VpcId}, []string{"internet", "ipv4", "active", alibaba.ResourceGroupID, ""})

	for _, change := range []string{
		"SetLoadBalancerModificationProtection ModificationProtectionStatus=ConsoleProtection ModificationProtectionReason=managed.by.test",
		"SetLoadBalancerName LoadBalancerName=web", "ModifyLoadBalancerInstanceSpec LoadBalancerSpec=slb.s2.small",
		"ModifyLoadBalancerInternetSpec InternetChargeType=paybybandwidth Bandwidth=100", "SetLoadBalancerDeleteProtection DeleteProtection=on",
	} {
		a.do("%s LoadBalancerId=%s", change, id)
	}
	equal(t, settings(), []any{"web", "slb.s2.small", "paybybandwidth", 100, "on", "ConsoleProtection"})
}

func TestBalancerGetsAnAddressWhereItAsks(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	ranges, second := a.Network().Ranges(), a.AddVSwitch(1)
	chosen := ranges.IPv4.Private.Addr().Next().Next().Next()
	for parameters, want := range map[string]netip.Prefix{
		"": ranges.IPv4.Public, "AddressIPVersion=ipv6": ranges.IPv6.Public,
		"VSwitchId=vsw-default": ranges.IPv4.Private, "AddressType=intranet VSwitchId=" + second.ID: second.CIDR,
		"VSwitchId=vsw-default Address=" + chosen.String(): netip.PrefixFrom(chosen, 32),
	} {
		if got := a.attributes(a.balancer(parameters)).Address; !want.Contains(netip.MustParseAddr(got)) {
			t.Errorf("%s: got %s, want an address in %s", parameters, got, want)
		}
	}
	equal(t, second.CIDR.Overlaps(ranges.IPv4.Subnet), false)
	_, machine := a.machine("m")
	for _, taken := range []netip.Addr{chosen, machine} {
		a.refuses("400 PrivateIpAddress.AlreadyUsed", "CreateLoadBalancer VSwitchId=vsw-default Address=%s", taken)
	}
}

func TestBadBalancersAreRefused(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	for _, parameters := range []string{
		"LoadBalancerName=1st", "LoadBalancerName=a/b", "LoadBalancerName=" + strings.Repeat("a", 81), "LoadBalancerSpec=huge",
		"MasterZoneId=cn-beijing-a", "MasterZoneId=cn-hangzhou-b SlaveZoneId=cn-hangzhou-b", "Address=192.0.2.1",
		"VSwitchId=vsw-default Address=192.0.2.1", "VSwitchId=vsw-default AddressIPVersion=ipv6",
		"InternetChargeType=paybybandwidth Bandwidth=5121", "ModificationProtectionReason=" + strings.Repeat("a", 81),
	} {
		a.refuses("400 InvalidParameter", "CreateLoadBalancer %s", parameters)
	}
	a.refuses("400 MissingParameter", "CreateLoadBalancer AddressType=intranet")
	internal := a.balancer("VSwitchId=vsw-default")
	a.refuses("400 ActionNotAllowed", "ModifyLoadBalancerInternetSpec LoadBalancerId=%s InternetChargeType=paybybandwidth", internal)
}

func TestLockedBalancerStaysAsItIs(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	id := a.balancer()
	group := a.group(id)
	if err := a.LockBalancer(id); err != nil {
		t.Fatal(err)
	}
	a.refuses("400 ActionNotAllowed", "SetLoadBalancerName LoadBalancerId=%s LoadBalancerName=web", id)
	a.refuses("400 ActionNotAllowed", "DeleteLoadBalancer LoadBalancerId=%s", id)
	a.refuses("400 ActionNotAllowed", "SetVServerGroupAttribute VServerGroupId=%s VServerGroupName=web", group)
	a.refuses("400 ActionNotAllowed", "DeleteVServerGroup VServerGroupId=%s", group)
}

func TestDeletionRespectsProtectionAndTakesAllAlong(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	empty := a.Snapshot()
	id := a.balancer("DeleteProtection=on Tag.1.Key=k")
	address := a.attributes(id).Address
	a.do("CreateLoadBalancerTCPListener LoadBalancerId=%s ListenerPort=8080 Bandwidth=-1 VServerGroupId=%s", id, a.group(id))
	a.refuses("400 OperationDenied.DeleteProtectionIsOn", "DeleteLoadBalancer LoadBalancerId=%s", id)
	a.do("SetLoadBalancerDeleteProtection LoadBalancerId=%s DeleteProtection=off", id)
	a.do("DeleteLoadBalancer LoadBalancerId=%s", id)
	equal(t, a.Snapshot(), empty)
	equal(t, len(a.Listeners(id)), 0)
	equal(t, a.attributes(a.balancer()).Address, address)
}

func TestBalancersAreLimitedFilteredAndPaged(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	group := a.AddResourceGroup()
	outside := must(a.AddBalancer(alibaba.Balancer{Name: "theirs", AddressType: "intranet", ResourceGroupID: group, Tags: alibaba.Tags{"a": "1", "b": "2"}}))
	for range 29 {
		a.balancer("LoadBalancerName=same Tag.1.Key=a Tag.1.Value=1")
	}
	a.refuses("400 OverQuota", "CreateLoadBalancer")
	a.SetQuotas(func(q *alibaba.Quotas) { q.Balancers++ })
	last := a.balancer()

	for filter, want := range map[string][2]int{
		"": {10, 31}, "PageNumber=4": {1, 31}, "PageNumber=5": {0, 31}, "PageSize=100": {31, 31}, "LoadBalancerName=same,theirs": {10, 30},
		"LoadBalancerId=lb-x," + last: {1, 1}, "Tag.1.Key=a Tag.1.Value=1 Tag.2.Key=b": {1, 1}, "Tag.1.Key=a Tag.1.Value=2": {0, 0},
		`Tags=[{"TagKey":"b","TagValue":"2"}]`: {1, 1}, "Address=" + outside.Address.String(): {1, 1}, "ResourceGroupId=" + group: {1, 1},
	} {
		found := read[slb.DescribeLoadBalancersResponse](a, "DescribeLoadBalancers %s", filter)
		if got := [2]int{len(found.LoadBalancers.LoadBalancer), found.TotalCount}; got != want {
			t.Errorf("%s: got a page and total of %v, want %v", filter, got, want)
		}
	}
	first := must(a.slb.DescribeLoadBalancers(slb.CreateDescribeLoadBalancersRequest())).LoadBalancers.LoadBalancer[0]
	equal(t, first.Tags.Tag, []slb.Tag{{TagKey: "a", TagValue: "1"}, {TagKey: "b", TagValue: "2"}})
	equal(t, []string{first.LoadBalancerId, first.VSwitchId, first.InternetChargeTypeAlias}, []string{outside.ID, alibaba.VSwitchID, "paybytraffic"})
	a.refuses("400 InvalidParameter", "DescribeLoadBalancers PageSize=101")
	a.refuses("400 InvalidParameter", "DescribeLoadBalancers LoadBalancerId=%s", strings.Join(repeated(11, "lb-%d"), ","))
}

func TestTagsAreCheckedCountedAndPaged(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	twenty := strings.Join(repeated(20, "Tag.%[1]d.Key=k%[1]d Tag.%[1]d.Value=v"), " ")
	id := a.balancer()
	one := "ResourceType=instance ResourceId.1=" + id
	for _, bad := range []string{"Tag.1.Key=aliyun.x", "Tag.1.Key=acs:x", "Tag.1.Key=" + strings.Repeat("k", 65), "Tag.1.Key=k Tag.1.Value=" + strings.Repeat("v", 129)} {
		a.refuses("400 InvalidParameter", "TagResources %s %s", one, bad)
	}
	a.do("TagResources %s %s", one, twenty)
	a.refuses("400 TagCountLimit", "TagResources %s Tag.1.Key=more", one)
	a.do("TagResources %s Tag.1.Key=k1 Tag.1.Value=new", one)

	list := "ListTagResources " + one + " ResourceId.2=" + a.balancer(twenty) + " ResourceId.3=" + a.balancer(twenty)
	first := read[slb.ListTagResourcesResponse](a, "%s", list)
	rest := read[slb.ListTagResourcesResponse](a, "%s NextToken=%s", list, first.NextToken)
	equal(t, []any{len(first.TagResources.TagResource), len(rest.TagResources.TagResource), rest.NextToken}, []any{50, 10, ""})
	equal(t, read[slb.ListTagResourcesResponse](a, "ListTagResources ResourceType=instance Tag.1.Key=k1 Tag.1.Value=new").TagResources.TagResource,
		[]slb.TagResource{{ResourceType: "instance", ResourceId: id, TagKey: "k1", TagValue: "new"}})
	equal(t, read[slb.DescribeTagsResponse](a, `DescribeTags Tags=[{"TagKey":"k2"}]`).TagSets.TagSet, []slb.TagSet{{TagKey: "k2", TagValue: "v", InstanceCount: 3}})
	a.refuses("400 InvalidParameter", "%s NextToken=invented", list)

	a.do("UntagResources %s TagKey.1=k1 TagKey.2=absent", one)
	equal(t, len(a.Balancers()[0].Tags), 19)
	a.do("UntagResources %s All=true", one)
	equal(t, len(a.Balancers()[0].Tags), 0)
}
