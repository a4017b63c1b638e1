package azure

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// maxHolders leaves room, among the 50 tags of a public IP, for others than those of its Services.
const maxHolders = 20

// publicIPFor returns the id of the public IP that a Service gets. The inventory then has a store for it.
func (p *pass) publicIPFor(j *job, one addressWish) (string, error) {
	name := cmp.Or(one.publicIP, p.publicIPName(j.mark, one.family))
	id := p.networkID(j.wish.group, "publicIPAddresses", name)
	known := p.inventory.publicIPs[strings.ToLower(id)]
	ip := valueOf(known).value
	switch {
	case one.publicIP != "":
		if ip == nil {
			return "", cloud.Refuse("%s: the resource group %s has no public IP %q", one.source, j.wish.group, name)
		}
	case one.address.IsValid():
		if ip = p.publicIPAt(one.address); !p.madePublicIP(ip) {
			if err := p.admitAddress(one.source, one.address); err != nil {
				return "", err
			}
			if !strings.HasPrefix(lower(valueOf(ip).ID), strings.ToLower(p.networkID(j.wish.group, "publicIPAddresses", ""))) {
				return "", cloud.Refuse("%s: the resource group %s has no public IP with the address %s; %s names another group", one.source, j.wish.group, one.address, annotationGroup)
			}
		}
		id = *ip.ID
	case known == nil:
		known = p.publicIPStore(j.wish.group, name)
		known.remember(nil)
		p.inventory.publicIPs[strings.ToLower(id)] = known
		return id, nil
	case ip == nil:
		return id, nil
	case !p.madePublicIP(ip):
		return "", notOurs(known.title)
	}
	if one.address.IsValid() && publicAddress(ip) != one.address {
		return "", cloud.Refuse("%s: the public IP %q does not have the address %s, which the Service also asks for", one.source, name, one.address)
	}
	if p.madePublicIP(ip) {
		return id, p.checkShared(j, one, ip)
	}
	return id, p.checkBorrowed(j.wish, one, ip)
}

func (p *pass) publicIPAt(address netip.Addr) *armnetwork.PublicIPAddress {
	for _, ip := range p.inventory.publicIPs {
		if publicAddress(ip.value) == address {
			return ip.value
		}
	}
	return nil
}

// checkShared refuses what would have the Services of one public IP undo each other's settings.
func (p *pass) checkShared(j *job, one addressWish, ip *armnetwork.PublicIPAddress) error {
	present, holders := tagsOf(ip.Tags), p.holdersOf(ip)
	creator, _ := p.creatorOf(ip)
	delete(holders, j.mark)
	switch reservedBy := present.get(tagDNSLabel); {
	case familyOfVersion(valueOf(ip.Properties).PublicIPAddressVersion) != one.family:
		return cloud.Refuse("%s: the public IP %q is not for %s", one.source, *ip.Name, one.family)
	case len(holders) >= maxHolders && creator != j.mark:
		return cloud.Refuse("%s: at most %d Services can share a public IP", one.source, maxHolders)
	case len(holders) > 0 && j.wish.dnsLabel != "" && j.wish.dnsLabel != dnsLabelOf(ip) && reservedBy != "" && reservedBy != j.title:
		return cloud.Refuse("%s: the Service %s has given this address the label %q", annotationDNSLabel, reservedBy, dnsLabelOf(ip))
	}
	for key, value := range j.wish.tags {
		if other, found := present.lookUp(key); found && !strings.EqualFold(other, value) && len(holders) > 0 && creator != j.mark {
			return cloud.Refuse("%s: this address is shared, and already has the tag %s=%s", annotationPublicIPTags, key, other)
		}
	}
	return nil
}

func (p *pass) checkBorrowed(w *wish, one addressWish, ip *armnetwork.PublicIPAddress) error {
	properties := valueOf(ip.Properties)
	attachedTo := lower(valueOf(properties.IPConfiguration).ID)
	switch {
	case p.isOthersPublicIP(ip):
		return cloud.Refuse("%s: the public IP %q belongs to another cluster", one.source, *ip.Name)
	case attachedTo != "" && !p.isOwnFrontend(attachedTo) || properties.NatGateway != nil:
		return cloud.Refuse("%s: the public IP %q is in use elsewhere", one.source, *ip.Name)
	case lower(valueOf(ip.SKU).Name) != "standard" || locationIn(ip.Location) != p.account.Location || familyOfVersion(properties.PublicIPAddressVersion) != one.family:
		return cloud.Refuse("%s: the public IP %q must have the Standard SKU, be for %s and be in %s", one.source, *ip.Name, one.family, p.account.Location)
	case w.dnsLabel != "" && w.dnsLabel != dnsLabelOf(ip):
		return cloud.Refuse("%s: the public IP %q is borrowed and never changed; set its label in Azure", annotationDNSLabel, *ip.Name)
	case !w.tags.within(tagsOf(ip.Tags)):
		return cloud.Refuse("%s: the public IP %q is borrowed and never changed; set its tags in Azure", annotationPublicIPTags, *ip.Name)
	}
	return nil
}

func (p *pass) isOwnFrontend(id string) bool {
	return slices.ContainsFunc(p.inventory.balancers(), func(b *balancer) bool {
		_, ours := markAfter(strings.ToLower(*b.reference("frontendIPConfigurations", b.prefix).ID), &id)
		return ours
	})
}

// isOthersPublicIP tells that another cluster has made the public IP, or has borrowed it.
func (p *pass) isOthersPublicIP(ip *armnetwork.PublicIPAddress) bool {
	owner := tagsOf(ip.Tags).cluster()
	return owner != "" && owner != p.cluster.ID ||
		p.othersHave(func(f *armnetwork.FrontendIPConfiguration) bool { return viewFrontend(f).publicIP == lower(ip.ID) })
}

// othersHave tells whether any frontend of another cluster's matches.
func (p *pass) othersHave(match func(*armnetwork.FrontendIPConfiguration) bool) bool {
	for _, b := range p.inventory.listed {
		owner := tagsOf(b.Tags).cluster()
		for _, f := range layoutOf(b).FrontendIPConfigurations {
			others := owner != "" && owner != p.cluster.ID || p.isOthers(f.Name)
			if others && match(f) {
				return true
			}
		}
	}
	return false
}

// refuseOthers refuses another cluster's address, whatever the allowance says.
func (p *pass) refuseOthers(source string, address netip.Addr) error {
	ip := p.publicIPAt(address)
	if ip != nil && p.isOthersPublicIP(ip) || p.othersHave(func(f *armnetwork.FrontendIPConfiguration) bool { return privateAddress(f) == address }) {
		return cloud.Refuse("%s: %s belongs to another cluster", source, address)
	}
	return nil
}
