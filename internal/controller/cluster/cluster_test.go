package cluster_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/controller/cluster"
	"github.com/kubenest-io/kubenest/internal/controller/cluster/clustertest"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type world struct{ root, member *apitest.Server }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, attempt func() (done bool, found any)) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(25 * time.Millisecond) {
		done, found := attempt()
		if done {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s: %+v", what, found)
		}
	}
}

func merge(text string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, text, args...))
}

func named(name string) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func secretOf(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: name}}
}

func grantOf(name string) memberrights.Grant {
	return memberrights.Grant{RootID: "root", Cluster: name, Namespace: metav1.NamespaceDefault}
}

// credential grants uses, and returns a way to use them.
func (w world) credential(t *testing.T, name string, uses memberrights.Uses) members.Credential {
	must(t, grantOf(name).Give(t.Context(), w.member.Client, uses))
	server, err := members.ServerOf(w.member.Config)
	must(t, err)
	token, err := members.IssueToken(t.Context(), corev1client.NewForConfigOrDie(w.member.Config), grantOf(name).Account())
	must(t, err)
	return members.Credential{Server: server, Token: token}
}

func (w world) store(t *testing.T, name string, credential members.Credential) {
	secret := secretOf(name)
	_, err := credential.Store(secret, time.Now())
	must(t, err)
	if err = w.root.Client.Update(t.Context(), secret); apierrors.IsNotFound(err) {
		err = w.root.Client.Create(t.Context(), secret)
	}
	must(t, err)
}

func (w world) create(t *testing.T, cluster *v1alpha1.Cluster, credential members.Credential) {
	w.store(t, cluster.Name, credential)
	cluster.Spec.CredentialsSecret = cluster.Name
	must(t, w.root.Client.Create(t.Context(), cluster))
}

func (w world) join(t *testing.T, name string) *v1alpha1.Cluster {
	w.create(t, named(name), w.credential(t, name, memberrights.Uses{}))
	return w.reaches(t, name, v1alpha1.ConditionReady, "Ready")
}

// reaches waits until a condition has a reason, and its message all of parts.
func (w world) reaches(t *testing.T, name, kind, reason string, parts ...string) *v1alpha1.Cluster {
	t.Helper()
	cluster := named(name)
	eventually(t, fmt.Sprintf("%s of %s is %s %q", kind, name, reason, parts), func() (bool, any) {
		must(t, client.IgnoreNotFound(w.root.Client.Get(t.Context(), client.ObjectKey{Name: name}, cluster)))
		found := meta.FindStatusCondition(cluster.Status.Conditions, kind)
		return found != nil && found.Reason == reason && found.ObservedGeneration == cluster.Generation &&
			(found.Status == metav1.ConditionTrue) == (reason == "Ready" || kind == v1alpha1.ConditionStalled) &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(found.Message, part) }), found
	})
	return cluster
}

func (w world) stored(t *testing.T, name string) *rest.Config {
	cluster := named(name)
	cluster.Spec.CredentialsSecret = name
	config, err := members.Credentials(t.Context(), w.root.Client, clustertest.Namespace, cluster)
	must(t, err)
	return config
}

func (w world) makeDue(t *testing.T, name string) {
	must(t, w.root.Client.Patch(t.Context(), secretOf(name), merge(`{"metadata": {"annotations": {%q: "now"}}}`, v1alpha1.AnnotationRenewAfter)))
}

func (w world) gone(t *testing.T, cluster *v1alpha1.Cluster) {
	t.Helper()
	eventually(t, cluster.Name+" is gone", func() (bool, any) {
		return apierrors.IsNotFound(w.root.Client.Get(t.Context(), client.ObjectKeyFromObject(cluster), cluster)), cluster
	})
}

func TestController(t *testing.T) {
	w := world{apitest.Start(t), apitest.Start(t, apitest.WithoutCRDs())}
	stop := clustertest.Run(t, w.root, cluster.Options{})
	t.Run("one Cluster each", func(t *testing.T) {
		for name, part := range map[string]func(*testing.T){
			"the root's own": w.keepsRoot, "capacity": w.reportsCapacity, "renewal": w.renews, "bad credentials": w.explainsCredentials,
			"rights": w.reportsRights, "a tenant": w.followsTenant, "deletion": w.holdsDeletion,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				part(t)
			})
		}
	})
	t.Run("a restart writes nothing", func(t *testing.T) {
		resting := w.join(t, "resting")
		secret := secretOf("resting")
		must(t, w.root.Client.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
		stop()
		clustertest.Run(t, w.root, cluster.Options{TreeOnly: true})
		// This takes longer than the first look at a Cluster that exists.
		w.join(t, "later")
		must(t, w.root.Client.Patch(t.Context(), named("later"), merge(`{"spec": {"hostOptions": {"controlPlanes": true}}}`)))
		w.reaches(t, "later", v1alpha1.ConditionControlPlanesReady, "NotSupported", "no pool")
		for _, object := range []client.Object{resting, secret} {
			before := object.DeepCopyObject().(client.Object)
			if must(t, w.root.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object)); object.GetResourceVersion() != before.GetResourceVersion() {
				t.Errorf("the %T was written (-before +after):\n%s", object, cmp.Diff(before, object))
			}
		}
	})
}

