package alibaba

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

const (
	ipv4, ipv6               = "ipv4", "ipv6"
	internet, intranet       = "internet", "intranet"
	byTraffic, byBandwidth   = "paybytraffic", "paybybandwidth"
	bySpec, byCapacity       = "PayBySpec", "PayByCLCU"
	active, inactive, locked = "active", "inactive", "locked"
	maxBandwidth             = 5120
)

// Balancer is a load balancer instance.
type Balancer struct {
	ID                           string `json:"LoadBalancerId"`
	Name                         string `json:"LoadBalancerName"`
	Status                       string `json:"LoadBalancerStatus"`
	Spec                         string `json:"LoadBalancerSpec"`
	Address                      netip.Addr
	AddressType                  string
	IPVersion                    string `json:"AddressIPVersion"`
	VPCID                        string `json:"VpcId"`
	VSwitchID                    string `json:"VSwitchId"`
	MasterZoneID                 string `json:"MasterZoneId"`
	SlaveZoneID                  string `json:"SlaveZoneId"`
	ResourceGroupID              string `json:"ResourceGroupId"`
	InstanceChargeType           string
	InternetChargeType           string
	Bandwidth                    int
	DeleteProtection             string
	ModificationProtectionStatus string
	ModificationProtectionReason string
	Tags                         Tags
}

var (
	namePattern = regexp.MustCompile(`^[a-zA-Z\p{Han}][-._a-zA-Z0-9\p{Han}]{0,79}$`)
	zonePattern = regexp.MustCompile(`^` + Region + `-[a-z]$`)
)

func versionOf(address netip.Addr) string {
	if address.Is6() {
		return ipv6
	}
	return ipv4
}

func (s *Sim) balancerOf(r *request) *Balancer {
	balancer := s.balancers[r.required("LoadBalancerId")]
	if balancer == nil {
		r.refuse(refusal(http.StatusNotFound, "InvalidLoadBalancerId.NotFound", "The specified LoadBalancerId does not exist."))
		return &Balancer{Tags: Tags{}}
	}
	return balancer
}

func (s *Sim) unlockedBalancerOf(r *request) *Balancer {
	balancer := s.balancerOf(r)
	s.requireUnlocked(r, balancer.ID)
	return balancer
}

func (s *Sim) requireUnlocked(r *request, balancerID string) {
	if b := s.balancers[balancerID]; b != nil && b.Status == locked {
		r.refuse(badRequest("ActionNotAllowed", "The load balancer %s is locked.", b.ID))
	}
}

func (s *Sim) resourceGroupOf(r *request) string {
	id := cmp.Or(r.text("ResourceGroupId"), ResourceGroupID)
	if !slices.Contains(s.resourceGroups, id) {
		r.refuse(notFound("InvalidResourceGroupId.NotFound", "ResourceGroupId", id))
	}
	return id
}

