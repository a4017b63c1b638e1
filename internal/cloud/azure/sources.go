package azure

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
)

const (
	reasonOpenToNetwork = "OpenToVirtualNetwork"

	tagInternet = "Internet"
	tagProbes   = "AzureLoadBalancer"
	anySource   = "*"
)

var serviceTag = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]{0,63}$`)

// sources says who may connect.
type sources struct {
	ranges      []netip.Prefix
	serviceTags []string
	// denyRest shuts out the virtual network too, which Azure's default rules admit.
	denyRest bool
}

func (s sources) restricted() bool { return len(s.ranges)+len(s.serviceTags) > 0 }

func (s sources) denies(f family) bool {
	return s.denyRest && s.restricted() && !slices.ContainsFunc(s.ranges, func(r netip.Prefix) bool { return r.Bits() == 0 && familyOf(r.Addr()) == f })
}

func parseSources(a *annotations, service *corev1.Service) sources {
	s := sources{denyRest: a.flag(annotationDenyRest)}
	var from string
	for _, given := range []struct {
		source string
		items  []string
	}{
		{"spec.loadBalancerSourceRanges", a.items("spec.loadBalancerSourceRanges", service.Spec.LoadBalancerSourceRanges)},
		{annotationRanges, a.list(annotationRanges)},
		{corev1.AnnotationLoadBalancerSourceRangesKey, a.list(corev1.AnnotationLoadBalancerSourceRangesKey)},
	} {
		ranges := parseRanges(a, given.source, given.items)
		if from == "" && len(ranges) > 0 {
			s.ranges, from = ranges, given.source
		} else if len(ranges) > 0 && !slices.Equal(ranges, s.ranges) {
			a.refuse("%s and %s differ; keep one of them", from, given.source)
		}
	}
	for _, tag := range a.list(annotationServiceTags) {
		if !serviceTag.MatchString(tag) {
			a.invalid(annotationServiceTags, tag, "a service tag such as AzureCloud")
		}
		if !slices.ContainsFunc(s.serviceTags, func(other string) bool { return strings.EqualFold(other, tag) }) {
			s.serviceTags = append(s.serviceTags, tag)
		}
	}
	if s.denyRest && !s.restricted() {
		a.warn(reasonNoEffect, "%s has no effect without source ranges", annotationDenyRest)
	}
	return s
}

func parseRanges(a *annotations, source string, items []string) (ranges []netip.Prefix) {
	for _, item := range items {
		prefix, err := netip.ParsePrefix(item)
		if err != nil || prefix.Addr().Is4In6() {
			a.invalid(source, item, "a range such as 203.0.113.0/24")
		}
		ranges = append(ranges, prefix.Masked())
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}

// opening is a security rule that lacks its destinations and its priority.
type opening struct {
	protocol armnetwork.TransportProtocol
	port     int32
	source   string
	deny     bool
}

// openings returns the security rules that the frontend of one family needs.
func (w *wish) openings(f family) (openings []opening) {
	allowed := slices.Clone(w.sources.serviceTags)
	for _, r := range w.sources.ranges {
		if familyOf(r.Addr()) == f {
			allowed = append(allowed, r.String())
		}
	}
	if !w.sources.restricted() && !w.internal {
		allowed = []string{tagInternet}
	}
	denies := w.sources.denies(f)
	if denies && !w.floating && !slices.ContainsFunc(allowed, func(tag string) bool { return strings.EqualFold(tag, tagProbes) }) {
		// The probes go to the very node port that is closed.
		allowed = append(allowed, tagProbes)
	}
	for _, p := range w.ports {
		for _, source := range allowed {
			openings = append(openings, opening{protocol: p.protocol, port: w.backendPort(p), source: source})
		}
		if denies {
			openings = append(openings, opening{protocol: p.protocol, port: w.backendPort(p), source: anySource, deny: true})
		}
	}
	return openings
}
