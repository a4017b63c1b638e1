package alibaba

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const (
	routerID  = "vrt-default"
	available = "Available"
)

// VSwitch is a subnet of the VPC.
type VSwitch struct {
	ID     string       `json:"VSwitchId"`
	ZoneID string       `json:"ZoneId"`
	CIDR   netip.Prefix `json:"CidrBlock"`
	CIDRv6 netip.Prefix `json:"Ipv6CidrBlock"`

	// frontends is the part of CIDR that balancers get their addresses from.
	frontends netip.Prefix
}

// firstVSwitch holds all the machines, whatever their zones.
func firstVSwitch(ranges cloudsim.Ranges) VSwitch {
	return VSwitch{ID: VSwitchID, ZoneID: Zone(0), CIDR: ranges.IPv4.Subnet, CIDRv6: ranges.IPv6.Subnet, frontends: ranges.IPv4.Private}
}

// AddVSwitch adds a vSwitch with the 256 addresses that follow the last one's.
func (s *Sim) AddVSwitch(zone int) VSwitch {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.vSwitches[len(s.vSwitches)-1].CIDR.Masked()
	start := last.Addr().As4()
	binary.BigEndian.PutUint32(start[:], binary.BigEndian.Uint32(start[:])+1<<(32-min(last.Bits(), 24)))
	cidr := netip.PrefixFrom(netip.AddrFrom4(start), 24).Masked()
	added := VSwitch{ID: s.newID("vsw"), ZoneID: Zone(zone), CIDR: cidr, frontends: cidr}
	s.vSwitches = append(s.vSwitches, added)
	return added
}

// AddRouteTable adds a custom route table and returns its id. No vSwitch uses it, so its routes carry no traffic.
func (s *Sim) AddRouteTable() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID("vtb")
	s.routeTables = append(s.routeTables, id)
	return id
}

func requireOwnVPC(r *request) {
	if r.accept("VpcId"); !r.admits("VpcId", VPCID) {
		r.refuse(notFound("InvalidVpcId.NotFound", "VpcId", r.text("VpcId")))
	}
}

func (s *Sim) vSwitchOf(r *request) VSwitch {
	id := r.required("VSwitchId")
	i := slices.Index(s.vSwitchIDs(), id)
	if i < 0 {
		r.refuse(notFound("InvalidVSwitchId.NotFound", "VSwitchId", id))
		return s.vSwitches[0]
	}
	return s.vSwitches[i]
}

func (s *Sim) vSwitchIDs() []string { return each(s.vSwitches, func(v VSwitch) string { return v.ID }) }

func (s *Sim) vpc() reply {
	first := s.vSwitches[0]
	return reply{
		"VpcId": VPCID, "RegionId": Region, "Status": available, "VRouterId": routerID, "ResourceGroupId": ResourceGroupID,
		"CidrBlock":     netip.PrefixFrom(first.CIDR.Addr(), min(first.CIDR.Bits(), 16)).Masked(),
		"Ipv6CidrBlock": netip.PrefixFrom(first.CIDRv6.Addr(), 56).Masked(), "VSwitchIds": wrapped("VSwitchId", s.vSwitchIDs()),
	}
}

func (s *Sim) describeVPC(r *request) (reply, *apiError) {
	r.require("VpcId")
	requireOwnVPC(r)
	return merged(s.vpc(), reply{"CloudResources": wrapped("CloudResourceSetType", []reply{
		{"ResourceType": "VSwitch", "ResourceCount": len(s.vSwitches)}, {"ResourceType": "RouteTable", "ResourceCount": len(s.routeTables)},
	})}), r.check()
}

func (s *Sim) describeVPCs(r *request) (reply, *apiError) {
	var found []reply
	if among(r.commaList("VpcId", 20), VPCID) {
		found = append(found, merged(s.vpc(), reply{"RouterTableIds": wrapped("RouterTableIds", s.routeTables)}))
	}
	found, out := numberedPage(r, found, 10, 50)
	out["Vpcs"] = wrapped("Vpc", found)
	return out, r.check()
}

func (s *Sim) describeVSwitches(r *request) (reply, *apiError) {
	r.accept("VpcId", "VSwitchId", "ZoneId")
	found, out := numberedPage(r, those(s.vSwitches, func(v VSwitch) bool {
		return r.admits("VpcId", VPCID) && r.admits("VSwitchId", v.ID) && r.admits("ZoneId", v.ZoneID)
	}), 10, 50)
	out["VSwitches"] = wrapped("VSwitch", each(found, func(v VSwitch) reply {
		return merged(v, reply{"VpcId": VPCID, "Status": available, "RouteTable": reply{"RouteTableId": RouteTableID, "RouteTableType": system}})
	}))
	return out, r.check()
}

func (s *Sim) describeRouteTables(r *request) (reply, *apiError) {
	r.accept("VpcId", "RouteTableId", "RouterId", "RouterType")
	found, out := numberedPage(r, those(s.routeTables, func(id string) bool {
		return r.admits("VpcId", VPCID) && r.admits("RouteTableId", id) && r.admits("RouterId", routerID) && r.admits("RouterType", "VRouter")
	}), 10, 50)
	out["Success"] = true
	out["RouterTableList"] = wrapped("RouterTableListType", each(found, func(id string) reply {
		kind, users := custom, []string(nil)
		if id == RouteTableID {
			kind, users = system, s.vSwitchIDs()
		}
		return reply{
			"RouteTableId": id, "RouteTableType": kind, "VpcId": VPCID, "RouterId": routerID, "RouterType": "VRouter",
			"Status": available, "AssociateType": "VSwitch", "VSwitchIds": wrapped("VSwitchId", users),
		}
	}))
	return out, r.check()
}
