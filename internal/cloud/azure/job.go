package azure

import (
	"net/netip"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// job is one Service on its way through a pass.
type job struct {
	uid  types.UID
	mark mark
	// title is namespace/name.
	title string
	// wish is nil for a Service that is to be removed.
	wish *wish
	// unasked is a removal that the pass has added, whose outcome nobody waits for.
	unasked bool

	// at and fronts are set by place.
	at     *balancer
	fronts []front
	// arrived tells that its frontends are in at, and secured that its security rules are as they should be.
	arrived, secured bool

	// err ends the job, and the Service keeps what it has. lag tells that it serves, but its pool is out of date.
	err, lag error
	changed  bool
	warnings []cloud.Warning
}

// addressOf is invalid until Azure has made the frontend as it is wanted.
func (j *job) addressOf(front front) netip.Addr {
	if front.publicIP != nil {
		return publicAddress(front.publicIP.value)
	}
	if present := frontendNamed(j.at.value, *front.frontend.Name); viewFrontend(present) == viewFrontend(front.frontend) {
		return privateAddress(present)
	}
	return netip.Addr{}
}

// destinations are the addresses that the security group sees in the packets of one frontend.
func (j *job) destinations(front front, members members) []netip.Addr {
	if !j.wish.floating {
		return members.destinations(front.family)
	}
	destinations := append(j.wish.additionalOf(front.family), j.addressOf(front))
	slices.SortFunc(destinations, netip.Addr.Compare)
	return slices.Compact(destinations)
}

func (j *job) uses(ip *store[armnetwork.PublicIPAddress]) bool {
	return slices.ContainsFunc(j.fronts, func(f front) bool { return f.publicIP == ip })
}

func (j *job) needsAddressOf(other *armnetwork.FrontendIPConfiguration) bool {
	return slices.ContainsFunc(j.fronts, func(f front) bool {
		wanted := viewFrontend(f.frontend)
		return f.publicIP != nil && wanted == viewFrontend(other) || wanted.static.IsValid() && wanted.static == privateAddress(other)
	})
}

func (j *job) ingress() (ingress []corev1.LoadBalancerIngress) {
	mode := corev1.LoadBalancerIPModeProxy
	if j.wish.floating {
		mode = corev1.LoadBalancerIPModeVIP
	}
	var addresses []netip.Addr
	for _, front := range j.fronts {
		addresses = append(addresses, j.addressOf(front))
	}
	addresses = append(addresses, j.wish.additional...)
	for i, address := range addresses {
		if !slices.Contains(addresses[:i], address) {
			ingress = append(ingress, corev1.LoadBalancerIngress{IP: address.String(), IPMode: new(mode)})
		}
	}
	return ingress
}
