package cloud

import (
	"fmt"
	"net/netip"
	"regexp"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Config is all that a driver is made from.
type Config struct {
	Settings v1alpha1.CloudSettings
	Cluster  Cluster
	// Credentials is asked before each call, so that new ones take effect at once.
	Credentials func() Credentials
	// Concurrency is how many Services are worked on at once, where each has a balancer of its own. Zero is the default.
	Concurrency int
}

// Cluster is whom a driver works for.
type Cluster struct {
	// ID marks all that is made, and is unique in the account. It starts with a letter and has at most 36 lower-case
	// letters, digits and hyphens.
	ID string `json:"id"`
	// PodCIDRs contain every route that the cluster may have.
	PodCIDRs []netip.Prefix `json:"podCIDRs,omitempty"`
	// Allowance is nil for the host, which may use whatever belongs to no other cluster.
	Allowance *v1alpha1.CloudAllowance `json:"allowance,omitempty"`
	// APIServer is set when the one Service is that of a tenant's API server, in the host.
	APIServer *APIServer `json:"-"`
}

// APIServer describes the balancer of an API server. It leads to the node ports of exactly the Nodes that it is given,
// whatever their labels and the account's defaults say. These fields win over the Service's annotations.
type APIServer struct {
	Internal bool
	// Existing is the id or name of a balancer to reuse.
	Existing string
}

var clusterID = regexp.MustCompile(`^[a-z][-a-z0-9]{0,35}$`)

// CheckID refuses an ID that would not fit the marks of every cloud. source is what the message calls it.
func (c Cluster) CheckID(source string) error {
	if !clusterID.MatchString(c.ID) {
		return fmt.Errorf("%s %q must start with a letter and have at most 36 lower-case letters, digits and hyphens", source, c.ID)
	}
	return nil
}
