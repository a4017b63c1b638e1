package azure_test

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	sim "github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

func TestASharedAddressGoesWithItsLastService(t *testing.T) {
	for name, annotations := range map[string][]string{"public": nil, "internal": {internal}} {
		t.Run(name, func(t *testing.T) {
			c := newWorld(t).tenant("red").listening()
			before, first, client := c.Snapshot(), service("first", annotations...), c.loopback.NewHost()
			address := c.serve(first)[0]
			second := pinned(service("second", annotations...), address)
			c.refuses(second, "port 18080/TCP of this address is used by another Service")
			second = onPort(second, 1)
			equal(t, "address", c.serve(second), []string{address})
			for _, ip := range c.PublicIPs() {
				equal(t, "tags", plainTags(ip.Tags, "kubenest-"), map[string]string{"k8s-azure-cluster-name": "red", "k8s-azure-service": "default/first,default/second"})
			}
			c.rests(first, second)
			c.rests(first)
			c.reaches(client, address, servicePort, "red-1:18080")

			c.restart().serve(removed(first))
			c.reaches(client, address, servicePort+1, "red-1:18081")
			equal(t, "writes", c.writesOf(func() { c.serve(second) }), nil)
			c.restart().serve(removed(second))
			equal(t, "account", c.Snapshot(), before)
		})
	}
}

func TestAServiceThatMovesLeavesASharedAddressToTheOthers(t *testing.T) {
	w := newWorld(t)
	users := w.usersIP(sim.ResourceGroup, "static")
	c := w.tenant("red", allowAddresses(users)).listening()
	before, first := c.Snapshot(), service("first")
	shared := c.serve(first)[0]
	second := onPort(pinned(service("second"), shared), 1)
	c.serve(second)
	first = pinned(first, users)
	equal(t, "addresses", c.serve(first, second), []string{users, shared})
	c.answers(users)
	c.reaches(c.loopback.Outsider(1), shared, servicePort+1, "red-1:18081")
	c.rests(first, second)
	c.serve(removed(first), removed(second))
	equal(t, "account", c.Snapshot(), before)
}

func TestABorrowedAddressIsNeverWritten(t *testing.T) {
	w := newWorld(t)
	here, there := w.usersIP(sim.ResourceGroup, "here"), w.usersIP("addresses", "there")
	c := w.tenant("red", allow(v1alpha1.CloudAllowance{Addresses: []string{here, "THERE"}, ResourceGroups: []string{"addresses"}})).listening()
	before := c.Snapshot()
	byAddress, byName := pinned(service("a"), here), service("b", "pip-name=there", "load-balancer-resource-group=addresses")
	alongside := onPort(pinned(service("c"), here), 1)
	writes := c.writesOf(func() { equal(t, "addresses", c.serve(byAddress, byName, alongside), []string{here, there, here}) })
	equal(t, "writes", writes, []string{putBalancer, putGroup})
	c.answers(here, there)
	c.rests(byAddress, byName, alongside)
	c.refuses(annotated(byAddress, "pip-tags=a=b"), "borrowed and never changed")
	c.refuses(annotated(byAddress, "dns-label-name=web"), "borrowed and never changed")

	c.restart(allowAddresses()).refuses(byName, "may not use")
	c.answers(there)
	equal(t, "writes", c.writesOf(func() { succeeds(t, c.Prune(t.Context(), nil)) }), []string{deleteBalancer, putGroup})
	equal(t, "account", c.Snapshot(), before)
}

func TestABorrowedAddressMustExistAndFit(t *testing.T) {
	c := newWorld(t).tenant("red", host)
	web := service("web", "pip-name=late")
	c.refuses(web, `has no public IP "late"`)
	c.refuses(pinned(service("web"), "192.0.2.1"), "has no public IP with the address 192.0.2.1")
	must(c.AddPublicIP(sim.ResourceGroup, "basic", armnetwork.PublicIPAddress{SKU: &armnetwork.PublicIPAddressSKU{Name: new(armnetwork.PublicIPAddressSKUNameBasic)}}))(t)
	c.refuses(service("web", "pip-name=basic"), "must have the Standard SKU")
	c.usersBalancer("theirs")
	c.refuses(service("web", "pip-name=theirs"), "in use elsewhere")
	late := c.usersIP(sim.ResourceGroup, "late")
	c.refuses(withFamilies(web, corev1.IPv6Protocol), "be for IPv6")
	c.refuses(pinned(service("web", internal), late), "is a public IP, and the Service is internal")
	equal(t, "address", c.serve(web), []string{late})
}

