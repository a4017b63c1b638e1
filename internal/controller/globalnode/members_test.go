package globalnode_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongMachinesOfAMember(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	t.Run("each machine gets a GlobalNode", w.testRegistration)
	t.Run("what keeps a machine is looked for in its home", w.testLendability)
	t.Run("namesakes serve one tenant, and each goes home", w.testNamesakes)
	t.Run("a home that is cut off holds up only its own", w.testCutOff)
	t.Run("a second name for the member lends nothing", w.testDuplicate)
	t.Run("GlobalNodes go when their home stops lending", w.testRetirement)
}

func (w *world) testRegistration(t *testing.T) {
	leaf := metav1.ObjectMeta{Name: "leaf", Labels: map[string]string{v1alpha1.LeafNode: "true"}}
	w.addNode(t, w.Root, leaf)
	w.addNode(t, w.Member, leaf)
	w.addNode(t, w.Member, metav1.ObjectMeta{Name: "borrowed", Annotations: map[string]string{v1alpha1.AnnotationGlobalNode: "borrowed"}})
	w.addNode(t, w.Root, named("a.east"))
	w.says(t, "a.east", v1alpha1.ConditionReady, "InHost", "the host")
	w.addNode(t, w.Member, metav1.ObjectMeta{Name: "a", Labels: map[string]string{v1alpha1.LabelHomeCluster: v1alpha1.RootCluster}})

	spec := w.says(t, pool.Names("east", "a")[1], v1alpha1.ConditionReady, "InHost", "Cluster east").Spec
	if spec.HomeCluster != "east" || spec.NodeName != "a" || spec.State != v1alpha1.NodeReserved || spec.Labels[v1alpha1.LabelHomeCluster] != "east" {
		t.Errorf("the member's machine is %+v", spec)
	}
	var all v1alpha1.GlobalNodeList
	if must(t, w.Root.Client.List(t.Context(), &all)); len(all.Items) != 2 {
		t.Errorf("want only those two, and there are %+v", all.Items)
	}
}

func (w *world) testLendability(t *testing.T) {
	ours, theirs := w.addMachine(t, w.Root, "b", "b"), w.addMachine(t, w.Member, "b", "b.east")
	volume := &corev1.PersistentVolume{ObjectMeta: named("disk"), Spec: corev1.PersistentVolumeSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		ClaimRef:               &corev1.ObjectReference{Namespace: "default", Name: "data"},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"b"}}},
		}}}},
	}}
	theirs.change(func(status *agentapi.Status) { status.Renames = false })
	w.says(t, theirs.name, v1alpha1.ConditionLendable, "AgentTooOld", "join token b.east")
	must(t, w.Member.Client.Create(t.Context(), volume))
	w.says(t, theirs.name, v1alpha1.ConditionLendable, "HoldsLocalVolume", "disk of Cluster east")
	node := &corev1.Node{ObjectMeta: named("b")}
	treetest.Change(t, w.Member, node, func() { node.Labels[controlPlaneLabel] = "" })
	w.says(t, theirs.name, v1alpha1.ConditionLendable, "ControlPlaneNode", "Cluster east")

	ours.change(func(status *agentapi.Status) { status.Renames, status.AgentVersion = false, "old" })
	record := &v1alpha1.GlobalNode{ObjectMeta: named(ours.name)}
	treetest.Until(t, w.Root, record, "the root's is looked at again", func() bool { return record.Status.AgentVersion == "old" })
	w.says(t, ours.name, v1alpha1.ConditionLendable, "Lendable")
}

func (w *world) testNamesakes(t *testing.T) {
	ours, theirs := w.addMachine(t, w.Root, "n2", "n2"), w.addMachine(t, w.Member, "n2", "n2.east")
	daemons := metav1.NewControllerRef(&metav1.ObjectMeta{Name: "gone", UID: "gone"}, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
	bystander, evicted := addPod(t, w.Root, "web", "n2"), addPod(t, w.Member, "web", "n2", *daemons)

	theirs.claim(t)
	treetest.Until(t, w.Member, evicted, "the member's pod is evicted", func() bool { return evicted.DeletionTimestamp != nil })
	must(t, w.Member.Client.Delete(t.Context(), evicted, client.GracePeriodSeconds(0)))
	order := theirs.arrive(t)
	treetest.Gone(t, w.Member, &corev1.Node{ObjectMeta: named("n2")})
	namesake := &corev1.Node{ObjectMeta: named("n2")}
	must(t, w.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(namesake), namesake))
	if must(t, w.Root.Client.Get(t.Context(), client.ObjectKeyFromObject(bystander), bystander)); bystander.DeletionTimestamp != nil || namesake.Spec.Unschedulable {
		t.Error("the root's n2 was drained too")
	}
	must(t, w.Root.Client.Delete(t.Context(), bystander, client.GracePeriodSeconds(0)))
	ours.claim(t)
	wantIdentity(t, order, "n2.east", "n2.east")
	wantIdentity(t, ours.arrive(t), "", "n2")
	for name, home := range map[string]string{"n2": v1alpha1.RootCluster, "n2.east": "east"} {
		if labels := report(t, w.Tenant, name).Labels; labels[corev1.LabelHostname] != name || labels[v1alpha1.LabelHomeCluster] != home || labels["owner"] != name {
			t.Errorf("in the tenant %s has %v", name, labels)
		}
	}

	for _, m := range []machine{theirs, ours} {
		m.giveUp(t)
		if labels := m.comeBack(t).Labels; labels["owner"] != m.name || labels[corev1.LabelHostname] != "n2" || labels[v1alpha1.LabelHomeCluster] != "" {
			t.Errorf("at home %s has %v", m.name, labels)
		}
	}
}

