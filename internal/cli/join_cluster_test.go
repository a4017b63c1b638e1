package cli_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	clustercontroller "github.com/kubenest-io/kubenest/internal/controller/cluster"
	"github.com/kubenest-io/kubenest/internal/controller/cluster/clustertest"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// pair is a root with the controller of Clusters, and a cluster to join to it.
type pair struct {
	root, member testHost
	rootServer   *apitest.Server
	memberServer *apitest.Server
}

func startPair(t *testing.T) pair {
	isolate(t)
	root, member := apitest.Start(t), apitest.Start(t, apitest.WithoutCRDs())
	t.Setenv("KUBECONFIG", root.Kubeconfig)
	clustertest.Run(t, root, clustercontroller.Options{})
	return pair{testHost{root.Client}, testHost{member.Client}, root, member}
}

// run gives `kosmosctl VERB cluster` the member's kubeconfig.
func (p pair) run(t *testing.T, verb, flags string) *command {
	return kosmosctl(t, verb+" cluster "+flags, "--kubeconfig", p.memberServer.Kubeconfig)
}

func (p pair) cluster(t *testing.T, name string) *v1alpha1.Cluster {
	return fetch(t, p.root, &v1alpha1.Cluster{ObjectMeta: named("", name)})
}

func (p pair) credential(t *testing.T, name string) *rest.Config {
	config, err := members.Credentials(t.Context(), p.root, clustertest.Namespace, p.cluster(t, name))
	must(t, err)
	return config
}

// may asks the member whether the root may do something under a name, such as "list pods" or "create serviceaccounts/token x".
func (p pair) may(t *testing.T, name, namespace, action string) bool {
	account, _ := members.AccountOf(p.credential(t, name))
	words := append(strings.Fields(action), "")
	asked := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: words[0], Name: words[2]}
	asked.Resource, asked.Subresource, _ = strings.Cut(words[1], "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "system:serviceaccount:" + account.Namespace + ":" + account.Name, ResourceAttributes: asked,
	}}
	p.member.create(t, review)
	return review.Status.Allowed
}

// traces lists what joins have left in the member.
func (p pair) traces(t *testing.T) (found []string) {
	for _, kind := range []string{"v1 Namespace", "v1 ServiceAccount", "apiextensions.k8s.io/v1 CustomResourceDefinition",
		"rbac.authorization.k8s.io/v1 Role", "rbac.authorization.k8s.io/v1 RoleBinding", "rbac.authorization.k8s.io/v1 ClusterRole", "rbac.authorization.k8s.io/v1 ClusterRoleBinding"} {
		version, name, _ := strings.Cut(kind, " ")
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: name + "List"}}
		must(t, p.member.List(t.Context(), list))
		for _, item := range list.Items {
			if item.DeletionTimestamp == nil && (strings.HasPrefix(item.Name, "kosmos") || strings.HasSuffix(item.Name, "x-k8s.io")) {
				found = append(found, name+" "+item.Name)
			}
		}
	}
	return found
}

// changed returns the path of the member's kubeconfig after a change.
func (p pair) changed(t *testing.T, change func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	file, err := clientcmd.LoadFromFile(p.memberServer.Kubeconfig)
	must(t, err)
	current := file.Contexts[file.CurrentContext]
	change(file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo])
	content, err := clientcmd.Write(*file)
	must(t, err)
	return writeFile(t, string(content))
}

func TestJoinCluster(t *testing.T) {
	p := startPair(t)
	for _, part := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a refused join leaves nothing", p.refusesBeforeChanging},
		{"with no flag it is a leaf", p.joinsAsLeaf},
		{"only an address and a CA are taken from a kubeconfig", p.takesOnlyTheAddress},
		{"a rejoin changes the uses that it names", p.rejoins},
		{"get and logs", p.looksInside},
		{"a tenant", p.joinsTenant},
		{"two names for one cluster", p.sharesMember},
		{"a leaf that the root cannot reach", p.givesUpLeaf},
		{"unjoin refuses to strand anything", p.refusesToStrand},
		{"unjoin leaves no trace", p.leaves},
	} {
		if !t.Run(part.name, part.run) {
			return
		}
	}
}

