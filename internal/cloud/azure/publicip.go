package azure

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (s scope) publicIPName(m mark, f family) string {
	return s.cluster.ID + "-" + string(m) + f.suffix()
}

// creatorOf returns the Service that a public IP was made for, if the cluster made it. Both the name and the tag have
// the cluster's id. The name is enough if the tag has been removed.
func (s scope) creatorOf(ip *armnetwork.PublicIPAddress) (mark, bool) {
	name := valueOf(ip).Name
	m, found := markAfter(s.cluster.ID+"-", name)
	if !found || lower(name) != s.publicIPName(m, ipv4) && !strings.EqualFold(*name, s.publicIPName(m, ipv6)) {
		return "", false
	}
	owner := tagsOf(ip.Tags).cluster()
	return m, owner == "" || owner == s.cluster.ID
}

func (s scope) madePublicIP(ip *armnetwork.PublicIPAddress) bool {
	_, made := s.creatorOf(ip)
	return made
}

// holdersOf returns the names of the Services that keep one of the cluster's public IPs in being.
func (s scope) holdersOf(ip *armnetwork.PublicIPAddress) map[mark]string {
	holders := map[mark]string{}
	creator, made := s.creatorOf(ip)
	if !made {
		return holders
	}
	for key, title := range ip.Tags {
		if m, found := markAfter(tagHolder, &key); found {
			holders[m] = valueOf(title)
		}
	}
	if len(holders) == 0 {
		holders[creator] = ""
	}
	return holders
}

func publicAddress(ip *armnetwork.PublicIPAddress) netip.Addr {
	return addressIn(valueOf(valueOf(ip).Properties).IPAddress)
}

func dnsLabelOf(ip *armnetwork.PublicIPAddress) string {
	return lower(valueOf(valueOf(valueOf(ip).Properties).DNSSettings).DomainNameLabel)
}

// publicIPGoal is what one of the cluster's own public IPs should become.
type publicIPGoal struct {
	scope
	family  family
	zones   []*string
	users   []*job
	leavers []*job
}

func (g publicIPGoal) plan(r revision[armnetwork.PublicIPAddress]) (*armnetwork.PublicIPAddress, sets.Set[mark]) {
	involved, holders := sets.New[mark](), g.holdersOf(r.current)
	var users []*job
	for _, j := range g.leavers {
		if _, holds := holders[j.mark]; holds && !r.heldBack.Has(j.mark) {
			involved.Insert(j.mark)
			delete(holders, j.mark)
		}
	}
	for _, j := range g.users {
		if !r.heldBack.Has(j.mark) {
			involved.Insert(j.mark)
			holders[j.mark], users = j.title, append(users, j)
		}
	}
	if len(holders) == 0 {
		return nil, involved
	}

	next := g.blank()
	if r.current != nil {
		next = *r.current
	}
	if len(involved) == 0 {
		return &next, nil
	}
	present, properties := tagsOf(next.Tags), valueOf(next.Properties)
	wanted := g.tagsFor(present, holders, users)
	label := planDNSLabel(dnsLabelOf(r.current), wanted, holders, users)
	if r.current != nil && wanted.equal(present) && label == dnsLabelOf(r.current) {
		return r.current, nil
	}
	if label != dnsLabelOf(r.current) {
		properties.DNSSettings = nil
		if label != "" {
			properties.DNSSettings = &armnetwork.PublicIPAddressDNSSettings{DomainNameLabel: &label}
		}
	}
	next.Tags, next.Properties = wanted.pointers(), &properties
	return &next, involved
}

func (g publicIPGoal) blank() armnetwork.PublicIPAddress {
	return armnetwork.PublicIPAddress{
		Location: &g.account.Location, ExtendedLocation: g.edgeZone(), Zones: g.zones,
		SKU: &armnetwork.PublicIPAddressSKU{Name: new(armnetwork.PublicIPAddressSKUNameStandard)},
		Properties: &armnetwork.PublicIPAddressPropertiesFormat{
			PublicIPAllocationMethod: new(armnetwork.IPAllocationMethodStatic), PublicIPAddressVersion: new(armnetwork.IPVersion(g.family)),
		},
	}
}

func (g publicIPGoal) tagsFor(present tags, holders map[mark]string, users []*job) tags {
	wished := tags{}
	for _, j := range users {
		for key, value := range j.wish.tags {
			wished.set(key, value)
		}
	}
	next := g.retag(present, wished, len(users) == len(holders))
	maps.DeleteFunc(next, func(key, _ string) bool {
		_, holder := markAfter(tagHolder, &key)
		return holder
	})
	for m, title := range holders {
		next[tagHolder+string(m)] = title
	}
	next.set(tagServices, cut(strings.Join(slices.Sorted(maps.Values(holders)), ","), maxTagValueLength))
	return next
}

// planDNSLabel returns the label that the address should have, and notes in t which Service has reserved it. A label
// that no Service has set is left alone.
func planDNSLabel(label string, t tags, holders map[mark]string, users []*job) string {
	reservedBy := t.get(tagDNSLabel)
	reserver := find(users, func(j *job) bool { return j.title == reservedBy })
	gone := reservedBy != "" && !slices.Contains(slices.Collect(maps.Values(holders)), reservedBy)
	if gone || reserver != nil && reserver.wish.dnsLabel == "" {
		label, reservedBy, reserver = "", "", nil
		t.remove(tagDNSLabel)
	}
	if reservedBy == "" {
		reserver = find(users, func(j *job) bool { return j.wish.dnsLabel != "" })
	}
	if reserver != nil {
		t.set(tagDNSLabel, reserver.title)
	}
	return cmp.Or(valueOf(valueOf(reserver).wish).dnsLabel, label)
}