func (s *Sim) createBalancer(r *request) (reply, *apiError) {
	b := &Balancer{
		Name: "auto_named_slb", Status: active, InternetChargeType: byTraffic, DeleteProtection: off,
		InstanceChargeType: r.oneOf("InstanceChargeType", bySpec, bySpec, byCapacity),
		ResourceGroupID:    s.resourceGroupOf(r), Tags: s.newTags(r),
	}
	r.oneOf("PayType", "", "PayOnDemand")
	pool, wanted := s.place(r, b)
	b.readName(r)
	b.readSpec(r)
	b.readInternetSpec(r)
	b.readDeleteProtection(r)
	b.readModificationProtection(r)
	if len(s.balancers) >= s.quotas.Balancers {
		r.refuse(badRequest("OverQuota", "The account may have at most %d load balancers.", s.quotas.Balancers))
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	var err *apiError
	if b.Address, err = s.claimAddress(pool, wanted); err != nil {
		return nil, err
	}
	b.ID = s.newID("lb")
	s.balancers[b.ID] = b
	return reply{
		"LoadBalancerId": b.ID, "LoadBalancerName": b.Name, "Address": b.Address, "AddressIPVersion": b.IPVersion,
		"NetworkType": b.networkType(), "VpcId": b.VPCID, "VSwitchId": b.VSwitchID, "ResourceGroupId": b.ResourceGroupID,
	}, nil
}

// place reads where a new balancer goes. It returns the range of its address, and the address if one is asked for.
func (s *Sim) place(r *request, b *Balancer) (pool netip.Prefix, wanted netip.Addr) {
	b.AddressType = internet
	if r.has("VSwitchId") {
		b.AddressType = intranet
	}
	b.AddressType = r.oneOf("AddressType", b.AddressType, internet, intranet)
	b.IPVersion = r.oneOf("AddressIPVersion", ipv4, ipv4, ipv6)
	requireOwnVPC(r)
	zone := Zone(0)
	if r.accept("VSwitchId"); b.AddressType == intranet {
		vSwitch := s.vSwitchOf(r)
		b.VPCID, b.VSwitchID, zone, pool = VPCID, vSwitch.ID, vSwitch.ZoneID, vSwitch.frontends
		if r.has("Address") {
			wanted, _ = netip.ParseAddr(r.text("Address"))
			if !vSwitch.CIDR.Contains(wanted) || wanted == vSwitch.CIDR.Addr() {
				r.refuse(invalid("Address", "it must be in %s", vSwitch.CIDR))
			}
		}
	} else if pool = s.Network().Ranges().IPv4.Public; b.IPVersion == ipv6 {
		pool = s.Network().Ranges().IPv6.Public
	}
	if b.AddressType == intranet && b.IPVersion == ipv6 {
		r.refuse(invalid("AddressIPVersion", "only an internet load balancer can have an IPv6 address"))
	}
	if b.AddressType == internet && r.has("Address") {
		r.refuse(invalid("Address", "only that of an intranet load balancer can be chosen"))
	}
	b.readZones(r, zone)
	return pool, wanted
}

func (b *Balancer) readZones(r *request, usual string) {
	b.MasterZoneID = r.matching("MasterZoneId", usual, zonePattern)
	standby := Zone(0)
	if b.MasterZoneID == standby {
		standby = Zone(1)
	}
	if b.SlaveZoneID = r.matching("SlaveZoneId", standby, zonePattern); b.SlaveZoneID == b.MasterZoneID {
		r.refuse(invalid("SlaveZoneId", "it must differ from MasterZoneId"))
	}
}

func (s *Sim) claimAddress(pool netip.Prefix, wanted netip.Addr) (netip.Addr, *apiError) {
	var err error
	switch {
	case !wanted.IsValid():
		wanted, err = cloudsim.Allocate(s.Network(), pool)
	case slices.ContainsFunc(inOrder(s.interfaces), func(card *networkInterface) bool { return slices.Contains(card.addresses, wanted) }):
		err = cloudsim.ErrAddressInUse
	default:
		err = s.Network().Claim(wanted)
	}
	switch {
	case errors.Is(err, cloudsim.ErrRangeFull):
		return wanted, badRequest("VSwitchAvailableIpNotExist", "No address is free in %s.", pool)
	case errors.Is(err, cloudsim.ErrAddressInUse):
		return wanted, badRequest("PrivateIpAddress.AlreadyUsed", "The address %s is in use.", wanted)
	case err != nil:
		return wanted, refusal(http.StatusInternalServerError, "InternalError", "The simulator's network has failed: %v.", err)
	}
	return wanted, nil
}

func (s *Sim) deleteBalancer(r *request) (reply, *apiError) {
	b := s.unlockedBalancerOf(r)
	if b.DeleteProtection == on {
		r.refuse(badRequest("OperationDenied.DeleteProtectionIsOn", "The load balancer %s is protected from deletion.", b.ID))
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	delete(s.balancers, b.ID)
	delete(s.listeners, b.ID)
	maps.DeleteFunc(s.groups, func(_ string, group *Group) bool { return group.BalancerID == b.ID })
	s.forward() // The frontends close before their address goes.
	s.networkErr = cmp.Or(s.networkErr, s.Network().Release(b.Address))
	return reply{}, nil
}
