package migration_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/operator"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var must = treetest.Must

const (
	root, east = v1alpha1.RootCluster, "east"
	// barred, on a VirtualCluster, names a stage that the root refuses to record.
	barred = "barred"
)

// twoHosts is the whole operator between two API servers.
type twoHosts struct {
	*treetest.World
	t       *testing.T
	runners map[string]*runner
	stop    func()
}

func startHosts(t *testing.T) *twoHosts {
	h := &twoHosts{World: treetest.Start(t), t: t, stop: func() {}}
	h.runners = map[string]*runner{root: startRunner(t, h.Root), east: startRunner(t, h.Member)}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: barred}}
	must(t, yaml.Unmarshal([]byte(`
matchConstraints:
  resourceRules: [{apiGroups: [kosmos.io], apiVersions: [v1alpha1], resources: [virtualclusters, virtualclusters/status], operations: [CREATE, UPDATE]}]
validations:
  - expression: object.?status.migration.stage.orValue("probe") != object.metadata.?annotations.barred.orValue("")`), &policy.Spec))
	must(t, h.Root.Client.Create(t.Context(), policy))
	must(t, h.Root.Client.Create(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: barred}, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: barred, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}))
	must(t, h.Member.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: treetest.Account(east).Name}, Rules: memberrights.Uses{ControlPlanes: true}.Rules()}))
	h.Join(t, east, func(cluster *v1alpha1.Cluster) {
		cluster.Labels, cluster.Spec.ClusterTreeOptions, cluster.Spec.HostOptions.ControlPlanes = map[string]string{"region": east}, nil, true
	})
	t.Cleanup(func() { h.stop() })
	h.restartOperator()
	treetest.Eventually(t, "the policy is in force", func() error {
		probe := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe", Annotations: map[string]string{barred: "probe"}}}
		err := h.Root.Client.Create(t.Context(), probe, client.DryRunAll)
		return expect(err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy"), "%v", err)
	})
	return h
}

func (h *twoHosts) restartOperator() {
	h.stop()
	unlimited := rest.CopyConfig(h.Root.Config)
	unlimited.QPS = -1
	ctx, cancel := context.WithCancel(h.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		process := operator.Process{Namespace: h.Options.Namespace, MetricsAddress: "0", BackupImage: "root.test/backup:v1"}
		if err := operator.Run(ctx, unlimited, process, config.Default()); err != nil && ctx.Err() == nil {
			h.t.Error(err)
		}
	})
	h.stop = func() { cancel(); running.Wait() }
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// guest is a tenant in a namespace of its own, and a client that writes to every copy of its etcd.
type guest struct {
	*twoHosts
	t *testing.T
	*v1alpha1.VirtualCluster

	mu           sync.Mutex
	clients      map[string]*clientv3.Client
	acknowledged []string
}

func (h *twoHosts) create(t *testing.T, host, spec string) *guest {
	g := &guest{twoHosts: h, t: t, clients: map[string]*clientv3.Client{}, VirtualCluster: &v1alpha1.VirtualCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-" + rand.String(6), Name: "shop"},
		Spec:       tenanttest.Spec(t, "datastore: {replicas: 1}, migration: {maxFreeze: 1h}, host: {name: "+host+"}, "+spec),
	}}
	must(t, h.Root.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: g.Namespace}}))
	must(t, h.Root.Client.Create(t.Context(), g.VirtualCluster))
	key := client.ObjectKeyFromObject(g)
	var writing sync.WaitGroup
	writing.Go(func() {
		for observe.Pause(t.Context(), 300*time.Millisecond) {
			g.write(key)
		}
	})
	t.Cleanup(func() {
		writing.Wait()
		for etcd := range maps.Values(g.clients) {
			etcd.Close()
		}
	})
	return g
}

// etcdOn returns nil if the host runs none.
func (g *guest) etcdOn(host string, key client.ObjectKey) *clientv3.Client {
	ctx, names := g.t.Context(), tenant.Names{Namespace: key.Namespace, Name: key.Name}
	var pod corev1.Pod
	if g.runners[host].Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: names.EtcdMember(0)}, &pod) != nil || pod.Status.PodIP == "" {
		return nil
	}
	var secret corev1.Secret
	if known := g.clients[pod.Status.PodIP]; known != nil || g.Root.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: names.CertSecret()}, &secret) != nil {
		return known
	}
	name := names.Host(names.EtcdClientService())
	identity, err := pki.TLSClient(secret.Data[pki.EtcdCA.Cert()], pki.Files(secret.Data).Pair(pki.EtcdClient), name)
	if err != nil {
		return nil
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{"https://" + name + ":0"}, TLS: identity, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", pod.Status.PodIP+":2379")
		}),
	}})
	if err == nil {
		g.clients[pod.Status.PodIP] = etcd
	}
	return etcd
}

// write returns the hosts that have acknowledged it.
func (g *guest) write(key client.ObjectKey) (writable []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, host := range []string{root, east} {
		if etcd := g.etcdOn(host, key); etcd != nil {
			ctx, cancel := context.WithTimeout(g.t.Context(), 2*time.Second)
			name := "written/" + host + "/" + rand.String(10)
			if _, err := etcd.Put(ctx, name, ""); err == nil {
				g.acknowledged, writable = append(g.acknowledged, name), append(writable, host)
			}
			cancel()
		}
	}
	return writable
}

