package tenant

import (
	"net/netip"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// CloudBalancerClass is the class of an API server's Service whose balancer the operator makes. It keeps the host's
// own controller away.
const CloudBalancerClass = "kosmos.io/api-server"

// Cloud is a tenant's tie to a cloud account. The zero value means that it has none.
type Cloud struct {
	Account string
	// ID marks what is made there.
	ID string
	// Routed are the pod ranges if the account routes between the machines' pods. It is empty until they are pinned.
	Routed []netip.Prefix
}

// CloudOf returns the Cloud of a VirtualCluster, even of one whose spec is invalid.
func CloudOf(cluster *v1alpha1.VirtualCluster) Cloud {
	if cluster.Spec.Cloud.Account == "" {
		return Cloud{}
	}
	// The name is for people. What makes the ID unique is the UID, which nobody can choose.
	name, uid := strings.TrimRight(cluster.Name[:min(len(cluster.Name), 16)], "-"), string(cluster.UID)
	cloud := Cloud{Account: cluster.Spec.Cloud.Account, ID: name + "-" + uid[strings.LastIndex(uid, "-")+1:]}
	if pinned := cluster.Status.Pinned; pinned != nil && ptr.Deref(pinned.Cloud.Routes, false) {
		cloud.Routed = Prefixes(pinned.Network.PodCIDRs)
	}
	return cloud
}

// Used tells whether there is an account.
func (c Cloud) Used() bool { return c.Account != "" }

// Routes tells whether the account routes between the machines' pods.
func (c Cloud) Routes() bool { return len(c.Routed) > 0 }

// APIServerID marks the API server's balancer, which the tenant's own Services must not reach.
func (c Cloud) APIServerID() string { return c.ID + "-api" }

// Controller names the cloud controller's objects in the operator's namespace.
func (c Cloud) Controller() string { return c.ID + "-" + string(PartCloudController) }

// BalancedInCloud tells whether the API server has a balancer in the account.
func (t *Tenant) BalancedInCloud() bool {
	return t.Cloud.Used() && t.Exposure == v1alpha1.ExposureLoadBalancer && t.LoadBalancer.Class == CloudBalancerClass
}

// Prefixes parses ranges that a CRD has admitted.
func Prefixes[Text ~string](ranges []Text) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range ranges {
		if prefix, err := netip.ParsePrefix(string(text)); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
