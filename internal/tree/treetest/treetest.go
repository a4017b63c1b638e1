// Package treetest runs the tree between two real API servers, which have no controllers and no kubelets.
package treetest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"sync"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/tree"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// World is a root and a member. The clients of both bypass the Link.
type World struct {
	Root, Member *apitest.Server
	Link         *Link
	// Options and Parts may be changed before Run.
	Options tree.Options
	Parts   tree.Parts
	// Stop ends the manager, and waits for that. Run starts it again.
	Stop func()

	owner testing.TB
	// config is the manager's way to the root.
	config *rest.Config
}

// Start starts both API servers, with the same options, until the test ends.
func Start(t testing.TB, options ...apitest.Option) *World {
	t.Helper()
	w := &World{Root: apitest.Start(t, options...), Member: apitest.Start(t, options...), Parts: tree.AllParts, Stop: func() {}, owner: t}
	w.Link, w.config = newLink(t, hostOf(t, w.Member)), w.Root.Config
	w.Options = tree.Options{
		Namespace: "kosmos-system", NodeAddress: "127.0.0.1", NodeAddressType: string(corev1.NodeInternalIP),
		RootAPIServer: hostOf(t, w.Root), DNSNamespace: "kube-system", DNSService: "kube-dns", DNSDomain: "cluster.local",
	}
	Must(t, w.Root.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Options.Namespace}}))
	Must(t, w.Root.Client.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Options.DNSNamespace, Name: w.Options.DNSService},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 53}}},
	}))
	t.Cleanup(func() { w.Stop() })
	return w
}

func hostOf(t testing.TB, server *apitest.Server) string {
	address, err := url.Parse(server.Config.Host)
	Must(t, err)
	return address.Host
}

// Run starts the manager. It lasts as long as the test that called Start.
func (w *World) Run() {
	w.Stop()
	ctx, stop := context.WithCancel(w.owner.Context())
	var running sync.WaitGroup
	options, parts := w.Options, w.Parts
	running.Go(func() {
		if err := tree.Run(ctx, w.config, options, parts); err != nil && ctx.Err() == nil {
			w.owner.Errorf("the manager has failed: %v", err)
		}
	})
	w.Stop = func() { stop(); running.Wait() }
}

// Join makes a Cluster for the member, after changes. Without any, its one leaf Node is kosmos-<name>. The manager has
// only the rights of memberrights there.
func (w *World) Join(t testing.TB, name string, changes ...func(*v1alpha1.Cluster)) *v1alpha1.Cluster {
	t.Helper()
	file, err := clientcmd.LoadFromFile(w.Member.Kubeconfig)
	Must(t, err)
	for _, server := range file.Clusters {
		server.Server = "https://" + w.Link.address
	}
	token := w.grant(t, name)
	for user := range file.AuthInfos {
		file.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: token}
	}
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	cluster.Spec.ClusterTreeOptions = &v1alpha1.ClusterTreeOptions{}
	cluster.Spec.Kubeconfig, err = clientcmd.Write(*file)
	Must(t, err)
	for _, change := range changes {
		change(cluster)
	}
	Must(t, w.Root.Client.Create(t.Context(), cluster))
	return cluster
}

// Direct is a change for Join, with which the Cluster bypasses the Link.
func (w *World) Direct(cluster *v1alpha1.Cluster) {
	cluster.Spec.Kubeconfig = bytes.ReplaceAll(cluster.Spec.Kubeconfig, []byte(w.Link.address), []byte(hostOf(w.owner, w.Member)))
}

// Models is a change for Join that sets leafModels.
func Models(models ...v1alpha1.LeafModel) func(*v1alpha1.Cluster) {
	return func(cluster *v1alpha1.Cluster) { cluster.Spec.ClusterTreeOptions.LeafModels = models }
}

// Account is the member's service account that Join has made for a Cluster. Deleting it revokes the credentials.
func Account(cluster string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "root-" + cluster}}
}

// grant returns a token with the rights that a real root has in its leaves, and no more.
func (w *World) grant(t testing.TB, cluster string) string {
	t.Helper()
	account := Account(cluster)
	named := metav1.ObjectMeta{Name: account.Name}
	for _, object := range []client.Object{
		account,
		&rbacv1.ClusterRole{ObjectMeta: named, Rules: memberrights.Uses{Tree: true}.Rules()},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: named.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		},
	} {
		Must(t, client.IgnoreAlreadyExists(w.Member.Client.Create(t.Context(), object)))
	}
	request := &authenticationv1.TokenRequest{}
	Must(t, w.Member.Client.SubResource("token").Create(t.Context(), account, request))
	return request.Status.Token
}

// Await waits until the condition TreeReady of a Cluster has a reason, such as Ready, and returns the Cluster.
func (w *World) Await(t testing.TB, name, reason string) *v1alpha1.Cluster {
	t.Helper()
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	Until(t, w.Root, cluster, "TreeReady is "+reason, func() bool {
		found := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionTreeReady)
		return found != nil && found.Reason == reason && found.ObservedGeneration == cluster.Generation
	})
	return cluster
}

// AddNode gives the member a Ready node with 4 CPUs, 8Gi and room for 110 pods.
func (w *World) AddNode(t testing.TB, name string, labels map[string]string) *corev1.Node {
	t.Helper()
	room := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{
		Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	Must(t, w.Member.Client.Create(t.Context(), node))
	Change(t, w.Member, node, func() { node.Spec.Taints = nil }) // Admission has tainted it as not ready.
	return node
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually repeats attempt until it gives nil, for at most a minute.
func Eventually(t testing.TB, what string, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// Until reads a named object again and again, until it exists and holds is true.
func Until(t testing.TB, server *apitest.Server, object client.Object, what string, holds func() bool) {
	t.Helper()
	Eventually(t, what, func() error {
		if err := server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil || holds() {
			return err
		}
		return fmt.Errorf("it is %+v", object)
	})
}

// Gone waits until a named object does not exist.
func Gone(t testing.TB, server *apitest.Server, object client.Object) {
	t.Helper()
	Eventually(t, fmt.Sprintf("the %T %s is gone", object, object.GetName()), func() error {
		if err := server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			return fmt.Errorf("it is %+v (%w)", object, err)
		}
		return nil
	})
}

// Change reads a named object, changes it and updates it, or the subresource if one is named.
func Change(t testing.TB, server *apitest.Server, object client.Object, change func(), subresource ...string) {
	t.Helper()
	Must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		if change(); len(subresource) > 0 {
			return server.Client.SubResource(subresource[0]).Update(t.Context(), object)
		}
		return server.Client.Update(t.Context(), object)
	}))
}