func TestAnAddressMadeInAnotherGroupIsFoundWithoutTheAnnotation(t *testing.T) {
	c := newWorld(t).tenant("red", allow(v1alpha1.CloudAllowance{ResourceGroups: []string{"addresses"}}))
	c.AddResourceGroup("addresses")
	before, web := c.Snapshot(), service("web")
	c.serve(web)
	c.serve(annotated(web, "load-balancer-resource-group=addresses"))
	equal(t, "public IPs", each(c.PublicIPs(), func(ip *armnetwork.PublicIPAddress) string { return *ip.ID }),
		[]string{sim.NetworkID("addresses", "publicIPAddresses", "red-"+markOf(web))})
	c.restart(allowAddresses()).serve(removed(web))
	equal(t, "account", c.Snapshot(), before)
}

func TestADNSLabelIsReservedForOneService(t *testing.T) {
	c := newWorld(t).tenant("red")
	label := func() string {
		if settings := c.PublicIPs()[0].Properties.DNSSettings; settings != nil {
			return *settings.DomainNameLabel + " of " + plainTags(c.PublicIPs()[0].Tags)["kubernetes-dns-label-service"]
		}
		return ""
	}
	first := service("first", "dns-label-name=Shop")
	second := onPort(pinned(service("second"), c.serve(first)[0]), 1)
	c.serve(second)
	equal(t, "label", label(), "shop of default/first")
	c.rests(first, second)
	second = annotated(second, "dns-label-name=blog")
	c.refuses(second, "default/first has given this address the label")
	equal(t, "writes", c.writesOf(func() { c.serve(annotated(first, "dns-label-name=")) }), []string{putIP})
	equal(t, "label", label(), "")
	c.serve(second)
	equal(t, "label", label(), "blog of default/second")
	c.serve(removed(second))
	equal(t, "label", label(), "")
}

func TestTags(t *testing.T) {
	c := newWorld(t).tenant("red", func(config *cloud.Config) {
		config.Settings.Azure.Tags = map[string]string{"env": "prod", "team": "ops"}
	})
	own := []string{"kubenest-", "k8s-azure-"}
	web := service("web", "pip-tags= Team = web, tier=1,")
	c.serve(web)
	equal(t, "the balancer's tags", plainTags(c.LoadBalancers()[0].Tags, own...), map[string]string{"env": "prod", "team": "ops"})
	succeeds(t, c.editPublicIP(func(ip *armnetwork.PublicIPAddress) { ip.Tags["audit"], ip.Tags["stray"] = new("yes"), new("yes") }))
	c.rests(annotated(web, "pip-tags=TEAM=WEB,tier=1"))
	equal(t, "tags", plainTags(c.PublicIPs()[0].Tags, own...), map[string]string{"env": "prod", "Team": "web", "tier": "1", "audit": "yes", "stray": "yes"})
	c.restart(func(config *cloud.Config) { config.Settings.Azure.SystemTags = []string{"AUDIT"} }).serve(web)
	equal(t, "tags", plainTags(c.PublicIPs()[0].Tags, own...), map[string]string{"env": "prod", "Team": "web", "tier": "1", "audit": "yes"})
	c.rests(web)
}

func TestTagsCannotAlterOwnership(t *testing.T) {
	c := newWorld(t).tenant("red", func(config *cloud.Config) {
		config.Settings.Azure.Tags = map[string]string{"service": "billing", "K8s-Azure-Cluster-Name": "blue"}
	})
	before := c.Snapshot()
	web := service("web", "pip-tags=k8s-azure-service=x/y,kubenest-"+markOf(service("other"))+"=x/y")
	equal(t, "warnings", reasons(c.try(web)), []string{"AnnotationHasNoEffect", "AnnotationHasNoEffect"})
	equal(t, "tags", plainTags(c.PublicIPs()[0].Tags), map[string]string{
		"service": "billing", "k8s-azure-cluster-name": "red", "k8s-azure-service": "default/web", "kubenest-" + markOf(web): "default/web",
	})
	c.restart().serve(removed(web))
	equal(t, "account", c.Snapshot(), before)
}

func TestAdditionalAddressesAreOpenedAndReportedButNotConfigured(t *testing.T) {
	c := newWorld(t).tenant("red", allowAddresses("203.0.113.7"))
	web := service("web", "additional-public-ips=203.0.113.7, 203.0.113.7,")
	ingress := each(c.try(web).Ingress, func(i corev1.LoadBalancerIngress) string { return i.IP })
	own := *c.PublicIPs()[0].Properties.IPAddress
	equal(t, "ingress", ingress, []string{own, "203.0.113.7"})
	equal(t, "security rules", c.securityRules(), []string{"500 Allow Tcp Internet > " + own + ",203.0.113.7 18080"})
	equal(t, "frontends", len(c.layout().FrontendIPConfigurations), 1)
	c.rests(web)
}
