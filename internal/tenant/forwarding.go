package tenant

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// DNSPort is where DNS servers listen unless something else is said.
const DNSPort = 53

// Forwarding says where CoreDNS asks for the names that are not the tenant's own.
type Forwarding struct {
	Zones []Zone
	// Upstreams is empty for the resolvers of the node.
	Upstreams []netip.AddrPort
}

// Zone is a domain with servers of its own.
type Zone struct {
	Name    string
	Servers []netip.AddrPort
}

func newForwarding(spec v1alpha1.DNS, clusterDomain string) (Forwarding, field.ErrorList) {
	path := field.NewPath("spec", "dns")
	upstreams, problems := parseServers(path.Child("upstreams"), spec.Upstreams)
	forwarding := Forwarding{Upstreams: upstreams}
	for i, zone := range spec.Zones {
		path := path.Child("zones").Index(i)
		if len(validation.IsDNS1123SubdomainWithUnderscore(zone.Name)) > 0 {
			problems = append(problems, field.Invalid(path.Child("name"), zone.Name, "must be a DNS name"))
		}
		if strings.HasSuffix("."+zone.Name, "."+clusterDomain) {
			problems = append(problems, field.Invalid(path.Child("name"), zone.Name, "lies in the cluster's own domain, "+clusterDomain))
		}
		servers, serverProblems := parseServers(path.Child("forwardTo"), zone.ForwardTo)
		forwarding.Zones, problems = append(forwarding.Zones, Zone{zone.Name, servers}), append(problems, serverProblems...)
	}
	return forwarding, problems
}

func parseServers(path *field.Path, texts []v1alpha1.DNSServer) ([]netip.AddrPort, field.ErrorList) {
	var servers []netip.AddrPort
	for i, text := range texts {
		server, _ := netip.ParseAddrPort(string(text))
		if address, err := netip.ParseAddr(string(text)); err == nil {
			server = netip.AddrPortFrom(address, DNSPort)
		}
		if !server.IsValid() || server.Addr().Zone() != "" {
			return nil, field.ErrorList{field.Invalid(path.Index(i), text, "must be an IP address, with or without a port")}
		}
		servers = append(servers, server)
	}
	return servers, nil
}
