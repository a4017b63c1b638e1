package services

import (
	"fmt"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestEndpointsAreTheReadyOrElseThoseThatStillServe(t *testing.T) {
	ready := discoveryv1.EndpointConditions{}
	starting := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
	draining := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	stopped := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(true)}
	slice := func(family discoveryv1.AddressType, port, address string, conditions discoveryv1.EndpointConditions) *discoveryv1.EndpointSlice {
		return &discoveryv1.EndpointSlice{
			AddressType: family, Ports: []discoveryv1.EndpointPort{{Name: &port, Port: new(int32(80))}, {Name: new("unset")}},
			Endpoints: []discoveryv1.Endpoint{{Addresses: []string{address}, NodeName: new("n1"), Conditions: conditions}},
		}
	}
	const v4, v6 = discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6
	for want, slices := range map[string][]*discoveryv1.EndpointSlice{
		"[{n1 10.0.0.1 map[a:80 b:80]} {n1 10.0.0.3 map[a:80]}]": {
			slice(v4, "a", "10.0.0.3", ready), slice(v4, "a", "10.0.0.2", draining), slice(v4, "a", "10.0.0.1", ready), slice(v4, "b", "10.0.0.1", ready),
		},
		"[{n1 10.0.0.2 map[a:80]} {n1 fd00::1 map[a:80]}]": {
			slice(v6, "a", "fd00::1", ready), slice(v4, "a", "10.0.0.1", stopped), slice(v4, "a", "10.0.0.2", draining),
		},
		"[]": {slice(v4, "a", "10.0.0.1", starting), slice(discoveryv1.AddressTypeFQDN, "a", "10.0.0.1", ready)},
	} {
		if got := fmt.Sprint(endpointsOf(slices)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