func (w world) keepsRoot(t *testing.T) {
	root := w.reaches(t, v1alpha1.RootCluster, v1alpha1.ConditionReady, "Ready")
	if root.Annotations[v1alpha1.AnnotationClusterRole] != v1alpha1.RoleRoot || root.Spec.Namespace != clustertest.Namespace || len(root.Finalizers) > 0 {
		t.Errorf("it is %+v", root)
	}
	must(t, w.root.Client.Delete(t.Context(), root))
	if w.reaches(t, v1alpha1.RootCluster, v1alpha1.ConditionReady, "Ready").UID == root.UID {
		t.Error("it was not deleted")
	}
}

func (w world) reportsCapacity(t *testing.T) {
	inline := named("inline")
	var err error
	inline.Spec.Kubeconfig, err = os.ReadFile(w.member.Kubeconfig)
	must(t, err)
	must(t, w.root.Client.Create(t.Context(), inline))
	w.reaches(t, "inline", v1alpha1.ConditionCredentialsReady, "ExpiresSoon", "kosmosctl join cluster --name inline") // The server's certificates last a week.

	for name, ready := range map[string]corev1.ConditionStatus{"a": "True", "b": "True", "down": "False", "leaf": "True"} {
		must(t, w.member.Client.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LeafNode: fmt.Sprint(name == "leaf")}},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{"cpu": resource.MustParse("1500m")}, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
			},
		}))
	}
	eventually(t, "the Nodes are counted", func() (bool, any) {
		status := w.reaches(t, "inline", v1alpha1.ConditionReady, "Ready").Status
		return status.ReadyNodes == "2/3" && status.Allocatable.Cpu().String() == "3" && strings.HasPrefix(status.KubernetesVersion, "v1.") && status.ClusterID != "", status
	})
}

func (w world) renews(t *testing.T) {
	w.join(t, "renewed")
	first := w.stored(t, "renewed")
	next, err := pki.NewAuthority("next", time.Now())
	must(t, err)
	bundle := string(first.CAData) + string(next.Cert)
	published := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: memberrights.RootCAConfigMap}, Data: map[string]string{"ca.crt": bundle},
	}
	must(t, w.member.Client.Create(t.Context(), published))
	// While it is there, every Cluster that joins gets a new token at once, and reports its expiry only after it is Ready.
	defer func() { must(t, w.member.Client.Delete(t.Context(), published)) }()
	w.makeDue(t, "renewed")
	eventually(t, "the token is new, and the member's next CA is trusted", func() (bool, any) {
		now := w.stored(t, "renewed")
		return now.BearerToken != first.BearerToken && string(now.CAData) == bundle, now
	})

	account := grantOf("renewed").Account()
	must(t, w.member.Client.Delete(t.Context(), &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name}}))
	eventually(t, "the member has noticed", func() (bool, any) {
		_, err := members.IssueToken(t.Context(), corev1client.NewForConfigOrDie(first), account)
		return apierrors.IsForbidden(err), err
	})
	w.makeDue(t, "renewed")
	w.reaches(t, "renewed", v1alpha1.ConditionCredentialsReady, "CannotRenew", "forbidden", "kosmosctl join cluster --name renewed")
	w.reaches(t, "renewed", v1alpha1.ConditionReady, "Ready", "cannot be renewed")
	must(t, grantOf("renewed").Give(t.Context(), w.member.Client, memberrights.Uses{}))
	w.reaches(t, "renewed", v1alpha1.ConditionCredentialsReady, "Ready")
}

func (w world) explainsCredentials(t *testing.T) {
	revoked := w.credential(t, "revoked", memberrights.Uses{})
	must(t, grantOf("revoked").Revoke(t.Context(), w.member.Client))
	expired, untrusted, elsewhere := revoked, revoked, named("elsewhere")
	expired.Token = "e30.eyJleHAiOjEwMDAwMDAwMDB9.x" // {"exp":1000000000}
	untrusted.Server.CertificateAuthorityData = w.root.Config.CAData
	w.create(t, named("revoked"), revoked)
	w.create(t, named("expired"), expired)
	w.create(t, named("untrusted"), untrusted)
	must(t, w.root.Client.Create(t.Context(), elsewhere))
	w.reaches(t, "elsewhere", v1alpha1.ConditionStalled, "NoCredentials")
	must(t, w.root.Client.Status().Patch(t.Context(), elsewhere, merge(`{"status": {"clusterID": "another"}}`)))
	w.store(t, "elsewhere", w.credential(t, "elsewhere", memberrights.Uses{}))
	must(t, w.root.Client.Patch(t.Context(), elsewhere, merge(`{"spec": {"credentialsSecret": "elsewhere"}}`)))

	w.reaches(t, "expired", v1alpha1.ConditionStalled, "CredentialsExpired", "2001-09-09T01:46:40Z", "kosmosctl join cluster --name expired")
	w.reaches(t, "untrusted", v1alpha1.ConditionReachable, "Untrusted", "unknown authority")
	w.reaches(t, "elsewhere", v1alpha1.ConditionReady, "WrongCluster", "another has joined")
	w.reaches(t, "revoked", v1alpha1.ConditionReady, "CredentialsRevoked", "kosmosctl join cluster --name revoked")
	w.store(t, "revoked", w.credential(t, "revoked", memberrights.Uses{}))
	if back := w.reaches(t, "revoked", v1alpha1.ConditionReady, "Ready"); meta.FindStatusCondition(back.Status.Conditions, v1alpha1.ConditionStalled) != nil {
		t.Error("it is still stalled")
	}
}

