package cli_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func cluster(namespace, name string) *v1alpha1.VirtualCluster {
	return &v1alpha1.VirtualCluster{ObjectMeta: named(namespace, name)}
}

// observe writes the status that the operator would for the present spec.
func observe(t *testing.T, h testHost, vc *v1alpha1.VirtualCluster, reason string, trueConditions ...string) {
	t.Helper()
	fetch(t, h, vc).Status = v1alpha1.VirtualClusterStatus{ObservedGeneration: vc.Generation, Reason: reason}
	for _, condition := range trueConditions {
		vc.Status.Conditions = append(vc.Status.Conditions, metav1.Condition{
			Type: condition, Status: metav1.ConditionTrue, Reason: "Test", Message: reason, ObservedGeneration: vc.Generation, LastTransitionTime: metav1.Now(),
		})
	}
	must(t, h.Status().Update(t.Context(), vc))
}

func TestClusters(t *testing.T) {
	h := startHost(t)
	t.Run("create", func(t *testing.T) { testCreate(t, h) })
	t.Run("waits that end badly", func(t *testing.T) { testFailedWaits(t, h) })
	t.Run("scale", func(t *testing.T) { testScale(t, h) })
	t.Run("migrate", func(t *testing.T) { testMigrate(t, h) })
	t.Run("get", func(t *testing.T) { testGet(t, h) })
	t.Run("get kubeconfig", func(t *testing.T) { testGetKubeconfig(t, h) })
	t.Run("delete", func(t *testing.T) { testDelete(t, h) })
	t.Run("forbidden", func(t *testing.T) {
		for _, line := range []string{"get vc", "get pods", "create vc demo", "delete vc demo", "node free n2", "install", "uninstall"} {
			kosmosctl(t, line+" --as nobody").exits(1, `User "nobody" cannot`, "Ask an admin")
		}
	})
}

func testCreate(t *testing.T, h testHost) {
	create := kosmosctl(t, "create virtualcluster demo -n team --nodes 2 -l gpu=true,zone!=b --kubernetes-version 1.33.2 --expose nodeport --etcd-replicas 1")
	vc := fetch(t, h, cluster("team", "demo"))
	want := v1alpha1.VirtualClusterSpec{
		KubernetesVersion: "v1.33.2",
		PromotePolicies: []v1alpha1.PromotePolicy{{NodeCount: 2, LabelSelector: &metav1.LabelSelector{
			MatchLabels:      map[string]string{"gpu": "true"},
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "zone", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"b"}}},
		}}},
		ReturnPolicy:     v1alpha1.ReturnReuse,
		Datastore:        v1alpha1.Datastore{Replicas: 1},
		KubeInKubeConfig: v1alpha1.KubeInKubeConfig{APIServerServiceType: v1alpha1.ExposureNodePort},
	}
	if diff := cmp.Diff(want, vc.Spec); diff != "" {
		t.Errorf("spec (-want +got):\n%s", diff)
	}

	observe(t, h, vc, "the API server\x1b[2J is starting", v1alpha1.ConditionEtcdReady)
	create.says("✓ etcd")
	create.says("the API server [2J is starting")
	lacks(t, create.stderr.String(), "✓ Control plane", "\x1b")
	observe(t, h, vc, "", v1alpha1.ConditionReady)
	if got := create.exits(0, "✓ Ready", "kosmosctl get kubeconfig demo -n team"); got != "virtualcluster.kosmos.io/demo created\n" {
		t.Errorf("stdout is %q", got)
	}

	contains(t, kosmosctl(t, "create vc balanced --expose loadbalancer --wait=false -o yaml").exits(0), "apiServerServiceType: loadBalancer")
	contains(t, kosmosctl(t, "create vc away --host east --wait=false -o jsonpath={.spec.host}").exits(0), `{"name":"east"}`)
	contains(t, kosmosctl(t, "create vc zoned --host-selector zone=b --wait=false -o jsonpath={.spec.host}").exits(0), `{"selector":{"matchLabels":{"zone":"b"}}}`)
	contains(t, kosmosctl(t, "create vc anywhere --host-selector= --wait=false -o jsonpath={.spec.host}").exits(0), `{"selector":{}}`)
	kosmosctl(t, "create vc away --host https://east").exits(2, "--host takes the name of a Cluster")
	kosmosctl(t, "create vc away --host-selector a=(").exits(2, "--host-selector")
	kosmosctl(t, "create vc demo -n team").exits(1, "already exists", "scale vc demo -n team")
	kosmosctl(t, "create vc old -n stray --kubernetes-version v1.20.0").exits(1, "spec.kubernetesVersion")
	if h.has(t, &corev1.Namespace{ObjectMeta: named("", "stray")}) {
		t.Error("a refused cluster left its namespace behind")
	}
}