func (p pair) refusesBeforeChanging(t *testing.T) {
	kosmosctl(t, "join cluster --name self --kubeconfig", p.rootServer.Kubeconfig).exits(1, "the member and the root are the same cluster")
	kosmosctl(t, "join cluster --name east --kubeconfig", p.rootServer.Kubeconfig, "--host-kubeconfig", p.memberServer.Kubeconfig).exits(1, "does not have Kubenest", "--host-kubeconfig")
	kosmosctl(t, "join cluster --name east --kubeconfig", writeFile(t, "")).exits(1, "no kubeconfig names a member cluster")
	kosmosctl(t, "join cluster --name east --kubeconfig", p.changed(t, func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		server.CertificateAuthorityData, server.InsecureSkipTLSVerify = nil, true
	})).exits(1, "insecure-skip-tls-verify")
	kosmosctl(t, "join cluster --name east --kubeconfig", p.changed(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		user.Impersonate = "visitor"
	})).exits(1, "the member refuses", "an admin of the member")
	p.run(t, "join", "--name east --leaf-model one-to-one").exits(1, "no Node of the member has the label kosmos.io/join=true")
	foreign := &corev1.Secret{ObjectMeta: named(clustertest.Namespace, "cluster-east-credentials")}
	p.root.create(t, foreign)
	p.run(t, "join", "--name east").exits(1, "no join has made it")
	p.root.delete(t, foreign)
	if left := p.traces(t); len(left) > 0 {
		t.Errorf("the member has %q", left)
	}
}

func (p pair) wantUses(t *testing.T, name string, want memberrights.Uses) {
	t.Helper()
	joined := p.cluster(t, name)
	if got := memberrights.UsesOf(joined); got != want || !meta.IsStatusConditionTrue(joined.Status.Conditions, v1alpha1.ConditionReady) {
		t.Errorf("the uses are %+v, want %+v; the conditions are %+v", got, want, joined.Status.Conditions)
	}
	eventually(t, "the rights to fit the uses", func() bool {
		return p.may(t, name, "", "delete nodes") == want.Machines && p.may(t, name, "", "create pods") == want.Tree
	})
}

func (p pair) joinsAsLeaf(t *testing.T) {
	contains(t, p.run(t, "join", "--name east").exits(0, "install -m clustertree"), "east has joined")
	p.wantUses(t, "east", memberrights.Uses{Tree: true})
	contains(t, strings.Join(p.traces(t), "\n"), "serviceimports.multicluster.x-k8s.io", "Namespace kosmos-system")
	account, _ := members.AccountOf(p.credential(t, "east"))
	if !p.may(t, "east", system, "create serviceaccounts/token "+account.Name) || p.may(t, "east", system, "create serviceaccounts/token default") {
		t.Error("the root must get tokens for itself, and for nobody else")
	}
}

