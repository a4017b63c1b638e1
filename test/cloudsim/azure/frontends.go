package azure

import (
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func (s *Sim) admitFrontends(lb *armnetwork.LoadBalancer, before []*armnetwork.FrontendIPConfiguration) *refusal {
	old := map[string]*armnetwork.FrontendIPConfiguration{}
	for _, frontend := range before {
		old[key(*frontend.ID)] = frontend
	}
	// holders maps the ids of public IPs, and private addresses, to the frontends that have them.
	holders := s.frontendHolders(*lb.ID)
	public := 0
	for _, frontend := range lb.Properties.FrontendIPConfigurations {
		var err *refusal
		switch p := frontend.Properties; {
		case p.PublicIPAddress == nil && p.Subnet == nil:
			err = invalid("FrontendIPConfigHasNoSubnetOrPublicIP", "Frontend %s must reference a subnet or a public IP address.", *frontend.ID)
		case p.PublicIPAddress != nil && p.Subnet != nil:
			err = invalid("FrontendIPConfigHasBothSubnetAndPublicIP", "Frontend %s references both a subnet and a public IP address.", *frontend.ID)
		case p.PublicIPAddress != nil:
			public++
			err = s.admitPublicFrontend(lb, frontend, holders)
		default:
			err = s.admitPrivateFrontend(lb, frontend, old[key(*frontend.ID)], holders)
		}
		if err != nil {
			return err
		}
		holders[holding(frontend)] = *frontend.ID
	}
	if public > 0 && public < len(lb.Properties.FrontendIPConfigurations) {
		return invalid("LoadBalancerUsesBothSubnetAndPublicIP", "Load balancer %s cannot have both public and private frontends.", *lb.ID)
	}
	return nil
}

// holding is the key of a frontend's public IP, or its private address, or empty while it has neither.
func holding(frontend *armnetwork.FrontendIPConfiguration) string {
	if ip := frontend.Properties.PublicIPAddress; ip != nil {
		return key(*ip.ID)
	}
	return value(frontend.Properties.PrivateIPAddress)
}

// frontendHolders maps what frontends hold to their ids, for all balancers but one.
func (s *Sim) frontendHolders(except string) map[string]string {
	holders := map[string]string{}
	for _, rec := range s.balancers.records {
		if rec.id == except {
			continue
		}
		for _, lb := range rec.versions() {
			for _, frontend := range lb.Properties.FrontendIPConfigurations {
				holders[holding(frontend)] = *frontend.ID
			}
		}
	}
	return holders
}

func (s *Sim) admitPublicFrontend(lb *armnetwork.LoadBalancer, frontend *armnetwork.FrontendIPConfiguration, holders map[string]string) *refusal {
	p, id := frontend.Properties, value(frontend.Properties.PublicIPAddress.ID)
	ip := s.publicIPs.find(id)
	switch {
	case ip == nil:
		return dangling(id, *frontend.ID)
	case len(frontend.Zones) > 0:
		return invalid("LoadBalancerFrontendIPConfigCannotHaveZoneWhenReferencingPublicIPAddress",
			"Frontend %s references a public IP address and cannot have zones.", *frontend.ID)
	case string(*ip.shown.SKU.Name) != string(*lb.SKU.Name):
		return invalid("PublicIPAndLBSkuDoNotMatch", "%s load balancer %s cannot reference %s public IP %s.", *lb.SKU.Name, *lb.ID, *ip.shown.SKU.Name, id)
	case edgeZone(ip.shown.ExtendedLocation) != edgeZone(lb.ExtendedLocation):
		return invalid("InvalidResourceReference", "Public IP %s and load balancer %s are in different extended locations.", id, *lb.ID)
	case ip.state != armnetwork.ProvisioningStateSucceeded:
		return invalid("ReferencedResourceNotProvisioned",
			"Cannot proceed with operation because resource %s used by resource %s is not in Succeeded state. Resource is in %s state.", ip.id, *lb.ID, ip.state)
	case holders[key(id)] != "":
		return invalid("PublicIPAddressInUse", "Frontend %s references public IP %s, which %s already has.", *frontend.ID, id, holders[key(id)])
	}
	p.PublicIPAddress, p.PrivateIPAddress = &armnetwork.PublicIPAddress{ID: new(ip.id)}, nil
	p.PrivateIPAllocationMethod = new(armnetwork.IPAllocationMethodDynamic)
	return nil
}

func (s *Sim) admitPrivateFrontend(lb *armnetwork.LoadBalancer, frontend, old *armnetwork.FrontendIPConfiguration, holders map[string]string) *refusal {
	p := frontend.Properties
	subnet := s.findSubnet(value(p.Subnet.ID))
	if subnet == nil {
		return dangling(value(p.Subnet.ID), *frontend.ID)
	}
	p.Subnet = &armnetwork.Subnet{ID: new(subnet.id())}
	if err := admitAddressing(*frontend.ID, &p.PrivateIPAddressVersion, &p.PrivateIPAllocationMethod); err != nil {
		return err
	}
	if err := s.checkZones(*frontend.ID, frontend.Zones, lb.ExtendedLocation); err != nil {
		return err
	}
	if old != nil && !sameZones(old.Zones, frontend.Zones) {
		return invalid("ResourceAvailabilityZonesCannotBeModified", "The zones of frontend %s cannot change.", *frontend.ID)
	}
	prefix := family(subnet.ranges, *p.PrivateIPAddressVersion).Subnet
	if !prefix.IsValid() {
		return invalid("SubnetHasNoPrefixOfVersion", "Subnet %s has no %s range.", subnet.name, *p.PrivateIPAddressVersion)
	}
	if *p.PrivateIPAllocationMethod == armnetwork.IPAllocationMethodDynamic {
		// A dynamic frontend keeps the address that it was given, whatever the client sends.
		p.PrivateIPAddress = nil
		if kept := value(value(old).Properties).PrivateIPAddress; prefix.Contains(address(kept)) {
			p.PrivateIPAddress = kept
		}
	} else if !prefix.Contains(address(p.PrivateIPAddress)) {
		return invalid("PrivateIPAddressNotInSubnet", "Private address %q of %s is not in the subnet's range %s.", value(p.PrivateIPAddress), *frontend.ID, prefix)
	}
	if p.PrivateIPAddress == nil {
		return nil
	}
	addr := address(p.PrivateIPAddress)
	p.PrivateIPAddress = new(addr.String())
	if reserved(prefix, addr) {
		return invalid("PrivateIPAddressInReservedRange", "Private address %s is among those that Azure keeps in %s.", addr, prefix)
	}
	if holders[addr.String()] != "" || s.hosts[addr] != nil {
		return invalid("PrivateIPAddressInUse", "Private address %s of %s is already in use.", addr, *frontend.ID)
	}
	return nil
}

func admitAddressing(id string, version **armnetwork.IPVersion, method **armnetwork.IPAllocationMethod) *refusal {
	orDefault(version, armnetwork.IPVersionIPv4)
	orDefault(method, armnetwork.IPAllocationMethodDynamic)
	if !oneOf(*version, armnetwork.PossibleIPVersionValues()...) || !oneOf(*method, armnetwork.PossibleIPAllocationMethodValues()...) {
		return malformed("%s has an unknown IP version or allocation method: %q, %q.", id, **version, **method)
	}
	return nil
}

// provisionFrontends gives an address to each dynamic frontend and dynamic public IP that has none.
func (s *Sim) provisionFrontends(lb *armnetwork.LoadBalancer) *refusal {
	for _, frontend := range lb.Properties.FrontendIPConfigurations {
		var err *refusal
		if p := frontend.Properties; p.PublicIPAddress != nil {
			err = s.assignPublicAddress(s.publicIPs.find(*p.PublicIPAddress.ID).shown)
		} else {
			err = s.assignPrivateAddress(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func edgeZone(location *armnetwork.ExtendedLocation) string { return key(value(value(location).Name)) }

func (s *Sim) checkZones(id string, zones []*string, location *armnetwork.ExtendedLocation) *refusal {
	if len(zones) == 0 {
		return nil
	}
	if location != nil || len(s.zones()) == 0 {
		return invalid("LocationNotSupportAvailabilityZones", "Resource %s has zones, which its location does not support.", id)
	}
	for _, zone := range zones {
		if !slices.Contains(s.zones(), value(zone)) {
			return invalid("InvalidAvailabilityZone", "Zone %q of %s is not one of %s.", value(zone), id, strings.Join(s.zones(), ", "))
		}
	}
	return nil
}

func sameZones(a, b []*string) bool {
	return slices.Equal(slices.Sorted(slices.Values(texts(a))), slices.Sorted(slices.Values(texts(b))))
}

func texts(list []*string) []string {
	var out []string
	for _, text := range list {
		out = append(out, value(text))
	}
	return out
}