func testFailedWaits(t *testing.T, h testHost) {
	kosmosctl(t, "create vc slow --timeout 100ms").exits(1, "✗ etcd", "timed out after 100ms while waiting for the condition EtcdReady of default/slow")

	interrupted := kosmosctl(t, "create vc impatient")
	interrupted.says("has not seen the change")
	interrupted.interrupt()
	interrupted.exits(1, "interrupted while waiting", "The operator carries on")

	deleted := kosmosctl(t, "create vc doomed")
	h.delete(t, fetch(t, h, cluster("default", "doomed")))
	deleted.exits(1, "there is no VirtualCluster doomed")

	stalled := kosmosctl(t, "create vc greedy --nodes 9")
	observe(t, h, cluster("default", "greedy"), "9 machines are wanted and 2 are free", v1alpha1.ConditionEtcdReady, v1alpha1.ConditionControlPlaneReady, v1alpha1.ConditionStalled)
	stalled.exits(1, "✗ Machines", "is stalled: 9 machines are wanted and 2 are free", "continues by itself")

	paused := cluster("default", "paused")
	paused.Spec.Paused = true
	h.create(t, paused)
	kosmosctl(t, "scale vc paused --nodes 1").exits(1, "spec.paused")
}

func testScale(t *testing.T, h testHost) {
	vc := cluster("default", "elastic")
	h.create(t, vc)
	policiesAre := func(want ...v1alpha1.PromotePolicy) {
		t.Helper()
		if diff := cmp.Diff(want, fetch(t, h, vc).Spec.PromotePolicies); diff != "" {
			t.Errorf("policies (-want +got):\n%s", diff)
		}
	}

	observe(t, h, vc, "", v1alpha1.ConditionReady)
	scale := kosmosctl(t, "scale vc elastic --nodes 2")
	scale.says("has not seen the change") // Ready of the old spec does not count
	observe(t, h, vc, "", v1alpha1.ConditionReady)
	scale.exits(0)
	policiesAre(v1alpha1.PromotePolicy{NodeCount: 2})

	kosmosctl(t, "scale vc elastic --nodes 0 --wait=false").exits(0)
	policiesAre(v1alpha1.PromotePolicy{})

	gpu := &metav1.LabelSelector{MatchLabels: map[string]string{"gpu": "true"}}
	vc.Spec.PromotePolicies = []v1alpha1.PromotePolicy{{NodeCount: 1}, {NodeCount: 2, LabelSelector: gpu}}
	must(t, h.Update(t.Context(), vc))
	kosmosctl(t, "scale vc elastic --nodes 5").exits(2, "--policy 1  (nodeCount 2, selector gpu=true)")
	kosmosctl(t, "scale vc elastic --nodes 5 --policy 2").exits(2, "--policy 0")
	kosmosctl(t, "scale vc elastic --nodes 5 --policy 1 --wait=false").exits(0)
	policiesAre(v1alpha1.PromotePolicy{NodeCount: 1}, v1alpha1.PromotePolicy{NodeCount: 5, LabelSelector: gpu})
}

func testGet(t *testing.T, h testHost) {
	red := cluster("shop", "red")
	red.Labels = map[string]string{"colour": "red"}
	h.create(t, &corev1.Namespace{ObjectMeta: named("", "shop")}, red, cluster("shop", "blue"))

	table := kosmosctl(t, "get vc -A -l colour=red").exits(0)
	contains(t, table, "NAMESPACE", "ENDPOINT", "shop", "red")
	lacks(t, table, "blue")
	contains(t, kosmosctl(t, "-n shop get virtualclusters blue -o jsonpath={.spec.returnPolicy}").exits(0), "Reuse")
	contains(t, kosmosctl(t, "get ns shop -o yaml").exits(0), "kind: Namespace")
	kosmosctl(t, "get vc absent").exits(1, "not found")
	kosmosctl(t, "get gizmos").exits(1, "gizmos")
	contains(t, kosmosctl(t, "__complete delete vc -n shop", "").exits(0), "blue\nred\n")
	contains(t, kosmosctl(t, "__complete get vc -n shop r").exits(0), "red\n")

	watch := kosmosctl(t, "get vc -n shop -w")
	eventually(t, "the watch to list", func() bool { return watch.stdout.String() != "" })
	watch.interrupt()
	<-watch.done
}

func testGetKubeconfig(t *testing.T, h testHost) {
	kosmosctl(t, "get kubeconfig keyed").exits(1, "there is no VirtualCluster keyed")
	h.create(t, cluster("default", "keyed"))
	kosmosctl(t, "get kubeconfig keyed --wait=false").exits(1, "keyed-admin-config")

	get := kosmosctl(t, "get kubeconfig keyed")
	get.says("has not seen the change")
	const kubeconfig = "kind: Config\n"
	h.create(t, &corev1.Secret{ObjectMeta: named("default", "keyed-admin-config"), StringData: map[string]string{"kubeconfig": kubeconfig}})
	for _, got := range []string{get.exits(0), kosmosctl(t, "get kubeconfig keyed --wait=false").exits(0)} {
		if got != kubeconfig {
			t.Errorf("stdout is %q", got)
		}
	}
}

func testDelete(t *testing.T, h testHost) {
	vc := cluster("default", "spent")
	vc.Finalizers = []string{v1alpha1.Finalizer}
	h.create(t, vc)

	contains(t, kosmosctl(t, "delete vc spent --wait=false").exits(0), "is being deleted")
	kosmosctl(t, "scale vc spent --nodes 1").exits(1, "is being deleted")
	observe(t, h, vc, "returning n2")
	deletion := kosmosctl(t, "delete vc spent")
	deletion.says("returning n2")
	vc.Finalizers = nil
	must(t, h.Update(t.Context(), vc))
	contains(t, deletion.exits(0), "spent deleted")
	kosmosctl(t, "delete vc spent").exits(1, "there is no VirtualCluster spent")
}
