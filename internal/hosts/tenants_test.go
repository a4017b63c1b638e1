package hosts_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestControlPlanesInAMember(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	t.Run("each host has its own ports and entries", func(t *testing.T) {
		s := w.space(t)
		home, away := s.start("home", "").Status, s.start("away", "host: {name: east}").Status
		if home.Host != "" || away.Host != "east" || !maps.Equal(home.PortMap, away.PortMap) ||
			!strings.Contains(home.Endpoint, rootAddress) || !strings.Contains(away.Endpoint, memberAddress) {
			t.Errorf("got %+v and %+v", home, away)
		}
		if next := s.start("next", "host: {name: east}").Status; next.Endpoint == away.Endpoint {
			t.Errorf("two clusters are at %s", next.Endpoint)
		}
	})
	for name, test := range map[string]func(space){
		"life": testLife, "pull secrets": testPullSecrets, "refusals": testRefusals, "a namespace of the member's own": testTakenNamespace,
		"selector": testSelector, "limit": testLimit, "retained data": testRetained, "lost status": testLostStatus, "backup": testBackup, "restore": testRestore,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(w.space(t))
		})
	}
}

func testLife(s space) {
	t, shop := s.t, s.start("shop", "host: {name: east}")
	namespace := shows(t, s.Member, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, v1alpha1.LabelHostsFor, "pod-security.kubernetes.io/audit")
	if namespace.Labels["team"] != "" {
		t.Errorf("the namespace has the labels %v", namespace.Labels)
	}
	inMember := s.objects(s.Member)
	if inMember["StatefulSet/shop-etcd"] == "" || inMember["Service/shop-apiserver"] == "" || inMember["NetworkPolicy/shop-control-plane"] == "" || inMember["Secret/shop-admin-config"] != "" {
		t.Errorf("the member has %v", inMember)
	}
	for name := range s.objects(s.Root) {
		if !strings.HasPrefix(name, "Secret/") {
			t.Errorf("the root has %s", name)
		}
	}

	// The repair shows that a pass has run, and it must be all that is written.
	original, copied := shows(t, s.Root, &corev1.Secret{ObjectMeta: s.meta("shop-cert")}), &corev1.Secret{ObjectMeta: s.meta("shop-cert")}
	treetest.Change(t, s.Member, copied, func() { copied.Data = map[string][]byte{"stray": []byte("x")} })
	treetest.Until(t, s.Member, copied, "the copy is repaired", func() bool { return cmp.Equal(copied.Data, original.Data) })
	must(t, s.Member.Client.Delete(t.Context(), &corev1.Secret{ObjectMeta: s.meta("shop-ca")}))
	inMember["Secret/shop-cert"], inMember["Secret/shop-ca"] = copied.ResourceVersion, shows(t, s.Member, &corev1.Secret{ObjectMeta: s.meta("shop-ca")}).ResourceVersion
	if diff := cmp.Diff(inMember, s.objects(s.Member)); diff != "" {
		t.Errorf("something was written (-before +after):\n%s", diff)
	}

	s.addData(shop)
	s.remove(shop)
	if left := s.objects(s.Member); len(left) > 0 {
		t.Errorf("the member still has %v", left)
	}
}

func testPullSecrets(s space) {
	t := s.t
	registry := &corev1.Secret{ObjectMeta: s.meta("registry"), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: "{}"}}
	must(t, s.Root.Client.Create(t.Context(), registry))
	must(t, s.Root.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: s.meta("private"), StringData: map[string]string{"password": "x"}}))
	s.start("shop", "host: {name: east}, imagePullSecrets: [{name: registry}, {name: private}]")
	named := shows(t, s.Member, &appsv1.StatefulSet{ObjectMeta: s.meta("shop-etcd")}).Spec.Template.Spec.ImagePullSecrets
	shows(t, s.Member, &corev1.Secret{ObjectMeta: s.meta(named[0].Name)}, string(corev1.SecretTypeDockerConfigJson))
	if s.objects(s.Member)["Secret/"+named[1].Name] != "" {
		t.Error("a Secret that is not for pulling was copied")
	}
}

