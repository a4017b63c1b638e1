package alibaba

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/slb"
)

const (
	consoleProtection = "ConsoleProtection"
	protectionReason  = "managed.by.ack"
	taggedInstance    = "instance"
)

// summary is what a list of balancers tells of each.
type summary struct {
	attributes
	id, vpc string
	created int64
}

func summaryOf(b *slb.LoadBalancer) summary {
	tags := map[string]string{}
	for _, tag := range b.Tags.Tag {
		tags[tag.TagKey] = unescapeTag(tag.TagKey, tag.TagValue)
	}
	return summary{id: b.LoadBalancerId, vpc: b.VpcId, created: b.CreateTimeStamp, attributes: attributes{
		addressType: b.AddressType, ipVersion: cmp.Or(b.AddressIPVersion, ipv4), address: b.Address, vSwitch: b.VSwitchId,
		masterZone: b.MasterZoneId, slaveZone: b.SlaveZoneId, resourceGroup: b.ResourceGroupId, metering: cmp.Or(b.InstanceChargeType, bySpec),
		name: b.LoadBalancerName, spec: b.LoadBalancerSpec, chargeType: cmp.Or(b.InternetChargeTypeAlias, b.InternetChargeType),
		bandwidth: strconv.Itoa(b.Bandwidth), deleteProtection: b.DeleteProtection, modificationProtection: b.ModificationProtectionStatus, tags: tags,
	}}
}

func (a *api) balancers(ctx context.Context, filter func(*slb.DescribeLoadBalancersRequest)) ([]summary, error) {
	return numberedPages(func(page requests.Integer) (found []summary, total int, err error) {
		request, response := slb.CreateDescribeLoadBalancersRequest(), slb.CreateDescribeLoadBalancersResponse()
		request.PageNumber, request.PageSize = page, requests.NewInteger(pageSize)
		filter(request)
		err = a.call(ctx, request, response)
		for i := range response.LoadBalancers.LoadBalancer {
			found = append(found, summaryOf(&response.LoadBalancers.LoadBalancer[i]))
		}
		return found, response.TotalCount, err
	})
}

// balancersTagged takes an empty value for any.
func (a *api) balancersTagged(ctx context.Context, key, value string) ([]summary, error) {
	return a.balancers(ctx, func(r *slb.DescribeLoadBalancersRequest) {
		r.Tag = &[]slb.DescribeLoadBalancersTag{{Key: key, Value: escapeTag(key, value)}}
	})
}

func (a *api) balancersNamed(ctx context.Context, name string) ([]summary, error) {
	return a.balancers(ctx, func(r *slb.DescribeLoadBalancersRequest) { r.LoadBalancerName = name })
}

func (a *api) balancer(ctx context.Context, id string) (s summary, exists bool, err error) {
	found, err := a.balancers(ctx, func(r *slb.DescribeLoadBalancersRequest) { r.LoadBalancerId = id })
	if i := slices.IndexFunc(found, func(s summary) bool { return s.id == id }); i >= 0 {
		return found[i], true, nil
	}
	return summary{}, false, unlessGone(err)
}

func (a *api) createBalancer(ctx context.Context, want attributes, vpc, token string) (id string, err error) {
	request, response := slb.CreateCreateLoadBalancerRequest(), slb.CreateCreateLoadBalancerResponse()
	request.ClientToken, request.LoadBalancerName, request.LoadBalancerSpec = token, want.name, want.spec
	request.AddressType, request.AddressIPVersion, request.Address = want.addressType, want.ipVersion, want.address
	request.MasterZoneId, request.SlaveZoneId, request.ResourceGroupId = want.masterZone, want.slaveZone, want.resourceGroup
	request.InstanceChargeType, request.InternetChargeType, request.Bandwidth = want.metering, want.chargeType, requests.Integer(want.bandwidth)
	request.DeleteProtection, request.ModificationProtectionStatus = want.deleteProtection, want.modificationProtection
	request.ModificationProtectionReason = reasonFor(want.modificationProtection)
	if want.addressType == intranet {
		request.VpcId, request.VSwitchId = vpc, want.vSwitch
	}
	request.Tag = new(tagList[slb.CreateLoadBalancerTag](want.tags))
	err = a.call(ctx, request, response)
	return response.LoadBalancerId, err
}

func reasonFor(protection string) string {
	if protection == consoleProtection {
		return protectionReason
	}
	return ""
}

type sdkTag interface {
	slb.CreateLoadBalancerTag | slb.TagResourcesTag
}

func tagList[T sdkTag](tags map[string]string) (list []T) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, T(slb.TagResourcesTag{Key: key, Value: escapeTag(key, tags[key])}))
	}
	return list
}

// deleteBalancer takes the listeners and groups with it.
func (a *api) deleteBalancer(ctx context.Context, id string, protected bool) error {
	remove := func() error {
		request := slb.CreateDeleteLoadBalancerRequest()
		request.LoadBalancerId = id
		return unlessGone(a.write(ctx, request))
	}
	// If this fails, somebody may have turned the protection on since it was read.
	if !protected && remove() == nil {
		return nil
	}
	if err := a.write(ctx, deleteProtectionRequest(id, off)); err != nil {
		return unlessGone(err)
	}
	return remove()
}

func deleteProtectionRequest(id, protection string) requests.AcsRequest {
	request := slb.CreateSetLoadBalancerDeleteProtectionRequest()
	request.LoadBalancerId, request.DeleteProtection = id, protection
	return request
}

func renameRequest(id, name string) requests.AcsRequest {
	request := slb.CreateSetLoadBalancerNameRequest()
	request.LoadBalancerId, request.LoadBalancerName = id, name
	return request
}

func tagRequest(id string, tags map[string]string) requests.AcsRequest {
	request := slb.CreateTagResourcesRequest()
	request.ResourceType, request.ResourceId, request.Tag = taggedInstance, &[]string{id}, new(tagList[slb.TagResourcesTag](tags))
	return request
}

func untagRequest(id string, keys []string) requests.AcsRequest {
	request := slb.CreateUntagResourcesRequest()
	request.ResourceType, request.ResourceId, request.TagKey = taggedInstance, &[]string{id}, &keys
	return request
}

// attributeRequests returns the writes for the attributes that are set in change. Tags come first, since one of them
// may record the name that is about to be lost.
func attributeRequests(id string, change attributes) (writes []requests.AcsRequest) {
	if len(change.tags) > 0 {
		writes = append(writes, tagRequest(id, change.tags))
	}
	if change.name != "" {
		writes = append(writes, renameRequest(id, change.name))
	}
	if change.spec != "" {
		request := slb.CreateModifyLoadBalancerInstanceSpecRequest()
		request.LoadBalancerId, request.LoadBalancerSpec = id, change.spec
		writes = append(writes, request)
	}
	if change.chargeType != "" || change.bandwidth != "" {
		request := slb.CreateModifyLoadBalancerInternetSpecRequest()
		request.LoadBalancerId, request.InternetChargeType, request.Bandwidth = id, change.chargeType, requests.Integer(change.bandwidth)
		writes = append(writes, request)
	}
	if change.deleteProtection != "" {
		writes = append(writes, deleteProtectionRequest(id, change.deleteProtection))
	}
	if protection := change.modificationProtection; protection != "" {
		request := slb.CreateSetLoadBalancerModificationProtectionRequest()
		request.LoadBalancerId, request.ModificationProtectionStatus, request.ModificationProtectionReason = id, protection, reasonFor(protection)
		writes = append(writes, request)
	}
	return writes
}