func (w world) reportsRights(t *testing.T) {
	host, twin := named("host"), named("twin")
	host.Spec.HostOptions = v1alpha1.HostOptions{Machines: true, ControlPlanes: true}
	w.create(t, host, w.credential(t, "host", memberrights.Uses{Machines: true}))
	w.reaches(t, "host", v1alpha1.ConditionControlPlanesReady, "RightsMissing", "may not", "kosmosctl join cluster --name host")
	w.reaches(t, "host", v1alpha1.ConditionMachinesReady, "Ready")
	w.reaches(t, "host", v1alpha1.ConditionReady, "RightsMissing")
	must(t, grantOf("host").Give(t.Context(), w.member.Client, memberrights.UsesOf(host)))
	w.reaches(t, "host", v1alpha1.ConditionReady, "Ready")

	twin.Spec.HostOptions.Machines = true
	w.create(t, twin, w.credential(t, "twin", memberrights.UsesOf(twin)))
	w.reaches(t, "twin", v1alpha1.ConditionMachinesReady, "Duplicate", "same cluster as host")
	must(t, w.root.Client.Patch(t.Context(), host, merge(`{"spec": {"hostOptions": {"machines": false}}}`)))
	w.reaches(t, "twin", v1alpha1.ConditionMachinesReady, "Ready")
}

// followsTenant has the member stand in for a tenant that has slept for longer than its token lasts.
func (w world) followsTenant(t *testing.T) {
	id := w.join(t, "sibling").Status.ClusterID
	admin, err := os.ReadFile(w.member.Kubeconfig)
	must(t, err)
	must(t, w.root.Client.Create(t.Context(), &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "demo"}}))
	must(t, w.root.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "demo-admin-config-clusterip"}, Data: map[string][]byte{v1alpha1.KubeconfigKey: admin},
	}))
	stale, tenant := w.credential(t, "demo", memberrights.Uses{}), named("demo")
	stale.Token = stale.Token[:strings.LastIndex(stale.Token, ".")] + ".AAAA"
	tenant.Annotations = map[string]string{v1alpha1.AnnotationTenant: "default/demo"}
	w.create(t, tenant, stale)
	must(t, w.root.Client.Status().Patch(t.Context(), tenant, merge(`{"status": {"clusterID": %q}}`, id)))
	w.reaches(t, "demo", v1alpha1.ConditionReady, "Ready")
}

func (w world) holdsDeletion(t *testing.T) {
	held, abandoned := w.join(t, "held"), w.join(t, "abandoned")
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "data", Labels: map[string]string{v1alpha1.LabelCluster: "held"}}, Spec: corev1.PersistentVolumeSpec{
		Capacity: corev1.ResourceList{"storage": resource.MustParse("1Gi")}, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.test", VolumeHandle: "1"}},
		ClaimRef:               &corev1.ObjectReference{Namespace: "shop", Name: "orders"},
	}}
	tenant := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "moved"}}
	must(t, w.root.Client.Create(t.Context(), volume))
	must(t, w.root.Client.Create(t.Context(), tenant))
	must(t, w.root.Client.Status().Patch(t.Context(), volume, merge(`{"status": {"phase": "Bound"}}`)))
	must(t, w.root.Client.Status().Patch(t.Context(), tenant, merge(`{"status": {"leftovers": [{"host": "abandoned"}]}}`)))
	must(t, w.root.Client.Delete(t.Context(), held))
	must(t, w.root.Client.Delete(t.Context(), abandoned))
	w.reaches(t, "held", v1alpha1.ConditionStalled, "InUse", "shop/orders")
	w.reaches(t, "abandoned", v1alpha1.ConditionStalled, "InUse", "default/moved", "--force")

	must(t, w.root.Client.Status().Patch(t.Context(), volume, merge(`{"status": {"phase": "Released"}}`)))
	must(t, w.root.Client.Patch(t.Context(), abandoned, merge(`{"metadata": {"annotations": {%q: "true"}}}`, v1alpha1.AnnotationAbandon)))
	w.gone(t, held)
	w.gone(t, abandoned)
}
