package alibaba

func (b *Balancer) networkType() string {
	if b.VPCID == "" {
		return "classic"
	}
	return "vpc"
}

func (b *Balancer) reply() reply {
	return merged(b, reply{"RegionId": Region, "NetworkType": b.networkType(), "PayType": "PayOnDemand", "Tags": wrapped("Tag", b.Tags.list())})
}

func (s *Sim) describeBalancers(r *request) (reply, *apiError) {
	ids, names, tags := r.commaList("LoadBalancerId", 10), r.commaList("LoadBalancerName", 10), r.tags(10)
	r.accept("Address", "AddressType", "AddressIPVersion", "VpcId", "VSwitchId", "ResourceGroupId", "LoadBalancerStatus", "NetworkType")
	balancers, out := numberedPage(r, those(inOrder(s.balancers), func(b *Balancer) bool {
		return among(ids, b.ID) && among(names, b.Name) && b.Tags.match(tags) && r.admits("Address", b.Address.String()) &&
			r.admits("AddressType", b.AddressType) && r.admits("AddressIPVersion", b.IPVersion) && r.admits("VpcId", b.VPCID) &&
			r.admits("VSwitchId", b.VSwitchID) && r.admits("ResourceGroupId", b.ResourceGroupID) &&
			r.admits("LoadBalancerStatus", b.Status) && r.admits("NetworkType", b.networkType())
	}), 10, 100)
	out["LoadBalancers"] = wrapped("LoadBalancer", each(balancers, func(b *Balancer) reply {
		// This action alone gives the charge type as a number, and its name in another field.
		number := map[string]string{byBandwidth: "3", byTraffic: "4"}[b.InternetChargeType]
		return merged(b.reply(), reply{"InternetChargeType": number, "InternetChargeTypeAlias": b.InternetChargeType})
	}))
	return out, r.check()
}

func (s *Sim) describeBalancer(r *request) (reply, *apiError) {
	b := s.balancerOf(r)
	listeners := s.listeners[b.ID]
	return merged(b.reply(), reply{
		"BackendServers": wrapped[Member]("BackendServer", nil),
		"ListenerPorts":  wrapped("ListenerPort", each(listeners, func(l *Listener) int { return l.Port })),
		"ListenerPortsAndProtocol": wrapped("ListenerPortAndProtocol", each(listeners, func(l *Listener) reply {
			return reply{
				"ListenerPort": l.Port, "ListenerProtocol": l.Protocol, "Description": l.Description,
				"ListenerForward": l.ListenerForward, "ForwardPort": l.ForwardPort,
			}
		})),
	}), r.check()
}
