package warmpool_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controller/warmpool"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var must = treetest.Must

func run(t *testing.T, server *apitest.Server) (stop func()) {
	mgr, err := manager.New(server.Config, manager.Options{
		Scheme: server.Client.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Client: client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
	})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	must(t, index.Register(ctx, mgr.GetFieldIndexer()))
	must(t, warmpool.Setup(mgr))
	var running sync.WaitGroup
	running.Go(func() { _ = mgr.Start(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// space is a namespace with one pool. The test does the work of the VirtualClusters' controller.
type space struct {
	*apitest.Server
	t    *testing.T
	pool *v1alpha1.VirtualClusterPool
}

func newSpace(t *testing.T, server *apitest.Server, name string, size, limit int32) space {
	s := space{server, t, &v1alpha1.VirtualClusterPool{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "ci"}}}
	s.pool.Spec.Size, s.pool.Spec.MaxClusters = size, limit
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, s.pool)
	return s
}

func (s space) create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		must(s.t, s.Client.Create(s.t.Context(), object))
	}
}

// clusters waits until there are just so many.
func (s space) clusters(want int) (names []string) {
	s.t.Helper()
	treetest.Eventually(s.t, fmt.Sprint("there are ", want, " clusters"), func() error {
		var list v1alpha1.VirtualClusterList
		must(s.t, s.Client.List(s.t.Context(), &list, client.InNamespace(s.pool.Namespace)))
		names = nil
		for _, cluster := range list.Items {
			names = append(names, cluster.Name)
		}
		if len(names) != want {
			return fmt.Errorf("there are %q", names)
		}
		return nil
	})
	return names
}

func (s space) cluster(name string) *v1alpha1.VirtualCluster {
	return &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: s.pool.Namespace, Name: name}}
}

// start makes clusters ready, with their names for kubeconfigs.
func (s space) start(names ...string) {
	s.t.Helper()
	for _, name := range names {
		cluster := s.cluster(name)
		must(s.t, s.Client.Get(s.t.Context(), client.ObjectKeyFromObject(cluster), cluster))
		must(s.t, client.IgnoreAlreadyExists(s.Client.Create(s.t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: cluster.Namespace, Name: v1alpha1.AdminConfigSecret(name), Labels: map[string]string{v1alpha1.LabelVirtualCluster: name},
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cluster, v1alpha1.GroupVersion.WithKind("VirtualCluster"))},
			},
			StringData: map[string]string{v1alpha1.KubeconfigKey: name},
		})))
		treetest.Change(s.t, s.Server, cluster, func() { condition.SumUp(&cluster.Status.Conditions, cluster.Generation, nil, "") }, "status")
	}
}

func (s space) claim(name string, changes ...func(*v1alpha1.VirtualClusterClaim)) *v1alpha1.VirtualClusterClaim {
	s.t.Helper()
	claim := &v1alpha1.VirtualClusterClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.pool.Namespace, Name: name}}
	claim.Spec.Pool = v1alpha1.PoolReference{Namespace: s.pool.Namespace, Name: s.pool.Name}
	for _, change := range changes {
		change(claim)
	}
	s.create(claim)
	return claim
}

func (s space) says(object client.Object, reason, message string) {
	s.t.Helper()
	treetest.Until(s.t, s.Server, object, fmt.Sprintf("%s is %s and says %q", object.GetName(), reason, message), func() bool {
		conditions := s.pool.Status.Conditions
		if claim, is := object.(*v1alpha1.VirtualClusterClaim); is {
			conditions = claim.Status.Conditions
		}
		ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.ObservedGeneration == object.GetGeneration() && ready.Reason == reason && strings.Contains(ready.Message, message)
	})
}

func (s space) holds(claim *v1alpha1.VirtualClusterClaim, kubeconfig string) {
	s.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.SecretKey().Name}}
	treetest.Until(s.t, s.Server, secret, "the kubeconfig is "+kubeconfig, func() bool { return string(secret.Data[v1alpha1.KubeconfigKey]) == kubeconfig })
}

