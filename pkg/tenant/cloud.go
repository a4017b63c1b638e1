package tenant

import (
	"strings"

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
	// Routes tells that the account routes between the machines' pods.
	Routes bool
}

// CloudOf returns the Cloud of a VirtualCluster.
func CloudOf(cluster *v1alpha1.VirtualCluster) Cloud {
	spec := cluster.Spec.Cloud
	if spec.Account == "" {
		return Cloud{}
	}
	// The name is for people. What makes the ID unique is the UID, which nobody can choose.
	name := strings.TrimRight(cluster.Name[:min(len(cluster.Name), 16)], "-")
	uid := string(cluster.UID)
	return Cloud{Account: spec.Account, ID: name + "-" + uid[strings.LastIndex(uid, "-")+1:], Routes: spec.Routes}
}

// Used tells whether there is an account.
func (c Cloud) Used() bool { return c.Account != "" }

// APIServerID marks the API server's balancer, which the tenant's own Services must not reach.
func (c Cloud) APIServerID() string { return c.ID + "-api" }

// BalancedInCloud tells whether the API server has a balancer in the account.
func (t *Tenant) BalancedInCloud() bool {
	return t.Cloud.Used() && t.Exposure == v1alpha1.ExposureLoadBalancer && t.LoadBalancer.Class == CloudBalancerClass
}
