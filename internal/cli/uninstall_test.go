package cli_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongUninstall(t *testing.T) {
	h := startHost(t, apitest.WithoutCRDs())
	node := &corev1.Node{ObjectMeta: named("", "n2")}
	node.Labels = map[string]string{v1alpha1.LabelNodeState: "free", "zone": "a"}
	borrowed := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "borrowed", Labels: map[string]string{v1alpha1.LabelNodeState: "occupied"}}}
	h.create(t, defaultClass(), node, borrowed)
	kosmosctl(t, "install --wait-time 0").exits(0)

	madeByOperator := []client.Object{
		&corev1.Secret{ObjectMeta: named(system, agentapi.CAConfigMap)},
		&corev1.ConfigMap{ObjectMeta: named(system, agentapi.CAConfigMap)},
		&coordinationv1.Lease{ObjectMeta: named(system, "operator")},
	}
	pod, foreign := operatorPod(t, h), &corev1.Secret{ObjectMeta: named(system, "registry-login")}
	foreign.Labels = pod.Labels // a label does not make it Kubenest's
	h.create(t, madeByOperator...)
	h.create(t, pod, foreign, &corev1.ServiceAccount{ObjectMeta: named(system, "default")}, &corev1.ConfigMap{ObjectMeta: named(system, "kube-root-ca.crt")})
	installed := chartObjects(t, h)

	t.Run("refuses while something needs Kubenest", func(t *testing.T) {
		tenant := &v1alpha1.VirtualCluster{ObjectMeta: named("default", "demo")}
		lent, held, away := occupiedMachine("n3"), machine("n4"), machine("n5")
		held.Spec.Hold = true
		h.create(t, tenant, lent, held, away, machine("n2"))
		away.Status.Departure = &v1alpha1.Departure{Epoch: 1}
		must(t, h.Status().Update(t.Context(), away))

		kosmosctl(t, "uninstall").exits(1, "VirtualClusters still exist: default/demo", "n3 (lent to team/demo), n4 (held), n5 (not back yet)")
		h.delete(t, tenant)
		kosmosctl(t, "uninstall").exits(1, "machines are still away")
		h.delete(t, lent, held, away)
		account := &v1alpha1.CloudAccount{ObjectMeta: metav1.ObjectMeta{Name: "prod", Finalizers: []string{v1alpha1.Finalizer}}}
		account.Spec.CredentialsSecret, account.Spec.Alibaba = "keys", &v1alpha1.AlibabaAccount{Region: "r", VPCID: "vpc-a", VSwitchID: "vsw-a"}
		h.create(t, account)
		kosmosctl(t, "uninstall").exits(1, "CloudAccount prod still holds things of deleted clusters")
		account.Finalizers = nil
		must(t, h.Update(t.Context(), account))
		kosmosctl(t, "uninstall -n default").exits(1, "Pass -n kosmos-system")
	})

	t.Run("dry run", func(t *testing.T) {
		plan := kosmosctl(t, "uninstall --dry-run").exits(0)
		lacks(t, plan, "from Node borrowed")
		contains(t, plan,
			"delete Deployment kosmos-system/virtual-cluster-operator\n", "delete CustomResourceDefinition globalnodes.kosmos.io\n",
			"delete Lease kosmos-system/operator\n", "from Node n2")
		if diff := cmp.Diff(installed, chartObjects(t, h)); diff != "" {
			t.Errorf("a refusal or a dry run changed the host:\n%s", diff)
		}
	})

	t.Run("stops the operator first", func(t *testing.T) {
		uninstall := kosmosctl(t, "uninstall")
		eventually(t, "the Deployment to go", func() bool { return !h.has(t, operator(system)) })
		uninstall.interrupt()
		uninstall.exits(1)
		if left := chartObjects(t, h); len(left) != len(installed)-1 {
			t.Errorf("while the operator's pod runs, only %v are left", left)
		}
	})

	t.Run("removes the rest and spares what is not its own", func(t *testing.T) {
		h.delete(t, pod)
		kosmosctl(t, "uninstall").exits(0, "it also holds Secret registry-login.", "node-agent uninstall")
		if left := chartObjects(t, h); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
		for _, object := range madeByOperator {
			if h.has(t, object) {
				t.Errorf("left behind: %T", object)
			}
		}
		if diff := cmp.Diff(map[string]string{"zone": "a"}, fetch(t, h, &corev1.Node{ObjectMeta: named("", "n2")}).Labels); diff != "" {
			t.Errorf("the Node's labels (-want +got):\n%s", diff)
		}
		if fetch(t, h, &corev1.Namespace{ObjectMeta: named("", system)}).DeletionTimestamp != nil {
			t.Error("the namespace was deleted with someone's Secret in it")
		}
	})

	t.Run("removes its namespace once that is empty", func(t *testing.T) {
		h.delete(t, foreign)
		uninstall := kosmosctl(t, "uninstall")
		namespace := &corev1.Namespace{ObjectMeta: named("", system)}
		eventually(t, "the namespace's deletion", func() bool { return fetch(t, h, namespace).DeletionTimestamp != nil })
		kosmosctl(t, "install").exits(1, "is being deleted")
		namespace.Spec.Finalizers = nil
		must(t, h.SubResource("finalize").Update(t.Context(), namespace))
		uninstall.exits(0, "✓ Removing the namespace")
		kosmosctl(t, "uninstall").exits(0, "nothing to remove")
	})

	t.Run("spares a namespace that it did not make", func(t *testing.T) {
		namespace := &corev1.Namespace{ObjectMeta: named("", "mine")}
		h.create(t, namespace)
		kosmosctl(t, "install -n mine --wait-time 0").exits(0)
		kosmosctl(t, "uninstall -n mine").exits(0, "did not create it")
		if fetch(t, h, namespace).DeletionTimestamp != nil {
			t.Error("the namespace was deleted")
		}
	})
}