// writableOn waits until just this host takes writes, and checks that it has all that any host has ever acknowledged.
func (g *guest) writableOn(host string) {
	g.t.Helper()
	key := client.ObjectKeyFromObject(g)
	treetest.Eventually(g.t, "only "+host+" takes writes", func() error {
		writable := g.write(key)
		must(g.t, g.Root.Client.Get(g.t.Context(), key, g.VirtualCluster))
		return expect(slices.Equal(writable, []string{host}), "%q do, and the status is %+v", writable, g.Status)
	})
	g.hasWrites(host, "written/")
}

// hasWritesOf checks that a host has all that it has acknowledged itself.
func (g *guest) hasWritesOf(host string) {
	g.t.Helper()
	g.hasWrites(host, "written/"+host+"/")
}

func (g *guest) hasWrites(host, prefix string) {
	g.t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	found, err := g.etcdOn(host, client.ObjectKeyFromObject(g)).Get(g.t.Context(), prefix, clientv3.WithPrefix())
	must(g.t, err)
	lost := slices.DeleteFunc(slices.Clone(g.acknowledged), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	for _, kept := range found.Kvs {
		lost = slices.DeleteFunc(lost, func(name string) bool { return name == string(kept.Key) })
	}
	if len(lost) > 0 {
		g.t.Errorf("%s lacks %q", host, lost)
	}
}

func (g *guest) until(what string, holds func(*v1alpha1.VirtualClusterStatus) bool) {
	g.t.Helper()
	key := client.ObjectKeyFromObject(g)
	treetest.Eventually(g.t, what, func() error {
		time.Sleep(75 * time.Millisecond)
		g.VirtualCluster = &v1alpha1.VirtualCluster{}
		must(g.t, g.Root.Client.Get(g.t.Context(), key, g.VirtualCluster))
		status, _ := yaml.Marshal(g.Status)
		return expect(holds(&g.Status), "the status is\n%s", status)
	})
}

func (g *guest) says(kind, reason, message string) {
	g.t.Helper()
	g.until(fmt.Sprintf("%s has the reason %s and says %q", kind, reason, message), func(status *v1alpha1.VirtualClusterStatus) bool {
		found := meta.FindStatusCondition(status.Conditions, kind)
		return found != nil && found.ObservedGeneration == g.Generation && found.Reason == reason && strings.Contains(found.Message, message)
	})
}

func (g *guest) reaches(stage v1alpha1.MigrationStage) {
	g.t.Helper()
	g.until("it is at "+string(stage), func(status *v1alpha1.VirtualClusterStatus) bool {
		return status.Migration != nil && status.Migration.Stage == stage
	})
}

func (g *guest) change(change func(), subresource ...string) {
	g.t.Helper()
	treetest.Eventually(g.t, "a change is saved", func() error {
		key := client.ObjectKeyFromObject(g)
		g.VirtualCluster = &v1alpha1.VirtualCluster{}
		must(g.t, g.Root.Client.Get(g.t.Context(), key, g.VirtualCluster))
		if change(); len(subresource) > 0 {
			return g.Root.Client.Status().Update(g.t.Context(), g.VirtualCluster)
		}
		return g.Root.Client.Update(g.t.Context(), g.VirtualCluster)
	})
}

func (g *guest) moveTo(host string) {
	g.t.Helper()
	g.change(func() { g.Spec.Host = v1alpha1.HostChoice{Name: host} })
}

// stopAt lets the operator do the work of every stage up to this one, and record no later one.
func (g *guest) stopAt(stage v1alpha1.MigrationStage) {
	g.t.Helper()
	g.change(func() {
		metav1.SetMetaDataAnnotation(&g.ObjectMeta, barred, string(migration.Stages[slices.Index(migration.Stages, stage)+1]))
	})
}

func (g *guest) goOn() {
	g.t.Helper()
	g.change(func() { delete(g.Annotations, barred) })
}

// thaw notes what the operator would once an API server answered.
func (g *guest) thaw() {
	g.t.Helper()
	g.change(func() {
		if record := g.Status.Migration; migration.Frozen(record) {
			record.FreezeDuration = &metav1.Duration{Duration: time.Second}
		}
	}, "status")
}

// cleared waits until a host has nothing of the tenant but, in the root, its Secrets.
func (g *guest) cleared(host string) {
	g.t.Helper()
	lists := []client.ObjectList{
		&appsv1.DeploymentList{}, &appsv1.StatefulSetList{}, &batchv1.JobList{}, &corev1.PodList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.PersistentVolumeClaimList{},
	}
	if host != root {
		lists = append(lists, &corev1.SecretList{})
	}
	for _, list := range lists {
		treetest.Eventually(g.t, host+" is cleared", func() error {
			must(g.t, g.runners[host].List(g.t.Context(), list, client.InNamespace(g.Namespace)))
			return meta.EachListItem(list, func(item runtime.Object) error {
				// A Job's copy is for the garbage collector, which these hosts lack.
				_, secret := item.(*corev1.Secret)
				object := item.(client.Object)
				return expect(secret && len(object.GetOwnerReferences()) > 0, "it has the %T %s", item, object.GetName())
			})
		})
	}
}

// staysOn checks the end of a migration that has not come off.
func (g *guest) staysOn(source, target string, end v1alpha1.MigrationStage) {
	g.t.Helper()
	g.reaches(end)
	g.writableOn(source)
	g.thaw()
	g.cleared(target)
	g.until("no host is left to clear", func(status *v1alpha1.VirtualClusterStatus) bool { return len(status.Leftovers) == 0 })
	g.writableOn(source)
}
