package alibaba

import (
	"math"
	"net/netip"
	"slices"
)

// ecsPage pages by token if the call has MaxResults or NextToken, and else by number.
func ecsPage[T any](r *request, items []T, maxSize int, id func(T) string) ([]T, reply) {
	if !r.has("MaxResults") && !r.has("NextToken") {
		return numberedPage(r, items, 10, maxSize)
	}
	r.accept("PageNumber", "PageSize")
	return tokenPage(r, items, min(max(r.number("MaxResults", 10, 1, math.MaxInt32), 10), maxSize), id)
}

func (n *networkInterface) hasAny(filter []netip.Addr) bool {
	return slices.ContainsFunc(n.addresses, func(address netip.Addr) bool { return slices.Contains(filter, address) })
}

func (n *networkInterface) kind() string {
	if n.owner != nil && n.owner.interfaces[0] == n {
		return "Primary"
	}
	return "Secondary"
}

func (n *networkInterface) reply() reply {
	return reply{
		"NetworkInterfaceId": n.id, "Type": n.kind(),
		"PrivateIpSets": wrapped("PrivateIpSet", each(n.addressesOf(ipv4), func(address netip.Addr) reply {
			return reply{"PrivateIpAddress": address, "Primary": address == n.primaryAddress()}
		})),
		"Ipv6Sets": wrapped("Ipv6Set", each(n.addressesOf(ipv6), func(address netip.Addr) reply { return reply{"Ipv6Address": address} })),
	}
}

func (m *instance) status() string {
	if m.stopped {
		return "Stopped"
	}
	return "Running"
}

// reply lists the addresses of each interface only if withAddresses.
func (m *instance) reply(withAddresses bool) reply {
	return reply{
		"InstanceId": m.id, "InstanceName": m.name, "HostName": m.name, "InstanceType": InstanceType, "Status": m.status(),
		"RegionId": Region, "ZoneId": m.zone, "InstanceNetworkType": "vpc", "ResourceGroupId": ResourceGroupID,
		"PublicIpAddress": wrapped[string]("IpAddress", nil), "InnerIpAddress": wrapped[string]("IpAddress", nil),
		"VpcAttributes": reply{
			"VpcId": VPCID, "VSwitchId": VSwitchID, "PrivateIpAddress": wrapped("IpAddress", m.interfaces[0].addressesOf(ipv4)),
		},
		"NetworkInterfaces": wrapped("NetworkInterface", each(m.interfaces, func(card *networkInterface) reply {
			out := merged(card.reply(), reply{"PrimaryIpAddress": card.primaryAddress()})
			if !withAddresses {
				delete(out, "PrivateIpSets")
				delete(out, "Ipv6Sets")
			}
			return out
		})),
	}
}

func (s *Sim) describeInstances(r *request) (reply, *apiError) {
	ids := r.jsonList("InstanceIds", 100)
	v4, v6 := r.addresses("PrivateIpAddresses", r.jsonList("PrivateIpAddresses", 100)), r.addresses("Ipv6Address", r.numbered("Ipv6Address", 100))
	r.accept("VpcId", "VSwitchId", "ZoneId", "InstanceName", "Status", "InstanceNetworkType")
	withAddresses := slices.Contains(r.numbered("AdditionalAttributes", 10), "NETWORK_PRIMARY_ENI_IP")
	found, out := ecsPage(r, those(inOrder(s.instances), func(m *instance) bool {
		return among(ids, m.id) && m.interfaces[0].matches(v4, v6) && r.admits("VpcId", VPCID) && r.admits("VSwitchId", VSwitchID) &&
			r.admits("ZoneId", m.zone) && r.admits("InstanceName", m.name) && r.admits("Status", m.status()) && r.admits("InstanceNetworkType", "vpc")
	}), 100, func(m *instance) string { return m.id })
	out["Instances"] = wrapped("Instance", each(found, func(m *instance) reply { return m.reply(withAddresses) }))
	return out, r.check()
}

// matches applies the two address filters, each of which finds only its own family.
func (n *networkInterface) matches(v4, v6 []netip.Addr) bool {
	return (len(v4) == 0 || n.hasAny(those(v4, netip.Addr.Is4))) && (len(v6) == 0 || n.hasAny(those(v6, netip.Addr.Is6)))
}

func (n *networkInterface) place() (instanceID, zone string) {
	if n.owner == nil {
		return "", Zone(0)
	}
	return n.owner.id, n.owner.zone
}

func (s *Sim) describeInterfaces(r *request) (reply, *apiError) {
	ids := r.numbered("NetworkInterfaceId", 100)
	v4, v6 := r.addresses("PrivateIpAddress", r.numbered("PrivateIpAddress", 100)), r.addresses("Ipv6Address", r.numbered("Ipv6Address", 100))
	r.accept("VpcId", "VSwitchId", "InstanceId", "PrimaryIpAddress", "Type", "Status")
	found, out := ecsPage(r, those(inOrder(s.interfaces), func(n *networkInterface) bool {
		instanceID, _ := n.place()
		return among(ids, n.id) && n.matches(v4, v6) && r.admits("VpcId", VPCID) && r.admits("VSwitchId", VSwitchID) &&
			r.admits("InstanceId", instanceID) && r.admits("PrimaryIpAddress", n.primaryAddress().String()) &&
			r.admits("Type", n.kind()) && r.admits("Status", "InUse")
	}), 500, func(n *networkInterface) string { return n.id })
	out["NetworkInterfaceSets"] = wrapped("NetworkInterfaceSet", each(found, func(n *networkInterface) reply {
		instanceID, zone := n.place()
		return merged(n.reply(), reply{
			"InstanceId": instanceID, "ZoneId": zone, "VpcId": VPCID, "VSwitchId": VSwitchID, "Status": "InUse", "PrivateIpAddress": n.primaryAddress(),
		})
	}))
	return out, r.check()
}