func (p pair) takesOnlyTheAddress(t *testing.T) {
	var key []byte
	path := p.changed(t, func(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		server.CertificateAuthority, server.CertificateAuthorityData = writeFile(t, string(server.CertificateAuthorityData)), nil
		key = user.ClientKeyData
		plugin := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"clientCertificateData": %q, "clientKeyData": %q}}`, user.ClientCertificateData, key)
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "cat", Args: []string{writeFile(t, plugin)}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	})
	content, err := os.ReadFile(path)
	must(t, err)
	kosmosctl(t, "join cluster --name east --kubeconfig", writeFile(t, "\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n"))).exits(0)
	secret := fetch(t, p.root, &corev1.Secret{ObjectMeta: named(clustertest.Namespace, p.cluster(t, "east").Spec.CredentialsSecret)})
	stored := string(secret.Data[v1alpha1.KubeconfigKey])
	contains(t, stored, "certificate-authority-data:", "token:")
	lacks(t, stored, "exec:", filepath.Dir(filepath.Dir(path)), "client-key", base64.StdEncoding.EncodeToString(key))

	inner := p.changed(t, func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { server.TLSServerName = "localhost" })
	p.run(t, "join", "--name east --inner-kubeconfig "+inner).exits(0)
	if name := p.credential(t, "east").ServerName; name != "localhost" {
		t.Errorf("the root verifies the name %q, and not the inner kubeconfig's", name)
	}
}

func (p pair) rejoins(t *testing.T) {
	p.run(t, "join", "--name east --enable-machines").exits(0)
	p.wantUses(t, "east", memberrights.Uses{Machines: true, Tree: true})
	p.run(t, "join", "--name east --enable-tree=false").exits(0, "no longer needed")
	p.wantUses(t, "east", memberrights.Uses{Machines: true})
	before := p.credential(t, "east").BearerToken
	p.run(t, "join", "--name east").exits(0)
	p.wantUses(t, "east", memberrights.Uses{Machines: true})
	if p.credential(t, "east").BearerToken == before {
		t.Error("the token is the same")
	}
	p.run(t, "join", "--name east -n other").exits(1, "has joined with the namespace kosmos-system")

	chosen := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "m1", Labels: map[string]string{"kosmos.io/join": "true"}}}
	p.member.create(t, chosen, &corev1.Node{ObjectMeta: named("", "m2")})
	p.run(t, "join", "--name east --leaf-model one-to-one").exits(0)
	p.wantUses(t, "east", memberrights.Uses{Machines: true, Tree: true})
	want := []v1alpha1.LeafModel{{LeafNodeName: "m1", NodeSelector: v1alpha1.LeafNodeSelector{NodeName: "m1"}}}
	if diff := cmp.Diff(want, p.cluster(t, "east").Spec.ClusterTreeOptions.LeafModels); diff != "" {
		t.Error(diff)
	}

	taken := &v1alpha1.Cluster{ObjectMeta: named("", "taken")}
	p.root.create(t, taken)
	must(t, p.root.Status().Patch(t.Context(), taken, client.RawPatch(types.MergePatchType, []byte(`{"status": {"clusterID": "another"}}`))))
	p.run(t, "join", "--name taken").exits(1, "belongs to another cluster")
	p.run(t, "unjoin", "--name taken").exits(1, "belongs to another cluster")
	kosmosctl(t, "unjoin cluster --name taken").exits(0)
}

func simplePod(name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named("default", name), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "none"}}}}
}

func (p pair) looksInside(t *testing.T) {
	p.member.create(t, simplePod("inside", ""))
	contains(t, kosmosctl(t, "get pods --cluster east").exits(0), "inside", "Pending")
	contains(t, kosmosctl(t, "get nodes --cluster east -o name").exits(0), "node/m1\nnode/m2")
	contains(t, kosmosctl(t, "get clusters").exits(0), "east", v1alpha1.RootCluster, "0/2")
	lacks(t, kosmosctl(t, "get pods -A --cluster", v1alpha1.RootCluster).exits(0), "inside")
	kosmosctl(t, "get roles --cluster east").exits(1, "in east:", "only the rights that its uses need")
	kosmosctl(t, "get pods --cluster nowhere").exits(1, "no Cluster or VirtualCluster is called nowhere")
	kosmosctl(t, "logs inside --cluster east --tail 1").exits(0)
	kosmosctl(t, "logs inside --cluster east -c other").exits(1, "container other is not valid for pod inside")
	kosmosctl(t, "logs inside").exits(1, `"inside" not found`)
}

// joinsTenant has the member stand in for a tenant's API server.
func (p pair) joinsTenant(t *testing.T) {
	tenant, namesake := &v1alpha1.VirtualCluster{ObjectMeta: named("default", "demo")}, &v1alpha1.VirtualCluster{ObjectMeta: named("kube-public", "demo")}
	p.root.create(t, tenant, namesake)
	kosmosctl(t, "get pods --cluster demo").exits(1, "Name one of default/demo, kube-public/demo")
	kosmosctl(t, "join cluster --virtual-cluster default/demo").exits(1, "default/demo is not up yet")
	p.root.delete(t, namesake)
	admin, err := os.ReadFile(p.memberServer.Kubeconfig)
	must(t, err)
	for _, name := range []string{"demo-admin-config", "demo-admin-config-clusterip", "copy-admin-config", "copy-admin-config-clusterip"} {
		p.root.create(t, &corev1.Secret{ObjectMeta: named("default", name), Data: map[string][]byte{v1alpha1.KubeconfigKey: admin}})
	}
	contains(t, kosmosctl(t, "get roles -n kube-system --cluster demo").exits(0), "extension-apiserver-authentication-reader")

	before := p.traces(t)
	kosmosctl(t, "join cluster --virtual-cluster demo").exits(0)
	p.wantUses(t, "demo", memberrights.Uses{Tree: true})
	copied := &v1alpha1.VirtualCluster{ObjectMeta: named("default", "copy")}
	p.root.create(t, copied)
	kosmosctl(t, "join cluster --virtual-cluster copy").exits(1, "default/demo has joined as demo", "restored copy")
	p.root.delete(t, copied)
	kosmosctl(t, "unjoin cluster --name demo").exits(0)
	if diff := cmp.Diff(before, p.traces(t)); diff != "" {
		t.Error(diff)
	}
	p.root.delete(t, tenant)
}

func (p pair) sharesMember(t *testing.T) {
	before := p.traces(t)
	p.run(t, "join", "--name twin --enable-machines").exits(1, "has also joined as east")
	p.run(t, "join", "--name twin").exits(0)
	if name := p.cluster(t, "twin").ActualName(); name != "east" {
		t.Errorf("its actual name is %s, want east", name)
	}
	account, _ := members.AccountOf(p.credential(t, "twin"))
	kosmosctl(t, "unjoin cluster --name twin").exits(0, "has removed itself")
	if p.member.has(t, &rbacv1.ClusterRole{ObjectMeta: named("", account.Name)}) {
		t.Error("its ClusterRole is still there")
	}
	p.run(t, "unjoin", "--name twin").exits(0, "namespace kosmos-system stays")
	if diff := cmp.Diff(before, p.traces(t)); diff != "" {
		t.Error(diff)
	}
	contains(t, kosmosctl(t, "get pods --cluster east").exits(0), "inside")
}

// givesUpLeaf takes the tree's part, which is to hold a Cluster until it has cleaned up or may give up.
func (p pair) givesUpLeaf(t *testing.T) {
	p.run(t, "join", "--name lost").exits(0)
	lost := p.cluster(t, "lost")
	patch := func(text string) {
		must(t, p.root.Patch(t.Context(), lost, client.RawPatch(types.MergePatchType, []byte(text))))
	}
	patch(fmt.Sprintf(`{"metadata": {"finalizers": [%q]}}`, v1alpha1.TreeFinalizer))
	p.root.delete(t, &corev1.Secret{ObjectMeta: named(clustertest.Namespace, lost.Spec.CredentialsSecret)})
	eventually(t, "the loss to be reported", func() bool {
		return meta.IsStatusConditionFalse(p.cluster(t, "lost").Status.Conditions, v1alpha1.ConditionReachable)
	})
	p.run(t, "unjoin", "--name lost --wait-time 1").exits(1, "is missing", "With --force they stay there")
	if p.cluster(t, "lost").DeletionTimestamp != nil {
		t.Error("a refusal has deleted it")
	}
	forced := p.run(t, "unjoin", "--name lost --force")
	forced.says(v1alpha1.TreeFinalizer)
	if p.cluster(t, "lost").Annotations[v1alpha1.AnnotationAbandon] != "true" {
		t.Error("the tree is not told to give up")
	}
	patch(`{"metadata": {"finalizers": null}}`)
	forced.exits(0)
}

func (p pair) refusesToStrand(t *testing.T) {
	lent := occupiedMachine("m1.east")
	lent.Spec.HomeCluster = "east"
	hosted := &v1alpha1.VirtualCluster{ObjectMeta: named("default", "hosted")}
	leaf := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "m1", Labels: map[string]string{v1alpha1.LeafNode: "true"}, Annotations: map[string]string{v1alpha1.AnnotationOwnedByCluster: "east"},
	}}
	pod, elsewhere := simplePod("web", "m1"), simplePod("elsewhere", "n1")
	p.root.create(t, lent, occupiedMachine("n2"), hosted, leaf, pod, elsewhere)
	hosted.Status.Host = "east"
	must(t, p.root.Status().Update(t.Context(), hosted))

	p.root.create(t, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "old-retained", Labels: map[string]string{v1alpha1.LabelRetainedFrom: "old"}},
		StringData: map[string]string{"cluster.json": `{"metadata": {"namespace": "default", "name": "old"}, "status": {"host": "east", "pinned": {}}}`},
	})
	p.run(t, "unjoin", "--name east").exits(1, "the retained data of default/old.")
	p.run(t, "unjoin", "--name east").exits(1, "away: m1.east (lent to team/demo).", "VirtualClusters: default/hosted.", "Nodes: default/web.", "--force")
	p.run(t, "join", "--name east --enable-machines=false").exits(1, "m1.east")
	p.run(t, "join", "--name east --enable-tree=false").exits(1, "default/web")
	p.run(t, "join", "--name east --leaf-model one-to-all").exits(1, "would remove leaf Nodes on which pods run: default/web")
	p.run(t, "join", "--name east --leaf-model one-to-one").exits(0)
	p.wantUses(t, "east", memberrights.Uses{Machines: true, Tree: true})
	kosmosctl(t, "uninstall").exits(1, "other clusters are still joined: east")
}

func (p pair) leaves(t *testing.T) {
	pooled := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "m3", Labels: map[string]string{v1alpha1.LabelNodeState: "free"}}}
	borrowed := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "m4", Labels: map[string]string{v1alpha1.LabelNodeState: "occupied"}}}
	p.member.create(t, pooled, borrowed)
	otherRoot := memberrights.Grant{RootID: "another", Cluster: "east", Namespace: system}
	must(t, otherRoot.Give(t.Context(), p.member, memberrights.Uses{Tree: true}))
	p.run(t, "unjoin", "--name east --force").exits(0, "what the root has in east stays there", "node-agent uninstall")
	contains(t, strings.Join(p.traces(t), "\n"), "ClusterRoleBinding "+otherRoot.Account().Name, "serviceimports", "Namespace kosmos-system")

	must(t, otherRoot.Revoke(t.Context(), p.member))
	p.run(t, "unjoin", "--name east").exits(0)
	if labels := fetch(t, p.member, pooled).Labels; len(labels) > 0 {
		t.Errorf("the member's Node has the labels %v", labels)
	}
	if len(fetch(t, p.member, borrowed).Labels) == 0 {
		t.Error("a machine that is lent to the member has lost its label")
	}
	if left := p.traces(t); len(left) > 0 {
		t.Errorf("the member still has %q", left)
	}
	if p.root.has(t, &v1alpha1.Cluster{ObjectMeta: named("", "east")}) || p.root.has(t, &corev1.Secret{ObjectMeta: named(clustertest.Namespace, "cluster-east-credentials")}) {
		t.Error("the root still has the Cluster or its Secret")
	}
}

func TestWrongUsageWithClusters(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"join cluster --name east":                                                      "either --kubeconfig",
		"join cluster --kubeconfig f":                                                   "--name is required",
		"join cluster --kubeconfig f --name East":                                       "lower-case",
		"join cluster --kubeconfig f --name kosmos-control-cluster":                     "the root itself",
		"join cluster --kubeconfig f --name east --network-type mesh":                   "gateway or p2p",
		"join cluster --kubeconfig f --name east --ip-family 6":                         "all, ipv4 or ipv6",
		"join cluster --kubeconfig f --name east --pod-cidr 10.0.0.1":                   "not a range",
		"join cluster --kubeconfig f --name east --enable-all --enable-link=false":      "neither can be turned off",
		"join cluster --kubeconfig f --name east --global-cidr 10.0.0.0/16=10.1.0.0/17": "differ in size",
		"join cluster --kubeconfig f --name east --version v1":                          "the root's version",
		"join cluster --kubeconfig f --name east --root-flag":                           "not needed",
		"join cluster --kubeconfig f --name east --leaf-model many":                     "one-to-one",
		"join cluster --kubeconfig f --virtual-cluster demo":                            "either --kubeconfig",
		"join cluster --virtual-cluster demo --enable-machines":                         "takes no --enable-machines",
		"join cluster --virtual-cluster a/b/c":                                          "NAMESPACE/NAME",
		"join cluster --context c --name e --leaf-model one-to-one -n Upper":            "--namespace",
		"join cluster --context c --name e --leaf-model one-to-one --enable-tree=0":     "exclude each other",
		"unjoin cluster": "--name is required",
		"unjoin cluster --name east --wait-time 0": "must be positive",
		"logs":                       "needs either a POD",
		"logs web -l a=b":            "needs either a POD",
		"logs web --since-time noon": "--since-time",
		"logs web --tail -2":         "--tail",
	} {
		t.Run(line, func(t *testing.T) { kosmosctl(t, line).exits(2, want) })
	}
}
