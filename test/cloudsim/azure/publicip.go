package azure

import (
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
)

func newPublicIPs(s *Sim) *collection[armnetwork.PublicIPAddress] {
	return &collection[armnetwork.PublicIPAddress]{
		sim: s, segment: "publicIPAddresses", records: map[string]*record[armnetwork.PublicIPAddress]{},
		outline: func(ip *armnetwork.PublicIPAddress) outline {
			p := present(&ip.Properties)
			return outline{
				part:     part{&ip.ID, &ip.Name, &ip.Type, &ip.Etag, &p.ProvisioningState},
				location: &ip.Location, guid: &p.ResourceGUID, tags: &ip.Tags,
			}
		},
		admit: s.admitPublicIP,
		provision: func(ip *armnetwork.PublicIPAddress) *refusal {
			if *ip.Properties.PublicIPAllocationMethod == armnetwork.IPAllocationMethodDynamic {
				return nil
			}
			return s.assignPublicAddress(ip)
		},
		link: func(ip *armnetwork.PublicIPAddress) {
			ip.Properties.IPConfiguration = nil
			if frontend := s.frontendOf(*ip.ID); frontend != "" {
				ip.Properties.IPConfiguration = &armnetwork.IPConfiguration{ID: &frontend}
			}
		},
		inUse: func(id string) *refusal {
			if frontend := s.frontendOf(id); frontend != "" {
				return invalid("PublicIPAddressCannotBeDeleted", "Public IP address %s cannot be deleted since it is still allocated to %s.", id, frontend)
			}
			return nil
		},
	}
}

// frontendOf is the id of the frontend that has a public IP, or empty.
func (s *Sim) frontendOf(publicIPID string) string {
	for _, rec := range s.balancers.records {
		for _, lb := range rec.versions() {
			for _, frontend := range lb.Properties.FrontendIPConfigurations {
				if ip := frontend.Properties.PublicIPAddress; ip != nil && *ip.ID == publicIPID {
					return *frontend.ID
				}
			}
		}
	}
	return ""
}

func (s *Sim) admitPublicIP(ip, old *armnetwork.PublicIPAddress) *refusal {
	p, sku := ip.Properties, present(&ip.SKU)
	orDefault(&sku.Name, armnetwork.PublicIPAddressSKUNameBasic)
	orDefault(&sku.Tier, armnetwork.PublicIPAddressSKUTierRegional)
	orDefault(&p.IdleTimeoutInMinutes, 4)
	if err := admitAddressing(*ip.ID, &p.PublicIPAddressVersion, &p.PublicIPAllocationMethod); err != nil {
		return err
	}
	if !oneOf(sku.Name, armnetwork.PublicIPAddressSKUNameBasic, armnetwork.PublicIPAddressSKUNameStandard) {
		return malformed("Public IP %s has the unknown SKU %q.", *ip.ID, *sku.Name)
	}
	if *sku.Name == armnetwork.PublicIPAddressSKUNameStandard && *p.PublicIPAllocationMethod != armnetwork.IPAllocationMethodStatic {
		return invalid("StandardSkuPublicIPAddressesMustBeStatic", "Public IP %s has the Standard SKU and must be static.", *ip.ID)
	}
	if err := s.checkZones(*ip.ID, ip.Zones, ip.ExtendedLocation); err != nil {
		return err
	}
	if err := s.admitDNSLabel(ip); err != nil {
		return err
	}
	if old == nil {
		p.IPAddress = nil
		count := len(s.publicIPs.records)
		return checkQuota("PublicIPCountLimitReached", "public IP addresses in this subscription and region", count+1, count, s.quotas.PublicIPs)
	}
	p.IPAddress = old.Properties.IPAddress
	switch {
	case !sameZones(ip.Zones, old.Zones):
		return invalid("ResourceAvailabilityZonesCannotBeModified", "The zones of public IP %s cannot change.", *ip.ID)
	case *sku.Name != *old.SKU.Name:
		return invalid("PublicIPAddressSkuCannotBeChanged", "The SKU of public IP %s cannot change.", *ip.ID)
	case *p.PublicIPAddressVersion != *old.Properties.PublicIPAddressVersion:
		return invalid("PublicIPAddressVersionCannotBeChanged", "The IP version of public IP %s cannot change.", *ip.ID)
	}
	return nil
}

var labelPattern = regexp.MustCompile(`^[a-z][a-z0-9-]{1,61}[a-z0-9]$`)

func (s *Sim) admitDNSLabel(ip *armnetwork.PublicIPAddress) *refusal {
	dns := ip.Properties.DNSSettings
	if dns == nil {
		return nil
	}
	label := value(dns.DomainNameLabel)
	if !labelPattern.MatchString(label) {
		return invalid("InvalidDomainNameLabel", "The domain name label %q is invalid. It must match %s.", label, labelPattern)
	}
	dns.Fqdn = new(label + "." + Location + ".cloudapp.azure.com")
	for _, other := range s.publicIPs.records {
		// A label has one A and one AAAA record, so an address of each family may share it.
		p := other.shown.Properties
		if other.id != *ip.ID && value(value(p.DNSSettings).DomainNameLabel) == label && *p.PublicIPAddressVersion == *ip.Properties.PublicIPAddressVersion {
			return invalid("DnsRecordInUse", "DNS record %s is already used by another public IP.", *dns.Fqdn)
		}
	}
	return nil
}
