package alibaba

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
	"github.com/aliyun/alibaba-cloud-sdk-go/services/ecs"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const serversPerCall = 100

// networkInterface has no instance if it is that of a pod on a virtual node.
type networkInterface struct{ id, instance string }

// describeInstances asks for the values in batches. filter gets each batch as a JSON array.
func (a *api) describeInstances(ctx context.Context, values []string, filter func(*ecs.DescribeInstancesRequest, string)) (all []ecs.Instance, err error) {
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(values))), serversPerCall) {
		encoded, _ := json.Marshal(batch) // Strings always encode.
		found, err := chainedPages(func(token string) ([]ecs.Instance, string, error) {
			request, response := ecs.CreateDescribeInstancesRequest(), ecs.CreateDescribeInstancesResponse()
			request.NextToken, request.MaxResults = token, requests.NewInteger(pageSize)
			// Without this the reply has no IPv6 address.
			request.AdditionalAttributes = &[]string{"NETWORK_PRIMARY_ENI_IP"}
			filter(request, string(encoded))
			err := a.call(ctx, request, response)
			return response.Instances.Instance, response.NextToken, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (a *api) instances(ctx context.Context, ids []string) (map[string]*ecs.Instance, error) {
	found, err := a.describeInstances(ctx, ids, func(r *ecs.DescribeInstancesRequest, batch string) { r.InstanceIds = batch })
	byID := map[string]*ecs.Instance{}
	for i := range found {
		byID[found[i].InstanceId] = &found[i]
	}
	return byID, err
}

func (a *api) instancesAt(ctx context.Context, vpc v1alpha1.AlibabaID, addresses []netip.Addr) (map[netip.Addr]*ecs.Instance, error) {
	found, err := a.describeInstances(ctx, texts(addresses), func(r *ecs.DescribeInstancesRequest, batch string) {
		r.VpcId, r.InstanceNetworkType, r.PrivateIpAddresses = string(vpc), "vpc", batch
	})
	byAddress := map[netip.Addr]*ecs.Instance{}
	for i := range found {
		for _, text := range found[i].VpcAttributes.PrivateIpAddress.IpAddress {
			if address, err := netip.ParseAddr(text); err == nil {
				byAddress[address] = &found[i]
			}
		}
	}
	return byAddress, err
}

func (a *api) interfacesAt(ctx context.Context, vpc v1alpha1.AlibabaID, addresses []netip.Addr) (map[netip.Addr]networkInterface, error) {
	// Each family has a filter of its own, and a call with both would find only interfaces that match both.
	v4, v6 := slices.DeleteFunc(slices.Clone(addresses), netip.Addr.Is6), slices.DeleteFunc(slices.Clone(addresses), netip.Addr.Is4)
	batches := slices.AppendSeq(slices.Collect(slices.Chunk(v4, serversPerCall)), slices.Chunk(v6, serversPerCall))
	byAddress := map[netip.Addr]networkInterface{}
	for _, batch := range batches {
		found, err := chainedPages(func(token string) ([]ecs.NetworkInterfaceSet, string, error) {
			request, response := ecs.CreateDescribeNetworkInterfacesRequest(), ecs.CreateDescribeNetworkInterfacesResponse()
			request.VpcId, request.NextToken, request.MaxResults = string(vpc), token, requests.NewInteger(pageSize)
			if batch[0].Is4() {
				request.PrivateIpAddress = new(texts(batch))
			} else {
				request.Ipv6Address = new(texts(batch))
			}
			err := a.call(ctx, request, response)
			return response.NetworkInterfaceSets.NetworkInterfaceSet, response.NextToken, err
		})
		if err != nil {
			return nil, err
		}
		for _, card := range found {
			note := func(text string) {
				if address, err := netip.ParseAddr(text); err == nil {
					byAddress[address] = networkInterface{card.NetworkInterfaceId, card.InstanceId}
				}
			}
			for _, set := range card.PrivateIpSets.PrivateIpSet {
				note(set.PrivateIpAddress)
			}
			for _, set := range card.Ipv6Sets.Ipv6Set {
				note(set.Ipv6Address)
			}
		}
	}
	return byAddress, nil
}

func texts(addresses []netip.Addr) (all []string) {
	for _, address := range addresses {
		all = append(all, address.String())
	}
	return all
}
