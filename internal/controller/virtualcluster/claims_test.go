package virtualcluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newOperator has a cache and locks of its own, as has a second operator that wrongly thinks that it leads.
func newOperator(t *testing.T, server *apitest.Server, won func(machine string, tenant types.UID)) *reconciler {
	t.Helper()
	objects, err := cache.New(server.Config, cache.Options{Scheme: server.Client.Scheme()})
	must(t, err)
	must(t, index.Register(t.Context(), objects))
	go func() { _ = objects.Start(t.Context()) }()
	objects.WaitForCacheSync(t.Context())
	host, err := client.New(server.Config, client.Options{
		Scheme: server.Client.Scheme(), Cache: &client.CacheOptions{Reader: objects, EnableReadYourWritesConsistency: new(true)},
	})
	must(t, err)
	return &reconciler{host: claimRecorder{host, won}}
}

type claimRecorder struct {
	client.Client
	won func(machine string, tenant types.UID)
}

func (c claimRecorder) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	claim := *object.(*v1alpha1.GlobalNode).Spec.ClaimRef
	err := c.Client.Patch(ctx, object, patch, options...)
	if err == nil {
		c.won(object.GetName(), claim.UID)
	}
	return err
}

func lendable(name string, labels map[string]string) *v1alpha1.GlobalNode {
	machine := &v1alpha1.GlobalNode{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}}
	machine.Spec = v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeFree, Labels: labels}
	machine.Status.KubeletVersion = "v1.34.3"
	machine.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
	condition.Set(&machine.Status.Conditions, 1, v1alpha1.ConditionLendable, true, "Lendable", "")
	return machine
}

func passOf(t *testing.T, r *reconciler, cluster *v1alpha1.VirtualCluster) *pass {
	t.Helper()
	p := r.newPass(cluster.DeepCopy())
	var err error
	if p.plane.Tenant, err = tenant.New(cluster); err != nil {
		t.Error(err)
	}
	return p
}

func TestRacingTenantsNeverShareAMachine(t *testing.T) {
	const tenants, machines, seed = 50, 200, 20261225
	random := rand.New(rand.NewPCG(seed, seed))
	server := apitest.Start(t)
	zone := func() string { return fmt.Sprint("z", random.IntN(4)) }
	for i := range machines {
		machine := lendable(fmt.Sprintf("m%03d", i), map[string]string{"zone": zone()})
		status := machine.Status
		must(t, server.Client.Create(t.Context(), machine))
		machine.Status = status
		must(t, server.Client.Status().Update(t.Context(), machine))
	}
	var mu sync.Mutex
	winners := map[string]types.UID{}
	won := func(machine string, tenant types.UID) {
		mu.Lock()
		defer mu.Unlock()
		if earlier, taken := winners[machine]; taken && earlier != tenant {
			t.Errorf("%s went to both %s and %s", machine, earlier, tenant)
		}
		winners[machine] = tenant
	}
	operators := []*reconciler{newOperator(t, server, won), newOperator(t, server, won), newOperator(t, server, won)}

	// Together they want about 250 machines, so that some must go without.
	clusters, served := make([]*v1alpha1.VirtualCluster, tenants), make([]bool, tenants)
	var racing sync.WaitGroup
	for i := range clusters {
		clusters[i] = tenanttest.Cluster(t, fmt.Sprint("t", i), fmt.Sprintf(
			"promotePolicies: [{nodeCount: %d}, {nodeCount: %d, labelSelector: {matchLabels: {zone: %s}}}]", 1+random.IntN(4), 1+random.IntN(4), zone()))
		racing.Go(func() {
			err := passOf(t, operators[i%len(operators)], clusters[i]).adjustClaims(t.Context())
			for apierrors.IsConflict(err) {
				err = passOf(t, operators[i%len(operators)], clusters[i]).adjustClaims(t.Context())
			}
			if served[i] = err == nil; err != nil && !strings.Contains(err.Error(), "Too few free machines") {
				t.Errorf("%s: %v", clusters[i].Name, err)
			}
		})
	}
	racing.Wait()

	var all v1alpha1.GlobalNodeList
	must(t, server.Client.List(t.Context(), &all))
	for i, cluster := range clusters {
		held := slices.DeleteFunc(slices.Clone(all.Items), func(machine v1alpha1.GlobalNode) bool { return !machine.ClaimedBy(cluster) || machine.Spec.Returning })
		zoned := cluster.Spec.PromotePolicies[1]
		inZone := slices.DeleteFunc(slices.Clone(held), func(machine v1alpha1.GlobalNode) bool {
			return !labels.SelectorFromSet(zoned.LabelSelector.MatchLabels).Matches(labels.Set(machine.Spec.Labels))
		})
		if wanted := tenant.MachinesWanted(cluster.Spec); len(held) > wanted || served[i] && (len(held) < wanted || len(inZone) < int(zoned.NodeCount)) {
			t.Errorf("%s wants %d, %d of them in a zone, and holds %d and %d", cluster.Name, wanted, zoned.NodeCount, len(held), len(inZone))
		}
	}
	if !slices.Contains(served, false) || len(winners) < machines*3/4 {
		t.Errorf("that was no race: %d machines were claimed, and served is %v", len(winners), served)
	}
}

