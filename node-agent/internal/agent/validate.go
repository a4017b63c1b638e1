package agent

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/netrange"
	"github.com/kubenest-io/kubenest/node-agent/internal/download"
)

const (
	maxSettings = 256
	maxDomain   = 253
	// maxClusterDNS is how many name servers a resolv.conf can hold.
	maxClusterDNS = 3
	// widestRange keeps a pod range from standing in for a default route.
	widestRange  = 8
	maxRoutes    = 10000
	maxFallbacks = 64
)

var (
	clusterID = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,127}$`)
	// kubeletVersion becomes a part of a path.
	kubeletVersion = regexp.MustCompile(`^v[0-9][0-9A-Za-z.-]{0,62}$`)
	dnsDomain      = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)
)

// checkJoin checks all of an order but the kubelet's certificates.
func checkJoin(req *agentapi.JoinRequest) error {
	switch {
	case !clusterID.MatchString(string(req.Cluster)) || req.Cluster == agentapi.NoCluster:
		return fmt.Errorf("cluster: %q is neither %s nor a tenant's UID", req.Cluster, agentapi.Home)
	case len(req.Settings) > maxSettings:
		return fmt.Errorf("settings: a digest has at most %d bytes", maxSettings)
	case (req.Cluster == agentapi.Home) != (req.Tenant == nil):
		return errors.New("tenant: it must be given for a tenant, and left out for home")
	case req.Tenant == nil:
		return nil
	}
	return errors.Join(checkServer(req.Tenant.Server), checkTenant(req.Tenant), checkAddresses(req.Tenant), checkFallbacks(req.Tenant.Fallbacks))
}

func checkServer(address string) error {
	server, err := url.Parse(address)
	if err != nil || server.Scheme != "https" || server.Hostname() == "" || server.User != nil || server.RawQuery != "" || server.Fragment != "" {
		return errors.New("tenant.server: it must be an https URL without user, query or fragment")
	}
	return nil
}

func checkKubelet(req *agentapi.KubeletRequest) error {
	source, err := url.Parse(req.Next.URL)
	switch {
	case req.Next == agentapi.Kubelet{} && !req.Run:
		return nil
	case !kubeletVersion.MatchString(req.Next.Version):
		return fmt.Errorf("next.version: %.80q is not a version such as v1.34.3", req.Next.Version)
	case err != nil || (source.Scheme != "https" && source.Scheme != "http") || source.Hostname() == "" || source.User != nil || source.RawQuery != "" || source.Fragment != "":
		return errors.New("next.url: it must be an http or https URL without user, query or fragment")
	case req.Next.SHA256 != "" && !download.IsChecksum(req.Next.SHA256):
		return errors.New("next.sha256: it must have 64 hexadecimal digits")
	}
	return nil
}

func checkTenant(tenant *agentapi.Tenant) error {
	switch {
	case !x509.NewCertPool().AppendCertsFromPEM(tenant.CA):
		return errors.New("tenant.ca: it holds no PEM certificate")
	case len(tenant.ClusterDomain) > maxDomain || !dnsDomain.MatchString(tenant.ClusterDomain):
		return fmt.Errorf("tenant.clusterDomain: %q is not a lower-case DNS domain", tenant.ClusterDomain)
	case tenant.NodeName != "" && len(validation.IsDNS1123Subdomain(tenant.NodeName)) > 0:
		return fmt.Errorf("tenant.nodeName: %.253q is not a name for a Node", tenant.NodeName)
	case len(tenant.ClusterDNS) == 0 || len(tenant.ClusterDNS) > maxClusterDNS || slices.ContainsFunc(tenant.ClusterDNS, notUnicast):
		return fmt.Errorf("tenant.clusterDNS: it must hold 1 to %d unicast addresses", maxClusterDNS)
	case tenant.Network == nil:
		return nil
	}
	return checkNetwork(tenant.Network)
}

func checkAddresses(tenant *agentapi.Tenant) error {
	dns, nodeIPs := tenant.LocalDNS, tenant.NodeIPs
	switch {
	case dns.IsValid() && (notUnicast(dns) || (dns.Is6() && dns.IsLinkLocalUnicast())):
		return fmt.Errorf("tenant.localDNS: %s is not a unicast address that pods can reach", dns)
	case tenant.VirtualIP.IsValid() && notRoutable(tenant.VirtualIP):
		return fmt.Errorf("tenant.virtualIP: %s is not a routable unicast address", tenant.VirtualIP)
	case len(nodeIPs) > 2 || (len(nodeIPs) == 2 && nodeIPs[0].Is4() == nodeIPs[1].Is4()) || slices.ContainsFunc(nodeIPs, notRoutable):
		return errors.New("tenant.nodeIPs: it must hold at most one routable unicast address of each IP family")
	}
	return nil
}

func checkFallbacks(fallbacks []netip.AddrPort) error {
	if len(fallbacks) > maxFallbacks {
		return fmt.Errorf("fallbacks: at most %d are allowed", maxFallbacks)
	}
	for _, fallback := range fallbacks {
		if notRoutable(fallback.Addr()) || fallback.Port() == 0 {
			return fmt.Errorf("fallbacks: %s is not a routable unicast address with a port", fallback)
		}
	}
	return nil
}

func checkNetwork(network *agentapi.PodNetwork) error {
	if err := checkRanges(network.ClusterCIDRs); err != nil {
		return fmt.Errorf("tenant.network.clusterCIDRs: %w", err)
	}
	if err := checkRanges(network.NodeCIDRs); err != nil {
		return fmt.Errorf("tenant.network.nodeCIDRs: %w", err)
	}
	for _, cidr := range network.NodeCIDRs {
		if !netrange.Within(cidr, network.ClusterCIDRs...) {
			return fmt.Errorf("tenant.network.nodeCIDRs: %s is outside the cluster's %s", cidr, network.ClusterCIDRs)
		}
		if cidr.Bits() > cidr.Addr().BitLen()-2 {
			return fmt.Errorf("tenant.network.nodeCIDRs: %s has no room for a gateway and a pod", cidr)
		}
	}
	return nil
}

func checkRanges(ranges []netip.Prefix) error {
	if len(ranges) == 0 || len(ranges) > 2 || (len(ranges) == 2 && ranges[0].Addr().Is4() == ranges[1].Addr().Is4()) {
		return errors.New("it must hold one range, or one for each IP family")
	}
	if i := slices.IndexFunc(ranges, notPodRange); i >= 0 {
		return fmt.Errorf("%s is not a unicast range of /%d or smaller, written with its first address", ranges[i], widestRange)
	}
	return nil
}

func checkRoutes(routes []agentapi.Route, network *agentapi.PodNetwork) error {
	if len(routes) > maxRoutes {
		return fmt.Errorf("routes: at most %d are allowed", maxRoutes)
	}
	seen := map[netip.Prefix]bool{}
	for _, route := range routes {
		switch {
		case notPodRange(route.To) || !netrange.Within(route.To, network.ClusterCIDRs...):
			return fmt.Errorf("routes: %s is not a range inside the cluster's %s", route.To, network.ClusterCIDRs)
		case slices.ContainsFunc(network.NodeCIDRs, route.To.Overlaps):
			return fmt.Errorf("routes: %s overlaps this machine's own %s", route.To, network.NodeCIDRs)
		case notUnicast(route.Via) || route.Via.Is4() != route.To.Addr().Is4():
			return fmt.Errorf("routes: the way to %s, %s, is not a unicast address of the same IP family", route.To, route.Via)
		case seen[route.To]:
			return fmt.Errorf("routes: %s is given twice", route.To)
		}
		seen[route.To] = true
	}
	return nil
}

// notUnicast admits link-local addresses, which node-local DNS caches use.
func notUnicast(addr netip.Addr) bool {
	return addr.Is4In6() || addr.Zone() != "" || (!addr.IsGlobalUnicast() && !addr.IsLinkLocalUnicast())
}

func notRoutable(addr netip.Addr) bool { return notUnicast(addr) || addr.IsLinkLocalUnicast() }

func notPodRange(cidr netip.Prefix) bool {
	return cidr != cidr.Masked() || cidr.Bits() < widestRange || !cidr.Addr().IsGlobalUnicast() || cidr.Addr().Is4In6()
}
