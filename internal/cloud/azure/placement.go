package azure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// front is the frontend that serves one family of a Service.
type front struct {
	family   family
	frontend *armnetwork.FrontendIPConfiguration
	// publicIP is nil for a private frontend.
	publicIP *store[armnetwork.PublicIPAddress]
	borrowed bool
}

// place decides from the inventory where a Service goes, or refuses it. It makes no call.
func (p *pass) place(j *job) (err error) {
	if j.at, err = p.siteFor(j.wish); err != nil {
		return err
	}
	for _, address := range j.wish.additional {
		if err := p.refuseOthers(annotationAdditionalIPs, address); err != nil {
			return err
		}
	}
	for _, one := range j.wish.addresses {
		place := p.placePublic
		if j.wish.internal {
			place = p.placePrivate
		}
		front, err := place(j, one)
		if err != nil {
			return err
		}
		j.fronts = append(j.fronts, front)
	}
	return p.ledger.book(j)
}

func (p *pass) siteFor(w *wish) (*balancer, error) {
	name := p.existing()
	if name == "" {
		at := p.ownSite(p.cluster.ID)
		if w.internal {
			at = p.ownSite(p.cluster.ID + internalSuffix)
		}
		if listed := p.inventory.listedAs(at.name); listed != nil && !p.madeBalancer(listed) {
			return nil, notOurs("load balancer " + at.name)
		}
		return p.balancerAt(at), nil
	}
	listed := p.inventory.listedAs(name)
	isOtherKind := func(f *armnetwork.FrontendIPConfiguration) bool {
		return f.Properties != nil && (viewFrontend(f).subnet != "") != w.internal
	}
	switch {
	case listed == nil:
		return nil, cloud.Refuse("%s: the resource group %s has no load balancer %q", fieldExisting, p.group(), name)
	case tagsOf(listed.Tags).cluster() != "" || p.madeBalancer(listed):
		return nil, cloud.Refuse("%s: %q was made for a cluster, and cannot be reused", fieldExisting, name)
	case lower(valueOf(listed.SKU).Name) != "standard" || locationIn(listed.Location) != p.account.Location:
		return nil, cloud.Refuse("%s: %q must have the Standard SKU and be in %s", fieldExisting, name, p.account.Location)
	case slices.ContainsFunc(layoutOf(listed).FrontendIPConfigurations, isOtherKind):
		return nil, cloud.Refuse("%s: a balancer is either public or internal; to reuse %q, set internal to %t", fieldExisting, name, !w.internal)
	}
	return p.balancerAt(p.borrowedSite(*listed.Name)), nil
}

func (p *pass) placePublic(j *job, one addressWish) (front, error) {
	id, err := p.publicIPFor(j, one)
	if err != nil {
		return front{}, err
	}
	ip := p.inventory.publicIPs[strings.ToLower(id)]
	wanted := &armnetwork.FrontendIPConfiguration{
		Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{PublicIPAddress: &armnetwork.PublicIPAddress{ID: &id}},
	}
	isIt := func(f *armnetwork.FrontendIPConfiguration) bool { return viewFrontend(f) == viewFrontend(wanted) }
	frontend := p.ledger.frontendLike(j.at, isIt)
	if frontend == nil {
		frontend, wanted.Name = wanted, p.ledger.freeName(j, one.family, id)
	}
	return front{family: one.family, frontend: frontend, publicIP: ip, borrowed: ip.value != nil && !p.madePublicIP(ip.value)}, nil
}

func (p *pass) placePrivate(j *job, one addressWish) (front, error) {
	subnet := p.virtualNetworkID() + "/subnets/" + cmp.Or(j.wish.subnet, string(p.account.Subnet))
	wanted := &armnetwork.FrontendIPConfiguration{Zones: p.inventory.zones, Properties: &armnetwork.FrontendIPConfigurationPropertiesFormat{
		Subnet:                    &armnetwork.Subnet{ID: &subnet},
		PrivateIPAddressVersion:   new(armnetwork.IPVersion(one.family)),
		PrivateIPAllocationMethod: new(armnetwork.IPAllocationMethodDynamic),
	}}
	present := p.ledger.frontendLike(j.at, func(f *armnetwork.FrontendIPConfiguration) bool {
		if one.address.IsValid() {
			return privateAddress(f) == one.address
		}
		return j.at.isOf(j.mark, f.Name) && viewFrontend(f).family == one.family && strings.EqualFold(viewFrontend(f).subnet, subnet)
	})
	if present != nil && !strings.EqualFold(viewFrontend(present).subnet, subnet) {
		return front{}, cloud.Refuse("%s: %s is in the subnet %s; name that in %s", one.source, one.address, lastSegment(viewFrontend(present).subnet), annotationSubnet)
	}
	if present != nil && p.servesAsItIs(j, one, present) {
		return front{family: one.family, frontend: present}, nil
	}
	if one.address.IsValid() {
		if err := p.checkStatic(one); err != nil {
			return front{}, err
		}
		wanted.Properties.PrivateIPAllocationMethod, wanted.Properties.PrivateIPAddress = new(armnetwork.IPAllocationMethodStatic), new(one.address.String())
	}
	if wanted.Name = valueOf(present).Name; present == nil {
		wanted.Name = p.ledger.freeName(j, one.family, subnet+one.address.String())
	}
	if replaced := frontendNamed(j.at.value, *wanted.Name); replaced != nil {
		wanted.Zones = replaced.Zones // They cannot change.
	}
	return front{family: one.family, frontend: wanted}, nil
}

// servesAsItIs tells that a private frontend need not be made static. An address that Azure has chosen for the cluster
// can be named without being in the allowance.
func (p *pass) servesAsItIs(j *job, one addressWish, present *armnetwork.FrontendIPConfiguration) bool {
	if !one.address.IsValid() {
		return true
	}
	mayPin := j.at.isOf(j.mark, present.Name) && p.admitAddress(one.source, one.address) == nil
	return !viewFrontend(present).static.IsValid() && !mayPin
}

func (p *pass) checkStatic(one addressWish) error {
	if err := cmp.Or(p.admitAddress(one.source, one.address), p.refuseOthers(one.source, one.address)); err != nil {
		return err
	}
	if p.publicIPAt(one.address) != nil {
		return cloud.Refuse("%s: %s is a public IP, and the Service is internal; remove it, or name an address in the subnet", one.source, one.address)
	}
	return nil
}
