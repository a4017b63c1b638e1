package services

import (
	"maps"
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// endpointsOf returns the ready endpoints in order. A family with none gets those that serve while they terminate.
func endpointsOf(all []*discoveryv1.EndpointSlice) []cloud.Endpoint {
	var endpoints []cloud.Endpoint
	for _, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
		found := collect(all, family, func(c discoveryv1.EndpointConditions) bool { return ptr.Deref(c.Ready, true) })
		if len(found) == 0 {
			found = collect(all, family, func(c discoveryv1.EndpointConditions) bool {
				return ptr.Deref(c.Serving, true) && ptr.Deref(c.Terminating, false)
			})
		}
		endpoints = append(endpoints, found...)
	}
	return endpoints
}

// collect counts an address once, though it may be in several slices.
func collect(all []*discoveryv1.EndpointSlice, family discoveryv1.AddressType, usable func(discoveryv1.EndpointConditions) bool) []cloud.Endpoint {
	found := map[netip.Addr]cloud.Endpoint{}
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if slice.AddressType != family || len(endpoint.Addresses) == 0 || !usable(endpoint.Conditions) {
				continue
			}
			// The API gives no meaning to further addresses.
			address, err := netip.ParseAddr(endpoint.Addresses[0])
			if err != nil {
				continue
			}
			if _, seen := found[address]; !seen {
				found[address] = cloud.Endpoint{Node: ptr.Deref(endpoint.NodeName, ""), Address: address, Ports: map[string]int32{}}
			}
			for _, port := range slice.Ports {
				if port.Port != nil {
					found[address].Ports[ptr.Deref(port.Name, "")] = *port.Port
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b cloud.Endpoint) int { return a.Address.Compare(b.Address) })
}
