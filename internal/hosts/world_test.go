package hosts_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/operator"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var must = treetest.Must

const (
	rootAddress, memberAddress = "127.0.0.2", "127.0.0.3"
	operatorNamespace          = "kosmos-system"
)

// world is the whole operator between two API servers, each with a Node called a, and no controller or kubelet.
type world struct{ *treetest.World }

func newWorld(t *testing.T) world {
	w := world{treetest.Start(t)}
	addNode(t, w.Root, rootAddress, "8Gi")
	addNode(t, w.Member, memberAddress, "64Gi")
	unlimited := rest.CopyConfig(w.Root.Config)
	unlimited.QPS = -1
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		process := operator.Process{Namespace: operatorNamespace, MetricsAddress: "0", BackupImage: "root.test/kubenest/backup:v1"}
		if err := operator.Run(t.Context(), unlimited, process, config.Default()); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	})
	w.join(t, "east", func(spec *v1alpha1.ClusterSpec) { spec.ImageRepository = "east.test/mirror" })
	return w
}

func addNode(t *testing.T, server *apitest.Server, address, memory string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Capacity:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)},
	}}
	must(t, server.Client.Create(t.Context(), node))
	treetest.Change(t, server, node, func() { node.Spec.Taints = nil })
}

// join gives the member another name, which is also its label "name", with only the rights that control planes need.
func (w world) join(t *testing.T, name string, change func(*v1alpha1.ClusterSpec)) {
	rights := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: treetest.Account(name).Name}, Rules: memberrights.Uses{ControlPlanes: true}.Rules()}
	must(t, w.Member.Client.Create(t.Context(), rights))
	w.Join(t, name, func(cluster *v1alpha1.Cluster) {
		cluster.Labels, cluster.Spec.ClusterTreeOptions, cluster.Spec.HostOptions.ControlPlanes = map[string]string{"name": name}, nil, true
		change(&cluster.Spec)
	})
}

// space is one test's namespace.
type space struct {
	world
	t    *testing.T
	name string
}

func (w world) space(t *testing.T) space {
	s := space{w, t, "team-" + rand.String(6)}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: map[string]string{"pod-security.kubernetes.io/audit": "baseline", "team": "a"}}}
	must(t, w.Root.Client.Create(t.Context(), namespace))
	return s
}

func (s space) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s space) create(name, spec string) {
	s.t.Helper()
	must(s.t, s.Root.Client.Create(s.t.Context(), &v1alpha1.VirtualCluster{ObjectMeta: s.meta(name), Spec: tenanttest.Spec(s.t, spec)}))
}

// shows waits until a named object, as JSON, has every one of parts.
func shows[T client.Object](t *testing.T, server *apitest.Server, object T, parts ...string) T {
	t.Helper()
	treetest.Eventually(t, fmt.Sprintf("%T %s shows %q", object, object.GetName(), parts), func() error {
		if err := server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		object.SetManagedFields(nil)
		content, err := json.Marshal(object)
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(string(content), part) }) {
			return fmt.Errorf("it is %s", content)
		}
		return err
	})
	return object
}

func (s space) cluster(name string, parts ...string) *v1alpha1.VirtualCluster {
	s.t.Helper()
	return shows(s.t, s.Root, &v1alpha1.VirtualCluster{ObjectMeta: s.meta(name)}, parts...)
}

// start returns the cluster once it waits for its etcd's pods.
func (s space) start(name, spec string) *v1alpha1.VirtualCluster {
	s.t.Helper()
	s.create(name, spec)
	return s.cluster(name, `"reason":"WaitingForEtcd"`)
}

// addData does for the first member of etcd what the StatefulSet's controller would.
func (s space) addData(cluster *v1alpha1.VirtualCluster) *corev1.PersistentVolumeClaim {
	s.t.Helper()
	resolved, err := tenant.New(cluster)
	must(s.t, err)
	claim := controlplane.Plane{Tenant: resolved}.EtcdClaim(0)
	must(s.t, s.Member.Client.Create(s.t.Context(), claim))
	treetest.Change(s.t, s.Member, claim, func() { claim.Finalizers = nil })
	treetest.Change(s.t, s.Root, cluster, func() { cluster.Status.Datastore.Formed = true }, "status")
	return claim
}

func (s space) remove(cluster *v1alpha1.VirtualCluster) {
	s.t.Helper()
	must(s.t, s.Root.Client.Delete(s.t.Context(), cluster))
	treetest.Gone(s.t, s.Root, cluster)
}

// objects returns the resource version of each thing that a control plane or a Job consists of, by its kind and name.
func (s space) objects(server *apitest.Server) map[string]string {
	s.t.Helper()
	found := map[string]string{}
	for _, list := range []client.ObjectList{
		&appsv1.DeploymentList{}, &appsv1.StatefulSetList{}, &batchv1.JobList{}, &corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.SecretList{},
		&corev1.ServiceAccountList{}, &corev1.PersistentVolumeClaimList{}, &rbacv1.RoleList{}, &rbacv1.RoleBindingList{}, &networkingv1.NetworkPolicyList{},
	} {
		must(s.t, server.Client.List(s.t.Context(), list, client.InNamespace(s.name)))
		must(s.t, meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			if server == s.Member && slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind != "Job" }) {
				s.t.Errorf("the member's garbage collector would delete %s, which has the owners %v", object.GetName(), object.GetOwnerReferences())
			}
			found[strings.TrimPrefix(fmt.Sprintf("%T/%s", object, object.GetName()), "*v1.")] = object.GetResourceVersion()
			return nil
		}))
	}
	return found
}

// leftInMember waits until the member has just these objects.
func (s space) leftInMember(names ...string) {
	s.t.Helper()
	treetest.Eventually(s.t, fmt.Sprint("the member has only ", names), func() error {
		if left := s.objects(s.Member); len(left) != len(names) || slices.ContainsFunc(names, func(name string) bool { return left[name] == "" }) {
			return fmt.Errorf("it has %v", left)
		}
		return nil
	})
}