func testRefusals(s space) {
	t := s.t
	s.join(t, "idle", func(spec *v1alpha1.ClusterSpec) { spec.HostOptions.ControlPlanes = false })
	s.join(t, "closed", func(spec *v1alpha1.ClusterSpec) {
		spec.HostOptions.Allow = []v1alpha1.NamespaceGrant{{Namespaces: []string{"others"}}}
	})
	must(t, s.Root.Client.Create(t.Context(), &v1alpha1.DataStore{ObjectMeta: metav1.ObjectMeta{Name: "inner"}, Spec: v1alpha1.DataStoreSpec{
		Endpoints: []v1alpha1.EtcdEndpoint{"https://127.0.0.1:1"}, CredentialsSecret: "none",
	}}))
	refusals := []struct{ spec, reason, cure string }{
		{"host: {name: west}", "NoSuchHost", "kosmosctl join cluster"},
		{"host: {name: idle}", "NotAHost", "hostOptions.controlPlanes"},
		{"host: {name: closed}", "HostNotAllowed", "hostOptions.allow"},
		{"host: {name: east}, cloud: {account: sky}", "CloudNeedsRoot", "leave out one"},
		{"host: {name: east}, datastore: {shared: inner}", "DataStoreOutOfReach", "every host reaches"},
		{"host: {selector: {matchLabels: {name: west}}}", "NoHost", "matches no Cluster"},
		{"host: {selector: {matchExpressions: [{key: name, operator: In, values: [idle, closed]}]}}", "NoHost", "Cluster closed does not allow"},
		{"host: {selector: {matchExpressions: [{key: name, operator: Near}]}}", "InvalidSpec", "spec.host.selector"},
	}
	for i, c := range refusals {
		name := fmt.Sprint("case-", i)
		s.create(name, c.spec)
		if status := s.cluster(name, `"reason":"`+c.reason+`"`, `"type":"Stalled"`, c.cure).Status; status.Placed() {
			t.Errorf("%s: it is placed on %q", c.spec, status.Host)
		}
	}
	s.leftInMember()

	typo := s.cluster("case-0")
	treetest.Change(t, s.Root, typo, func() { typo.Spec.Host.Name = v1alpha1.RootCluster })
	shows(t, s.Root, &appsv1.StatefulSet{ObjectMeta: s.meta("case-0-etcd")})
	closed := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "closed"}}
	treetest.Change(t, s.Root, closed, func() { closed.Spec.HostOptions.Allow[0].Namespaces = []string{s.name} })
	s.cluster("case-2", `"host":"closed"`)
	s.remove(s.cluster("case-1"))
}

func testTakenNamespace(s space) {
	t, theirs := s.t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	must(t, s.Member.Client.Create(t.Context(), theirs))
	must(t, s.Member.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: s.meta("shop-cert")}))
	root := string(shows(t, s.Root, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}).UID)
	s.create("shop", "host: {name: east}")
	s.cluster("shop", "NamespaceTaken", v1alpha1.LabelHostsFor+"="+root)
	s.leftInMember("Secret/shop-cert")

	treetest.Change(t, s.Member, theirs, func() { theirs.Labels[v1alpha1.LabelHostsFor] = root })
	shop := s.cluster("shop", "NameTaken", "Secret shop-cert in Cluster east")
	s.remove(shop)
	s.leftInMember("Secret/shop-cert")
}

func testSelector(s space) {
	const either = "host: {selector: {matchExpressions: [{key: name, operator: NotIn, values: [idle, closed, small]}]}}, "
	if host := s.start("roomy", either).Status.Host; host != "east" {
		s.t.Errorf("it is placed on %q, although the member has far more memory", host)
	}
	s.create("picky", either+"controlPlane: {placement: {nodeSelector: {disk: fast}}}")
	s.cluster("picky", "NoHost", "Cluster east has no Ready node", "Cluster "+v1alpha1.RootCluster+" has no Ready node")
}

