package azure

import (
	"errors"
	"net/netip"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// reserved tells whether an address is one of the first four or the last of a subnet, which Azure keeps.
func reserved(subnet netip.Prefix, addr netip.Addr) bool {
	return !subnet.Contains(addr.Prev().Prev().Prev().Prev()) || !subnet.Contains(addr.Next())
}

// allocate goes round a range, so that an address that was given up does not come back at once and hide its loss.
func (s *Sim) allocate(from netip.Prefix, taken func(netip.Addr) bool) (*string, *refusal) {
	start := s.lastClaimed[from]
	if !start.IsValid() {
		start = from.Addr()
	}
	for addr := start; from.IsValid(); {
		if addr = addr.Next(); !from.Contains(addr) {
			addr = from.Addr()
		}
		if !reserved(from, addr) && !s.claimed[addr] && !taken(addr) {
			err := s.Network().Claim(addr)
			if err == nil {
				s.claimed[addr], s.lastClaimed[from] = true, addr
				return new(addr.String()), nil
			}
			if !errors.Is(err, cloudsim.ErrAddressInUse) {
				return nil, invalid("InternalServerError", "%v", err)
			}
		}
		if addr == start {
			break
		}
	}
	return nil, invalid("SubnetIsFull", "No address is free in %s.", from)
}

func (s *Sim) assignPublicAddress(ip *armnetwork.PublicIPAddress) (err *refusal) {
	if p := ip.Properties; p.IPAddress == nil {
		p.IPAddress, err = s.allocate(family(s.Network().Ranges(), *p.PublicIPAddressVersion).Public, func(netip.Addr) bool { return false })
	}
	return err
}

func (s *Sim) assignPrivateAddress(p *armnetwork.FrontendIPConfigurationPropertiesFormat) (err *refusal) {
	if p.PrivateIPAddress == nil {
		held := s.frontendHolders("")
		p.PrivateIPAddress, err = s.allocate(family(s.findSubnet(*p.Subnet.ID).ranges, *p.PrivateIPAddressVersion).Private,
			func(addr netip.Addr) bool { return held[addr.String()] != "" || s.hosts[addr] != nil })
		return err
	}
	if addr := address(p.PrivateIPAddress); !s.claimed[addr] {
		if err := s.Network().Claim(addr); err != nil {
			return invalid("PrivateIPAddressInUse", "%v", err)
		}
		s.claimed[addr] = true
	}
	return nil
}

// releaseAddresses gives back what no resource holds any more. A dynamic public IP has an address only while attached.
func (s *Sim) releaseAddresses() error {
	held := s.frontendHolders("")
	for id, rec := range s.publicIPs.records {
		p := rec.shown.Properties
		if *p.PublicIPAllocationMethod == armnetwork.IPAllocationMethodDynamic && held[id] == "" {
			p.IPAddress = nil
		}
		held[value(p.IPAddress)] = id
	}
	var err error
	for addr := range s.claimed {
		if held[addr.String()] == "" {
			delete(s.claimed, addr)
			err = errors.Join(err, s.Network().Release(addr))
		}
	}
	return err
}