func (s space) setTemplate(spec string) {
	s.t.Helper()
	treetest.Change(s.t, s.Server, s.pool, func() { s.pool.Spec.Template.Spec = &runtime.RawExtension{Raw: []byte(spec)} })
}

func TestPools(t *testing.T) {
	server := apitest.Start(t)
	stop := run(t, server)
	t.Run("together", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *apitest.Server){
			"a claim from first to last": testLife, "racing claims": testRace, "the queue and the limit": testQueue, "templates": testTemplates, "refusals": testRefusals,
		} {
			t.Run(name, func(t *testing.T) { t.Parallel(); test(t, server) })
		}
	})

	s := newSpace(t, server, "crash", 2, 0)
	names := s.clusters(2)
	s.start(names...)
	s.says(s.pool, "Ready", "")
	stop()
	claim, taken := s.claim("a"), s.cluster(names[1])
	treetest.Change(t, server, taken, func() { taken.Labels[v1alpha1.LabelClaimUID], taken.OwnerReferences = string(claim.UID), nil })
	run(t, server)
	if s.says(claim, "Ready", ""); claim.Status.VirtualCluster != taken.Name {
		t.Errorf("a claim that had taken %s before a crash has %s", taken.Name, claim.Status.VirtualCluster)
	}
}

func testLife(t *testing.T, server *apitest.Server) {
	s := newSpace(t, server, "life", 1, 0)
	s.says(s.pool, "Filling", "is not ready")
	first := s.clusters(1)[0]
	s.start(first)
	s.says(s.pool, "Ready", "")
	claim, cluster := s.claim("a"), s.cluster(first)
	s.says(claim, "Ready", "a-kubeconfig")
	s.holds(claim, first)
	treetest.Until(t, server, cluster, "it would outlast its pool", func() bool { return len(cluster.OwnerReferences) == 0 })
	s.start(s.clusters(2)...)

	original := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "life", Name: v1alpha1.AdminConfigSecret(first)}}
	treetest.Change(t, server, original, func() { original.Data[v1alpha1.KubeconfigKey] = []byte("renewed") })
	s.holds(claim, "renewed")
	treetest.Change(t, server, claim, func() { claim.Spec.Lifetime = &metav1.Duration{Duration: time.Hour} })
	if s.says(claim, "Ready", ""); claim.Status.ExpiryTime.Sub(claim.Status.BoundTime.Time) != time.Hour {
		t.Errorf("its status is %+v", claim.Status)
	}

	treetest.Change(t, server, claim, func() { claim.Finalizers = nil })
	treetest.Until(t, server, claim, "its finalizer is back", func() bool { return len(claim.Finalizers) == 1 })

	second := s.claim("b", func(c *v1alpha1.VirtualClusterClaim) { c.Spec.Lifetime = &metav1.Duration{Duration: 2 * time.Second} })
	treetest.Gone(t, server, second)
	s.start(s.clusters(2)...)
	must(t, s.Client.Delete(t.Context(), cluster))
	s.says(claim, "ClusterGone", first)
	must(t, s.Client.Delete(t.Context(), claim))
	treetest.Gone(t, server, claim)
	s.says(s.pool, "Ready", "")
	s.clusters(1)
}

func testRace(t *testing.T, server *apitest.Server) {
	s := newSpace(t, server, "race", 8, 8)
	s.start(s.clusters(4)...)
	names := s.clusters(8)
	s.start(names...)
	s.says(s.pool, "Ready", "")
	var claims []*v1alpha1.VirtualClusterClaim
	for i := range 8 {
		claims = append(claims, s.claim(fmt.Sprint("c", i)))
	}
	var given []string
	for _, claim := range claims {
		s.says(claim, "Ready", "")
		s.holds(claim, claim.Status.VirtualCluster)
		given = append(given, claim.Status.VirtualCluster)
	}
	if slices.Sort(given); !slices.Equal(given, names) {
		t.Errorf("of %q they have %q", names, given)
	}
}