func TestMachinesArePassedOverWithTheReason(t *testing.T) {
	cluster := tenanttest.Cluster(t, "t1", "kubernetesVersion: v1.33.4, promotePolicies: [{nodeCount: 1}]")
	failedAt := func(time metav1.Time) *v1alpha1.FailedJoin {
		return &v1alpha1.FailedJoin{ClaimRef: v1alpha1.ClaimRef{UID: cluster.UID}, Time: time, Message: "no route"}
	}
	for name, c := range map[string]struct {
		change func(*v1alpha1.GlobalNode)
		want   string
	}{
		"fit":             {func(*v1alpha1.GlobalNode) {}, ""},
		"newer kubelet":   {func(m *v1alpha1.GlobalNode) { m.Status.KubeletVersion = "v1.34.0" }, "its kubelet v1.34.0 cannot serve Kubernetes v1.33.4"},
		"ancient kubelet": {func(m *v1alpha1.GlobalNode) { m.Status.KubeletVersion = "v1.29.9" }, "its kubelet v1.29.9 cannot serve Kubernetes v1.33.4"},
		"other family":    {func(m *v1alpha1.GlobalNode) { m.Status.Addresses[0].Address = "2001:db8::1" }, "it has no address in the family of the cluster's range 10.236.0.0/16"},
		"just edited":     {func(m *v1alpha1.GlobalNode) { m.Generation++ }, "not examined yet"},
		"another's":       {func(m *v1alpha1.GlobalNode) { m.Spec.ClaimRef = &v1alpha1.ClaimRef{Name: "t1", UID: "earlier"} }, "occupied"},
		"failed just now": {func(m *v1alpha1.GlobalNode) { m.Status.FailedJoin = failedAt(metav1.Now()) }, "it failed to join: no route"},
		"failed long ago": {func(m *v1alpha1.GlobalNode) { m.Status.FailedJoin = failedAt(metav1.Unix(0, 0)) }, ""},
		"address in the way": {func(m *v1alpha1.GlobalNode) {
			m.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.236.4.4"}}
		}, "its address lies in the cluster's range 10.236.0.0/16"},
	} {
		machine := lendable("m", nil)
		machine.Status.KubeletVersion = "v1.30.2"
		c.change(machine)
		if got := passOf(t, &reconciler{}, cluster).whyNot(machine); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAClusterStopsClaimingWhenJoinsKeepFailing(t *testing.T) {
	cluster := tenanttest.Cluster(t, "t1", "promotePolicies: [{nodeCount: 1}]")
	machines := []v1alpha1.GlobalNode{*lendable("a", nil), *lendable("b", nil), *lendable("c", nil)}
	machines[0].Status.FailedJoin = &v1alpha1.FailedJoin{ClaimRef: v1alpha1.ClaimRef{UID: cluster.UID}, Time: metav1.Now()}
	must(t, passOf(t, &reconciler{}, cluster).keepsFailing(machines))

	machines[1].Spec.ClaimRef, machines[1].Status.Location = &v1alpha1.ClaimRef{UID: cluster.UID}, v1alpha1.LocationHome
	condition.Set(&machines[1].Status.Conditions, 1, v1alpha1.ConditionQuarantined, true, "CleanUpFailed", "")
	if err := passOf(t, &reconciler{}, cluster).keepsFailing(machines); err == nil || !strings.Contains(err.Error(), "a, b;") {
		t.Errorf("after two failures: %v", err)
	}
}

func TestQuotaOpensNothingBySlip(t *testing.T) {
	invalid := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}}
	everyone := v1alpha1.MachineAllowance{NamespaceSelector: &metav1.LabelSelector{}}
	for want, spec := range map[string]v1alpha1.MachineQuotaSpec{
		"does not admit this namespace":      {Allow: []v1alpha1.MachineAllowance{{Namespaces: []string{"team-b"}}}},
		"invalid machineSelector":            {MachineSelector: invalid, Allow: []v1alpha1.MachineAllowance{everyone}},
		"invalid allow[0].namespaceSelector": {Allow: []v1alpha1.MachineAllowance{{NamespaceSelector: invalid}, everyone}},
	} {
		p := &pass{quotas: []quota{newQuota(&v1alpha1.MachineQuota{Spec: spec}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}})}}
		if got := p.refusedByQuota(lendable("m", nil)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
