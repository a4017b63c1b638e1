package virtualcluster

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/cloudjob"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestANewClusterIsAdmittedAndGetsItsRanges(t *testing.T) {
	scheme := runtime.NewScheme()
	must(t, corev1.AddToScheme(scheme))
	must(t, v1alpha1.AddToScheme(scheme))
	account := func(name, text string) *v1alpha1.CloudAccount {
		account := &v1alpha1.CloudAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
		must(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), account))
		return account
	}
	neighbour := tenanttest.Cluster(t, "neighbour", "cloud: {account: same-vpc}, network: {podCIDRs: [10.129.0.0/16]}")
	neighbour.Status.Pinned.Cloud.Routes = new(true)
	const ours, routable = "alibaba: {vpcID: vpc-a}, ", "allow: [{namespaces: [team], podCIDRs: [10.128.0.0/12]}]"

	for _, c := range []struct{ account, cluster, want string }{
		{ours, "", "does not allow this cluster"},
		{ours + "allow: [{namespaceSelector: {matchLabels: {tier: lead}}}]", "", "does not allow this cluster"},
		{ours + "allow: [{namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}}, {namespaces: [team]}]", "", "invalid allow[0].namespaceSelector"},
		{ours + "allow: [{namespaces: [team]}, {namespaceSelector: {}, podCIDRs: [10.0.0.0/8]}]", "", "routes false to [10.236.0.0/16]"},
		{ours + "allow: [{namespaces: [team], clusters: [other]}, {namespaceSelector: {matchLabels: {tier: gold}}, clusters: [web], podCIDRs: [172.16.0.0/12]}]", "", "routes true to [172.16.0.0/16]"},
		{ours + routable, "", "routes true to [10.130.0.0/16]"},
		{"alibaba: {vpcID: vpc-b}, " + routable, "", "routes true to [10.128.0.0/16]"},
		{ours + routable, "network: {podNetwork: none}", "routes false to [10.236.0.0/16]"},
		{ours + routable, "network: {podCIDRs: [10.140.0.0/20]}", "routes true to [10.140.0.0/20]"},
		{ours + routable, "network: {podCIDRs: [10.128.4.0/22]}", "10.128.4.0/22 overlaps the range of another cluster"},
		{ours + routable, "network: {podCIDRs: [10.1.0.0/16]}", "not to its pod range 10.1.0.0/16"},
		{ours + "allow: [{namespaces: [team], podCIDRs: [10.128.0.0/15]}]", "", "no free pod range"},
		{"azure: {}, " + routable, "", "no azure.routeTable"},
	} {
		host := fake.NewClientBuilder().WithScheme(scheme).WithObjects(
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenanttest.Namespace, Labels: map[string]string{"tier": "gold"}}}, neighbour.DeepCopy(),
			account("same-vpc", "spec: {"+ours+"}, status: {marks: [{mark: deleted, podCIDRs: [10.128.0.0/16]}]}"), account("a", "spec: {"+c.account+"}")).Build()
		cluster := tenanttest.Cluster(t, "web", "cloud: {account: a}, "+c.cluster)
		pinned := cluster.Status.Pinned
		cluster.Status.Pinned = nil
		p := (&reconciler{host: host}).newPass(cluster)
		must(t, p.readGrant(t.Context()))
		var got string
		if err := p.pinCloud(t.Context(), pinned); err != nil {
			got = err.Error()
		} else {
			got = fmt.Sprint("routes ", *pinned.Cloud.Routes, " to ", pinned.Network.PodCIDRs)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.account, c.cluster, got, c.want)
		}
	}
}

func TestANewClusterEndsItsPredecessorsController(t *testing.T) {
	host := apitest.Start(t, apitest.WithoutCRDs()).Client
	r, cluster := &reconciler{Options: Options{Namespace: "default"}, host: host}, tenanttest.Cluster(t, "web", "")
	r.cloudJobs, r.evictions = observe.NewSet[cloudjob.Result](t.Context(), nil), observe.NewSet[cloudjob.Result](t.Context(), nil)
	key := client.ObjectKey{Namespace: "default", Name: "web-0a1b2c3d4e5f-cloud-controller"}
	must(t, apply.All(t.Context(), r.abroad(tenant.NamesOf(cluster)), coreac.ConfigMap(key.Name, key.Namespace)))

	must(t, r.newPass(cluster).dropPredecessor(t.Context()))
	must(t, host.Get(t.Context(), key, &corev1.ConfigMap{}))
	cluster.Status.Pinned = nil
	must(t, r.newPass(cluster).dropPredecessor(t.Context()))
	if err := host.Get(t.Context(), key, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, want it gone", err)
	}
}
