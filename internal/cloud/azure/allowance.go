package azure

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kubenest-io/kubenest/internal/cloudkit"
)

// admit checks against the allowance all but pinned addresses, which need no entry if the cluster has them already.
func (s scope) admit(a *annotations, w *wish) {
	if !w.internal {
		a.check(cloudkit.AdmitPublic(s.cluster, "set "+annotationInternal+` to "true"`))
	}
	if w.subnet != "" && !strings.EqualFold(w.subnet, string(s.account.Subnet)) {
		a.check(cloudkit.Subnets.Admit(s.cluster, annotationSubnet, w.subnet))
	}
	if !strings.EqualFold(w.group, s.group()) {
		a.check(cloudkit.ResourceGroups.Admit(s.cluster, annotationGroup, w.group))
	}
	for _, one := range w.addresses {
		if one.publicIP != "" {
			a.check(cloudkit.Addresses.Admit(s.cluster, one.source, one.publicIP))
		}
	}
	for _, address := range w.additional {
		a.check(cloudkit.AdmitPublic(s.cluster, "remove "+annotationAdditionalIPs))
		a.check(s.admitAddress(annotationAdditionalIPs, address))
	}
	if name := s.existing(); name != "" {
		if !resourceName.MatchString(name) {
			a.invalid(fieldExisting, name, "the name of a load balancer in the resource group "+s.group())
		}
		a.check(cloudkit.LoadBalancers.Admit(s.cluster, fieldExisting, name))
	}
}

// admitAddress accepts any spelling of an IPv6 address in the allowance.
func (s scope) admitAddress(source string, address netip.Addr) error {
	if slices.ContainsFunc(valueOf(s.cluster.Allowance).Addresses, func(allowed string) bool { return addressIn(&allowed) == address }) {
		return nil
	}
	return cloudkit.Addresses.Admit(s.cluster, source, address.String())
}

// borrows tells whether the wish names something that the cluster has not made, and may therefore not have seen yet.
func (s scope) borrows(w *wish) bool {
	return s.existing() != "" || len(w.additional) > 0 || slices.ContainsFunc(w.addresses, func(one addressWish) bool {
		return one.publicIP != "" || one.address.IsValid() && s.admitAddress(one.source, one.address) == nil
	})
}
