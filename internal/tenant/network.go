package tenant

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Network is a tenant's address plan.
type Network struct {
	Services, Pods []netip.Prefix
	DNSDomain      string
	// Routed tells that the node-agents provide the pod network.
	Routed bool
}

// APIServerIP returns the cluster IP of the kubernetes Service.
func (n Network) APIServerIP() netip.Addr { return n.serviceIP(1) }

// DNSIP returns the cluster IP of the kube-dns Service.
func (n Network) DNSIP() netip.Addr { return n.serviceIP(10) }

// TunnelIP returns the cluster IP of the konnectivity-server Service.
func (n Network) TunnelIP() netip.Addr { return n.serviceIP(11) }

// LocalDNSIP returns the address at which each machine's own DNS cache answers.
func (n Network) LocalDNSIP() netip.Addr {
	if n.DNSIP().Is4() {
		return netip.MustParseAddr("169.254.20.10")
	}
	// A pod cannot reach a link-local IPv6 address without naming an interface.
	return netip.MustParseAddr("fd00:169:254:20::10")
}

// Nameservers returns the DNS servers that pods are given, in the order in which they ask them.
func (t *Tenant) Nameservers() []netip.Addr {
	if t.NodeLocalDNS {
		return []netip.Addr{t.Network.LocalDNSIP(), t.Network.DNSIP()}
	}
	return []netip.Addr{t.Network.DNSIP()}
}

func (n Network) serviceIP(offset int) netip.Addr {
	address := n.Services[0].Addr()
	for range offset {
		address = address.Next()
	}
	return address
}

// Overlap returns the tenant's range that holds address, if one does.
func (n Network) Overlap(address netip.Addr) (netip.Prefix, bool) {
	for _, prefix := range slices.Concat(n.Services, n.Pods) {
		if prefix.Contains(address) {
			return prefix, true
		}
	}
	return netip.Prefix{}, false
}

// JoinRanges writes ranges as Kubernetes' flags take them.
func JoinRanges(ranges []netip.Prefix) string {
	texts := make([]string, len(ranges))
	for i, prefix := range ranges {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}

// CheckRanges reports why Kubernetes could not use these ranges together. The paths name them in the errors.
func CheckRanges(servicePath *field.Path, services []netip.Prefix, podPath *field.Path, pods []netip.Prefix) field.ErrorList {
	problems := slices.Concat(
		checkSizes(servicePath, services, sizes{12, 28}, sizes{108, 124}),
		checkSizes(podPath, pods, sizes{8, 24}, sizes{48, 64}))
	if len(problems) > 0 {
		return problems
	}
	sameFamily := func(a, b netip.Prefix) bool { return a.Addr().Is4() == b.Addr().Is4() }
	if !slices.EqualFunc(services, pods, sameFamily) {
		return field.ErrorList{field.Invalid(podPath, JoinRanges(pods),
			fmt.Sprintf("must have the IP families of %s (%s), in the same order", servicePath, JoinRanges(services)))}
	}
	for i, pod := range pods {
		if pod.Overlaps(services[i]) {
			problems = append(problems, field.Invalid(podPath, pod.String(), fmt.Sprintf("must not overlap %s (%s)", servicePath, services[i])))
		}
	}
	return problems
}

type sizes struct{ shortest, longest int }

func checkSizes(path *field.Path, ranges []netip.Prefix, ipv4, ipv6 sizes) field.ErrorList {
	if len(ranges) != 1 && (len(ranges) != 2 || ranges[0].Addr().Is4() == ranges[1].Addr().Is4()) {
		return field.ErrorList{field.Invalid(path, JoinRanges(ranges), "must be one range, or one of each IP family")}
	}
	var problems field.ErrorList
	for _, prefix := range ranges {
		if prefix.Addr().Is4In6() {
			problems = append(problems, field.Invalid(path, prefix.String(), "must not be an IPv4 range written as IPv6"))
			continue
		}
		allowed := ipv6
		if prefix.Addr().Is4() {
			allowed = ipv4
		}
		if prefix.Bits() < allowed.shortest || prefix.Bits() > allowed.longest {
			problems = append(problems, field.Invalid(path, prefix.String(), fmt.Sprintf("must be /%d to /%d", allowed.shortest, allowed.longest)))
		}
	}
	return problems
}

func newNetwork(pinned v1alpha1.Network) (Network, field.ErrorList) {
	servicePath, podPath := field.NewPath("spec", "network", "serviceCIDRs"), field.NewPath("spec", "network", "podCIDRs")
	services, serviceProblems := parseRanges(servicePath, pinned.ServiceCIDRs)
	pods, podProblems := parseRanges(podPath, pinned.PodCIDRs)
	if problems := slices.Concat(serviceProblems, podProblems); len(problems) > 0 {
		return Network{}, problems
	}
	network := Network{Services: services, Pods: pods, DNSDomain: pinned.DNSDomain, Routed: pinned.PodNetwork == v1alpha1.PodNetworkRouted}
	return network, CheckRanges(servicePath, services, podPath, pods)
}

func parseRanges(path *field.Path, texts []v1alpha1.CIDR) ([]netip.Prefix, field.ErrorList) {
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		prefix, err := netip.ParsePrefix(string(text))
		if err != nil || prefix != prefix.Masked() {
			return nil, field.ErrorList{field.Invalid(path.Index(i), text, "must be a range with no host bits set")}
		}
		ranges[i] = prefix
	}
	return ranges, nil
}