func testLimit(s space) {
	t := s.t
	for i := range 6 {
		s.create(fmt.Sprint("shop-", i), "host: {name: small}")
	}
	// They all wait, and so are let go at once.
	s.join(t, "small", func(spec *v1alpha1.ClusterSpec) { spec.HostOptions.MaxControlPlanes = new(int32(2)) })
	var placed []v1alpha1.VirtualCluster
	settle := func(wantFull int) {
		treetest.Eventually(t, "two are placed, and the others told why not", func() error {
			var all v1alpha1.VirtualClusterList
			must(t, s.Root.Client.List(t.Context(), &all, client.InNamespace(s.name)))
			placed = nil
			full := 0
			for _, cluster := range all.Items {
				if cluster.Status.Host == "small" {
					placed = append(placed, cluster)
				} else if strings.Contains(cluster.Status.Reason, "maxControlPlanes") {
					full++
				}
			}
			if len(placed) != 2 || full != wantFull {
				return fmt.Errorf("%d are placed, and %d refused", len(placed), full)
			}
			return nil
		})
	}
	settle(4)
	s.remove(&placed[0])
	settle(3)
}

func testRetained(s space) {
	shop := s.start("shop", "host: {name: east}, deletionPolicy: Retain")
	claim := s.addData(shop)
	s.remove(shop)
	s.leftInMember("PersistentVolumeClaim/" + claim.Name)
	if heir := s.start("shop", "").Status; heir.Host != "east" || heir.CACertHash != shop.Status.CACertHash {
		s.t.Errorf("the next cluster of the name is on %q, with the CA %s", heir.Host, heir.CACertHash)
	}
}

func testLostStatus(s space) {
	shop := s.start("shop", "host: {name: east}")
	s.addData(shop)
	treetest.Change(s.t, s.Root, shop, func() { shop.Spec.Host = v1alpha1.HostChoice{} })
	treetest.Change(s.t, s.Root, shop, func() { shop.Status = v1alpha1.VirtualClusterStatus{} }, "status")
	s.cluster("shop", `"host":"east"`, `"formed":true`)
}

func TestLongAMemberThatIsCutOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s, kept, given := w.space(t), w.space(t), w.space(t)
	shop, lost := kept.start("shop", "host: {name: east}"), given.start("lost", "host: {name: east}")
	kept.addData(shop)
	given.addData(lost)
	stranger := &corev1.ConfigMap{ObjectMeta: given.meta("of-another-root")}
	stranger.Labels = map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}
	stranger.Annotations = map[string]string{"kosmos.io/owner": `{"apiVersion":"kosmos.io/v1alpha1","kind":"VirtualCluster","name":"far","uid":"1","root":"another"}`}
	must(t, w.Member.Client.Create(t.Context(), stranger))
	before, secrets := kept.objects(w.Member), kept.objects(w.Root)

	w.Link.Cut()
	s.start("home", "")
	kept.cluster("shop", `"reason":"HostUnreachable"`, "Cluster east does not answer", "Not checked while Cluster east", `"formed":true`)
	if host := s.start("any", "host: {selector: {}}").Status.Host; host != "" {
		t.Errorf("a new cluster is placed on %s", host)
	}
	must(t, w.Root.Client.Delete(t.Context(), lost))
	given.cluster("lost", v1alpha1.AnnotationAbandonHost+"=true")
	treetest.Change(t, w.Root, lost, func() { lost.Annotations = map[string]string{v1alpha1.AnnotationAbandonHost: "true"} })
	treetest.Gone(t, w.Root, lost)

	w.Link.Mend()
	given.leftInMember("ConfigMap/of-another-root")
	treetest.Gone(t, w.Root, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: "abandoned-" + string(lost.UID) + "-east"}})
	kept.cluster("shop", `"reason":"WaitingForEtcd"`)
	if diff := cmp.Diff(secrets, kept.objects(w.Root)); diff != "" {
		t.Errorf("the keys have changed (-before +after):\n%s", diff)
	}
	after := kept.objects(w.Member)
	// That the cluster has formed may have reached these only now.
	for _, name := range []string{"ConfigMap/shop-etcd-bootstrap", "Service/shop-etcd-client"} {
		before[name] = after[name]
	}
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("the control plane has changed (-before +after):\n%s", diff)
	}
}
