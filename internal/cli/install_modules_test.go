package cli_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func treeManager() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(system, chart.Tree)}
}

func treeCommand(t *testing.T, h testHost) string {
	container := fetch(t, h, treeManager()).Spec.Template.Spec.Containers[0]
	return container.Image + " " + strings.Join(container.Args, " ")
}

func TestLongModules(t *testing.T) {
	h := startHost(t, apitest.WithoutCRDs())
	must(t, apiextensionsv1.AddToScheme(h.Scheme()))
	h.create(t, defaultClass())
	kosmosctl(t, "install --wait-time 0 --version v9").exits(0)

	t.Run("bad settings change nothing", func(t *testing.T) {
		kosmosctl(t, "install --set clusterTree.replicas=2").exits(1, "Add -m clustertree")
		kosmosctl(t, "install -m clustertree --set clusterTree.replicas=true").exits(1, "replicas")
		kosmosctl(t, "install -m clustertree --set clusterTree.reservedNamespaces=Upper").exits(1, "reservedNamespaces")
		kosmosctl(t, "uninstall -m clustertree").exits(0, "nothing to remove")
	})

	t.Run("a module is added at the installed version, and kept", func(t *testing.T) {
		kosmosctl(t, "install --wait-time 0 -m all --set clusterTree.directClusterService=true --set clusterTree.autoMCSPrefixes=a,b").exits(0)
		contains(t, treeCommand(t, h), "/kubenest-clustertree:v9 ", "--direct-cluster-service --auto-mcs-prefix=a --auto-mcs-prefix=b")
		if !h.has(t, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", "serviceexports.multicluster.x-k8s.io")}) {
			t.Error("the host has no ServiceExports")
		}
		kosmosctl(t, "install --wait-time 0 --version v10 --set clusterTree.autoMCSPrefixes=").exits(0, "the module clustertree and its settings")
		contains(t, treeCommand(t, h), "/kubenest-clustertree:v10 ", "--direct-cluster-service")
		lacks(t, treeCommand(t, h), "--auto-mcs-prefix")
	})

	t.Run("the tree is removed", func(t *testing.T) { testTreeRemoval(t, h) })

	t.Run("Kosmos's module is left alone", func(t *testing.T) {
		foreign := fetch(t, h, operator(system))
		foreign.ObjectMeta = named(system, chart.Tree)
		h.create(t, foreign)
		kosmosctl(t, "install -m clustertree").exits(1, "is not Kubenest's")
		kosmosctl(t, "uninstall -m clustertree").exits(0, "nothing to remove")
		h.delete(t, foreign)
	})

	t.Run("modules go with Kubenest", func(t *testing.T) {
		kosmosctl(t, "install --wait-time 0 -m clustertree,scheduler").exits(0)
		plan := kosmosctl(t, "uninstall --dry-run").exits(0)
		contains(t, plan, "delete Deployment kosmos-system/"+chart.Tree, "delete ClusterRole "+chart.Tree, "delete Namespace kosmos-system")
	})
}

func testTreeRemoval(t *testing.T, h testHost) {
	leaf := func(name string) (*v1alpha1.Cluster, *corev1.Node) {
		cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{v1alpha1.TreeFinalizer}}}
		cluster.Spec.ClusterTreeOptions = &v1alpha1.ClusterTreeOptions{}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kosmos-" + name,
			Labels: map[string]string{v1alpha1.LeafNode: "true", v1alpha1.LabelCluster: name}, Annotations: map[string]string{v1alpha1.AnnotationOwnedByCluster: name}}}
		h.create(t, cluster, node)
		return cluster, node
	}
	cluster, node := leaf("east")
	pod := &corev1.Pod{ObjectMeta: named("default", "web"), Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "web", Image: "web"}}}}
	h.create(t, pod)
	kosmosctl(t, "uninstall -m clustertree").exits(1, "pods still run on leaf Nodes: default/web")
	kosmosctl(t, "uninstall -m clustertree --force").exits(1, "pods still run")
	must(t, h.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	kosmosctl(t, "uninstall -m clustertree").exits(1, "cannot clean up in east", "--force")

	manager := fetch(t, h, treeManager())
	manager.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	must(t, h.Status().Update(t.Context(), manager))
	withdrawn := func() bool {
		found := fetch(t, h, &v1alpha1.Cluster{ObjectMeta: named("", cluster.Name)})
		return metav1.HasAnnotation(found.ObjectMeta, v1alpha1.AnnotationTreeWithdrawn)
	}
	uninstall := kosmosctl(t, "uninstall -m clustertree")
	eventually(t, "the tree to be told", withdrawn)
	uninstall.interrupt()
	uninstall.exits(1, "puts the leaf Nodes back")
	kosmosctl(t, "install --wait-time 0").exits(0)
	if withdrawn() {
		t.Error("an install leaves the tree withdrawn")
	}

	kosmosctl(t, "uninstall -m all --force").exits(0, "The module is removed")
	kosmosctl(t, "install --wait-time 0").exits(0)
	got := []bool{h.has(t, treeManager()), h.has(t, &rbacv1.ClusterRole{ObjectMeta: named("", chart.Tree)}), h.has(t, node), len(fetch(t, h, cluster).Finalizers) > 0, h.has(t, operator(system))}
	if diff := cmp.Diff([]bool{false, false, false, false, true}, got); diff != "" {
		t.Errorf("the Deployment, the role, the Node, the finalizer and the operator (-want +got):\n%s", diff)
	}
	h.delete(t, cluster)
}