func testQueue(t *testing.T, server *apitest.Server) {
	s := newSpace(t, server, "queue", 0, 1)
	first := s.claim("a")
	s.says(first, "Queued", "")
	second := s.claim("b")
	s.says(second, "Queued", "")
	used := s.clusters(1)[0]
	s.start(used)
	s.holds(first, used)
	s.says(second, "Queued", "spec.maxClusters of 1")
	stray := s.cluster("stray")
	stray.Labels = map[string]string{v1alpha1.LabelClaimUID: string(first.UID), v1alpha1.LabelPool: s.pool.Name}
	s.create(stray)
	treetest.Until(t, server, s.pool, "the pool knows of it", func() bool { return s.pool.Status.Claimed == 2 })
	must(t, s.Client.Delete(t.Context(), first))
	treetest.Gone(t, server, s.cluster(used))
	treetest.Gone(t, server, stray)
	fresh := s.clusters(1)[0]
	s.start(fresh)
	s.holds(second, fresh)
}

func testTemplates(t *testing.T, server *apitest.Server) {
	s := newSpace(t, server, "templates", 1, 0)
	s.start(s.clusters(1)...)
	claim := s.claim("a")
	s.says(claim, "Ready", "")
	before := s.clusters(2)
	for spec, want := range map[string]string{
		`{"datastor": {}}`: "datastor", `{"datastore": {"replicas": "many"}}`: "replicas", `{"datastore": {"replicas": 2}}`: `"ci-*" is invalid`,
		`{"sleep": true}`: "never be ready", `{"deletionProtection": true}`: "deletionProtection", `{"deletionPolicy": "Retain"}`: "keeps data",
	} {
		s.setTemplate(spec)
		s.says(s.pool, "InvalidTemplate", want)
	}
	if now := s.clusters(2); !slices.Equal(now, before) {
		t.Errorf("bad templates have turned %q into %q", before, now)
	}
	s.setTemplate(`{"datastore": {"replicas": 5}}`)
	isClaimed := func(name string) bool { return name == claim.Status.VirtualCluster }
	treetest.Gone(t, server, s.cluster(slices.DeleteFunc(before, isClaimed)[0]))
	fresh := s.cluster(slices.DeleteFunc(s.clusters(2), isClaimed)[0])
	treetest.Change(t, server, fresh, func() {
		condition.SumUp(&fresh.Status.Conditions, fresh.Generation, condition.Stalled("NoPort", "No port is free"), "")
	}, "status")
	if s.says(s.pool, "ClusterStalled", "No port is free"); fresh.Spec.Datastore.Replicas != 5 {
		t.Errorf("the new cluster has %+v", fresh.Spec)
	}
	treetest.Change(t, server, s.pool, func() { s.pool.Spec.Size = 0 })
	if left := s.clusters(1); !isClaimed(left[0]) {
		t.Errorf("%s is left, and not the claimed cluster", left[0])
	}
}

func testRefusals(t *testing.T, server *apitest.Server) {
	s := newSpace(t, server, "closed", 1, 0)
	name := s.clusters(1)[0]
	s.start(name)
	foreign := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "guest", Name: "a-kubeconfig"}, StringData: map[string]string{v1alpha1.KubeconfigKey: "theirs"}}
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "guest"}}, foreign)
	claim := s.claim("a", func(c *v1alpha1.VirtualClusterClaim) { c.Namespace = "guest" })
	s.says(claim, "NoSuchPool", "does not admit the namespace guest")
	treetest.Change(t, server, s.pool, func() { s.pool.Spec.Allow = []v1alpha1.NamespaceGrant{{Namespaces: []string{"guest"}}} })
	s.says(claim, "NameTaken", "a-kubeconfig")
	s.holds(claim, "theirs")
	if s.says(s.pool, "Ready", ""); s.pool.Status.Claimed != 0 {
		t.Errorf("a refused claim has cost a cluster: %+v", s.pool.Status)
	}
	must(t, s.Client.Delete(t.Context(), foreign))
	s.holds(claim, name)

	if err := s.Client.Patch(t.Context(), claim, client.RawPatch(client.Merge.Type(), []byte(`{"spec": {"pool": {"name": "other"}}}`))); !strings.Contains(fmt.Sprint(err), "immutable") {
		t.Errorf("a change of pool gives %v", err)
	}
}
