package azure_test

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestAnAttachedPublicIPCannotBeDeleted(t *testing.T) {
	a := newAccount(t)
	must(a.putIP("ip", standardIP()))(t)
	must(a.putBalancer(balancer(publicFrontend("front", "ip"))))(t)
	equal(t, "its holder", must(a.getIP())(t).Properties.IPConfiguration.ID, childRef("frontendIPConfigurations/front").ID)
	refused(t, a.deleteIP("ip"), http.StatusBadRequest, "PublicIPAddressCannotBeDeleted")

	empty := balancer(nil)
	empty.Properties = nil
	a.Faults().Add(cloudsim.Fault{Kind: cloudsim.FailAsync, Times: 1})
	refused(t, failure(a.putBalancer(empty)), http.StatusOK, "InternalServerError")
	refused(t, a.deleteIP("ip"), http.StatusBadRequest, "PublicIPAddressCannotBeDeleted")

	must(a.putBalancer(empty))(t)
	equal(t, "its holder", must(a.getIP())(t).Properties.IPConfiguration, nil)
	succeeds(t, a.deleteIP("ip"))
}

func TestADynamicPublicIPHasAnAddressOnlyWhileAttached(t *testing.T) {
	a := newAccount(t)
	equal(t, "the address", must(a.putIP("ip", armnetwork.PublicIPAddress{Location: new(azure.Location)}))(t).Properties.IPAddress, nil)
	lb := balancer(publicFrontend("front", "ip"))
	lb.SKU = nil
	must(a.putBalancer(lb))(t)
	equal(t, "it has an address", must(a.getIP())(t).Properties.IPAddress != nil, true)
	succeeds(t, a.deleteBalancer())
	equal(t, "the address", must(a.getIP())(t).Properties.IPAddress, nil)
}

func TestADNSLabelHasOneAddressOfEachFamily(t *testing.T) {
	a := newAccount(t)
	ip := standardIP()
	ip.Properties.DNSSettings = &armnetwork.PublicIPAddressDNSSettings{DomainNameLabel: new("web")}
	equal(t, "the name", *must(a.putIP("one", ip))(t).Properties.DNSSettings.Fqdn, "web.westeurope.cloudapp.azure.com")
	must(a.putIP("one", ip))(t)
	refused(t, failure(a.putIP("two", ip)), http.StatusBadRequest, "DnsRecordInUse")
	ip.Properties.PublicIPAddressVersion = new(armnetwork.IPVersionIPv6)
	equal(t, "it is IPv6", netip.MustParseAddr(*must(a.putIP("two", ip))(t).Properties.IPAddress).Is6(), true)
}

func TestInvalidPublicIPsAreRefused(t *testing.T) {
	a := newAccount(t)
	must(a.putIP("ip", standardIP()))(t)
	type ip = armnetwork.PublicIPAddress
	for code, spoil := range map[string]func(*ip){
		"LocationRequired":                          func(ip *ip) { ip.Location = nil },
		"LocationNotAvailableForResourceType":       func(ip *ip) { ip.Location = new("eastus") },
		"StandardSkuPublicIPAddressesMustBeStatic":  func(ip *ip) { ip.Properties = nil },
		"PublicIPAddressSkuCannotBeChanged":         func(ip *ip) { ip.SKU = nil },
		"PublicIPAddressVersionCannotBeChanged":     func(ip *ip) { ip.Properties.PublicIPAddressVersion = new(armnetwork.IPVersionIPv6) },
		"InvalidAvailabilityZone":                   func(ip *ip) { ip.Zones = []*string{new("4")} },
		"ResourceAvailabilityZonesCannotBeModified": func(ip *ip) { ip.Zones = []*string{new("1")} },
		"InvalidTagNameCharacters":                  func(ip *ip) { ip.Tags = map[string]*string{"a/b": new("")} },
		"DuplicateTagName":                          func(ip *ip) { ip.Tags = map[string]*string{"a": new(""), "A": new("")} },
		"InvalidDomainNameLabel": func(ip *ip) {
			ip.Properties.DNSSettings = &armnetwork.PublicIPAddressDNSSettings{DomainNameLabel: new("Web")}
		},
		"LocationNotSupportAvailabilityZones": func(ip *ip) {
			ip.Zones, ip.ExtendedLocation = []*string{new("1")}, &armnetwork.ExtendedLocation{Name: new("edge")}
		},
	} {
		t.Run(code, func(t *testing.T) {
			spoiled := standardIP()
			spoil(&spoiled)
			refused(t, failure(a.putIP("ip", spoiled)), http.StatusBadRequest, code)
		})
	}
}