func wantIdentity(t *testing.T, order agentapi.JoinRequest, rename, node string) {
	t.Helper()
	if order.Tenant.NodeName != rename {
		t.Errorf("%s is told to become %q", node, order.Tenant.NodeName)
	}
	for _, content := range [][]byte{order.ClientCertificate, order.Tenant.ServingCertificate} {
		certificates, err := cert.ParseCertsPEM(content)
		if must(t, err); certificates[0].Subject.CommonName != "system:node:"+node {
			t.Errorf("%s has a certificate for %s", node, certificates[0].Subject)
		}
	}
}

func (w *world) testCutOff(t *testing.T) {
	lent, draining, idle := w.addMachine(t, w.Member, "c", "c.east"), w.addMachine(t, w.Member, "d", "d.east"), w.addMachine(t, w.Member, "e", "e.east")
	ours := w.addMachine(t, w.Root, "c", "c")
	lent.claim(t)
	lent.arrive(t)
	addPod(t, w.Member, "slow", "d")
	draining.claim(t)
	w.says(t, draining.name, v1alpha1.ConditionReady, "Draining")

	w.Link.Cut()
	defer w.Link.Mend()
	ours.claim(t)
	ours.arrive(t)
	w.says(t, idle.name, v1alpha1.ConditionLendable, "HostUnreachable", "Cluster east")
	w.says(t, lent.name, v1alpha1.ConditionReady, "InTenant")
	lent.giveUp(t)
	lent.awaitIn(t, agentapi.NoCluster)
	for _, m := range []machine{lent, draining} {
		// That it says so tells that the tenant is rid of it.
		if record := w.says(t, m.name, v1alpha1.ConditionLendable, "HostUnreachable"); !record.Away() {
			t.Errorf("%s counts as back: %+v", m.name, record)
		}
		w.says(t, m.name, v1alpha1.ConditionMoving, "HostUnreachable", "Cluster east")
	}

	w.Link.Mend()
	lent.comeBack(t)
	w.says(t, idle.name, v1alpha1.ConditionLendable, "Lendable")
	w.says(t, draining.name, v1alpha1.ConditionLendable, "Lendable")
	if report(t, w.Member, "d").Spec.Unschedulable {
		t.Error("the machine that never left is still cordoned")
	}
}

func (w *world) testDuplicate(t *testing.T) {
	twin := w.join(t, "twin")
	record := w.says(t, "b.twin", v1alpha1.ConditionReady, "InHost")
	treetest.Change(t, w.Root, twin, func() {
		condition.Set(&twin.Status.Conditions, twin.Generation, v1alpha1.ConditionMachinesReady, false, "Duplicate", "")
	}, "status")
	treetest.Gone(t, w.Root, record)
	must(t, w.Root.Client.Delete(t.Context(), twin))
}

func (w *world) testRetirement(t *testing.T) {
	lent, idle := w.addMachine(t, w.Member, "f", "f.east"), w.addMachine(t, w.Member, "g", "g.east")
	lent.claim(t)
	lent.arrive(t)
	east := &v1alpha1.Cluster{ObjectMeta: named("east")}
	treetest.Change(t, w.Root, east, func() { east.Finalizers = []string{v1alpha1.ClusterFinalizer} })
	must(t, w.Root.Client.Delete(t.Context(), east))
	treetest.Gone(t, w.Root, &v1alpha1.GlobalNode{ObjectMeta: named(idle.name)})
	if labels := report(t, w.Member, idle.node).Labels; labels[v1alpha1.LabelNodeState] != "" {
		t.Errorf("its Node keeps %v", labels)
	}
	w.says(t, lent.name, v1alpha1.ConditionReady, "InTenant")
	lent.giveUp(t)
	lent.rejoin(t)
	treetest.Gone(t, w.Root, &v1alpha1.GlobalNode{ObjectMeta: named(lent.name)})
	w.says(t, "a.east", v1alpha1.ConditionReady, "InHost")
}
