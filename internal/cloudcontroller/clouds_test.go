package cloudcontroller

import (
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cloudrights"
	"github.com/kubenest-io/kubenest/test/cloudsim"
	"github.com/kubenest-io/kubenest/test/cloudsim/alibaba"
	"github.com/kubenest-io/kubenest/test/cloudsim/azure"
)

// account is a simulated cloud, and what the stories need to know of it.
type account struct {
	cloudsim.Cloud
	network *cloudsim.Loopback
	// badAnnotation takes no word for a value.
	badAnnotation string
	// addresses and routes count what the account holds.
	addresses, routes func() int
}

var simOptions = cloudsim.Options{Speedup: 20}

func TestOnAlibabaCloud(t *testing.T) {
	testStories(t, func(t *testing.T) account {
		sim := alibaba.Start(t, simOptions)
		return account{
			Cloud: sim, network: sim.Network().(*cloudsim.Loopback),
			badAnnotation: "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-persistence-timeout",
			addresses:     func() int { return len(sim.Balancers()) },
			routes:        func() int { return len(sim.Routes()) },
		}
	})
}

func TestOnAzure(t *testing.T) {
	testStories(t, func(t *testing.T) account {
		sim := azure.Start(t, simOptions)
		return account{
			Cloud: sim, network: sim.Network().(*cloudsim.Loopback),
			badAnnotation: "service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout",
			addresses:     func() int { return len(sim.PublicIPs()) },
			routes:        func() int { return len(sim.Routes()) },
		}
	})
}

// testStories tells the stories in turn on one API server, each with an account of its own.
func testStories(t *testing.T, start func(*testing.T) account) {
	t.Parallel()
	server := apitest.Start(t)
	grant(t, server, tenantUser, cloudrights.Rules())
	grant(t, server, podUser, []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list", "watch"}}})
	for _, story := range []struct {
		name string
		tell func(*world)
	}{
		{"ten Services answer, rest, and leave nothing", testManyServices},
		{"a bad Service holds up nothing", testBadService},
		{"the limit counts what the cloud has, not what Services say", testLimit},
		{"a Local Service follows its endpoints", testLocalPolicy},
		{"outside edits are repaired and orphans pruned", testRepair},
		{"a stop after each write costs nothing", testStops},
		{"Nodes are initialised, routed and tainted", testNodes},
		{"a cloud that cannot be read closes no Node", testUnreadableRoutes},
		{"a tenant's word on its machines reaches nothing", testForgery},
		{"a machine that is given back is cut off even without the lease", testEviction},
		{"credentials and configuration reload", testReload},
		{"one of two replicas works", testLease},
		{"the chart serves the host", testHost},
	} {
		t.Run(story.name, func(t *testing.T) { story.tell(newWorld(t, server, start(t))) })
	}
}

func grant(t *testing.T, server *apitest.Server, user string, rules []rbacv1.PolicyRule) {
	name := metav1.ObjectMeta{Name: user}
	must(t, server.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: rules}))
	must(t, server.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}))
}
