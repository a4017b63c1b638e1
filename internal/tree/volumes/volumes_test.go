package volumes_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/internal/tree/volumes"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOneWayStorageIsRefused(t *testing.T) {
	t.Setenv("USE-ONEWAY-STORAGE", "true")
	if _, err := volumes.New(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "USE-ONEWAY-STORAGE") {
		t.Errorf("got %v", err)
	}
}

func perNode(c *v1alpha1.Cluster) {
	c.Spec.ClusterTreeOptions.LeafModels = []v1alpha1.LeafModel{{NodeSelector: v1alpha1.LeafNodeSelector{NodeName: "a"}}, {NodeSelector: v1alpha1.LeafNodeSelector{NodeName: "b"}}}
}

func TestVolumes(t *testing.T) {
	w := start(t)
	w.Join(t, "m", perNode)
	w.Run()
	w.Await(t, "m", "Ready")
	t.Run("the root's provisioners are kept off", w.testGuard)
	t.Run("claims", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"a pod returns to its volume, which grows and goes with its claim": w.testLife,
			"the member's own claim is left alone":                             w.testOwnClaim,
			"what the member cannot provision is refused":                      w.testRefusals,
			"retained data can be taken over":                                  w.testRetain,
			"a lost volume is not replaced by an empty one":                    w.testLoss,
			"an ephemeral volume has one claim":                                w.testEphemeral,
		} {
			t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
		}
	})
	t.Run("data outlasts an outage, an unjoin and other leaf modes", w.testAbsence)
}

func (w world) testGuard(t *testing.T) {
	call := func(claim *corev1.PersistentVolumeClaim, node string) error {
		return w.Root.Client.Patch(t.Context(), claim, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil,
			`{"metadata": {"annotations": {%q: %q, %q: "example.com/disk"}}}`, volume.AnnSelectedNode, node, volume.AnnStorageProvisioner)), client.DryRunAll)
	}
	claim := addClaim(t, w.Root, "guarded")
	treetest.Eventually(t, "the guard holds", func() error {
		if err := call(claim, "b"); err == nil || !strings.Contains(err.Error(), "the member provisions") {
			return errors.Join(err, errors.New("it does not"))
		}
		return nil
	})
	treetest.Must(t, call(claim, "ordinary"))
}

func (w world) testLife(t *testing.T) {
	claim := addClaim(t, w.Root, "life")
	copied := w.use(t, claim, preferring("b"))
	if claim.Spec.VolumeName != v1alpha1.MirrorName(claim) || claim.Annotations[volume.AnnStorageProvisioner] != "" || *copied.Spec.StorageClassName != "members-default" {
		t.Errorf("the claim is %+v, and its copy %+v", claim, copied)
	}
	first, _ := w.placed(t, "life")
	w.removePod(t, "life")
	w.addPod(t, "life", preferring("a"))
	if inRoot, inMember := w.placed(t, "life"); first != "b" || inRoot != "b" || inMember != "b" {
		t.Errorf("the first pod was on %s, and the second is on %s in the root and %s in the member", first, inRoot, inMember)
	}

	treetest.Change(t, w.Root, claim, func() { claim.Spec.Resources.Requests = size("5Gi") })
	treetest.Until(t, w.Member, copied, "the member is asked for more", func() bool { return copied.Spec.Resources.Requests.Storage().String() == "5Gi" })
	treetest.Change(t, w.Member, copied, func() {
		copied.Status.Conditions = []corev1.PersistentVolumeClaimCondition{{Type: corev1.PersistentVolumeClaimResizing, Status: corev1.ConditionTrue}}
	}, "status")
	treetest.Until(t, w.Root, claim, "the root shows the resizing", func() bool { return len(claim.Status.Conditions) == 1 })
	treetest.Change(t, w.Member, copied, func() { copied.Status.Conditions, copied.Status.Capacity = nil, size("5Gi") }, "status")
	treetest.Until(t, w.Root, claim, "the root shows the new size", func() bool {
		return len(claim.Status.Conditions) == 0 && claim.Status.Capacity.Storage().String() == "5Gi"
	})
	mirror := mirrorOf(claim)
	treetest.Until(t, w.Root, mirror, "the mirror has it too", func() bool { return mirror.Spec.Capacity.Storage().String() == "5Gi" })

	w.removePod(t, "life")
	// As with any volume, the order of the two deletions does not matter.
	treetest.Must(t, errors.Join(w.Root.Client.Delete(t.Context(), mirror), w.Root.Client.Delete(t.Context(), claim)))
	treetest.Gone(t, w.Member, copied)
	treetest.Gone(t, w.Root, mirror)
}

func (w world) testOwnClaim(t *testing.T) {
	own := addClaim(t, w.Member, "own")
	claim := addClaim(t, w.Root, "own")
	w.addPod(t, "own")
	w.warned(t, claim, "ClaimNameTaken")
	w.removePod(t, "own")
	w.heldUp(t, w.addPod(t, "own", boundTo("a")), "ClaimNameTaken")
	treetest.Gone(t, w.Root, mirrorOf(claim))
	w.removePod(t, "own")
	treetest.Must(t, w.Root.Client.Delete(t.Context(), claim))
	treetest.Gone(t, w.Root, claim)
	w.intact(t, own)
	if treetest.Must(t, w.Member.Client.Get(t.Context(), client.ObjectKeyFromObject(own), own)); len(own.Labels) > 0 {
		t.Errorf("it is marked: %v", own.Labels)
	}
}

func (w world) testRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.PersistentVolumeClaim)
		reason string
	}{
		"class":     {ofClass("only-in-root"), "NoSuchClass"},
		"immediate": {ofClass("immediate"), "VolumeInRoot"},
		"static":    {func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = "nfs" }, "VolumeInRoot"},
		"clone": {func(c *corev1.PersistentVolumeClaim) {
			c.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "own"}
		}, "DataSourceUnsupported"},
	} {
		claim := addClaim(t, w.Root, name, c.change)
		w.heldUp(t, w.addPod(t, name, boundTo("a")), c.reason)
		treetest.Gone(t, w.Root, mirrorOf(claim))
		treetest.Gone(t, w.Member, &corev1.PersistentVolumeClaim{ObjectMeta: named(name)})
	}
}

func (w world) testRetain(t *testing.T) {
	claim := addClaim(t, w.Root, "kept", ofClass("precious"))
	copied := w.use(t, claim, boundTo("b"))
	treetest.Change(t, w.Root, claim, func() { claim.Spec.Resources.Requests = size("5Gi") })
	treetest.Until(t, w.Root, claim, "the root shows that the member's class cannot grow", func() bool {
		return len(claim.Status.Conditions) == 1 && claim.Status.Conditions[0].Reason == "ChangeRefused"
	})
	w.removePod(t, "kept")
	treetest.Must(t, w.Root.Client.Delete(t.Context(), claim))
	earlier := mirrorOf(claim)
	treetest.Until(t, w.Root, earlier, "the mirror is released", func() bool { return len(earlier.Finalizers) == 1 })
	w.intact(t, copied)

	claim = addClaim(t, w.Root, "kept", ofClass("precious"))
	pod := w.addPod(t, "kept", preferring("a"))
	w.warned(t, claim, "ClaimRetained")
	w.removePod(t, pod.Name)
	treetest.Change(t, w.Member, copied, func() { copied.Annotations[v1alpha1.AnnotationRootUID] = string(claim.UID) })
	w.addPod(t, "kept", preferring("a"))
	if inRoot, _ := w.placed(t, "kept"); inRoot != "b" {
		t.Errorf("the pod is on %s, and the data on b", inRoot)
	}
	treetest.Gone(t, w.Root, earlier)
	w.intact(t, copied)
}

func (w world) testLoss(t *testing.T) {
	claim := addClaim(t, w.Root, "lost")
	copied := w.use(t, claim, preferring("a"))
	inRoot, _ := w.placed(t, "lost")
	w.removePod(t, "lost")
	treetest.Must(t, w.Member.Client.Delete(t.Context(), copied))
	w.warned(t, claim, "VolumeLost")
	w.heldUp(t, w.addPod(t, "lost", boundTo(inRoot)), "VolumeLost")
	treetest.Gone(t, w.Member, copied)
	w.removePod(t, "lost")
	mirror := mirrorOf(claim)
	treetest.Change(t, w.Root, mirror, func() { delete(mirror.Annotations, v1alpha1.AnnotationMemberVolume) })
	w.use(t, claim)
}

func (w world) testEphemeral(t *testing.T) {
	w.addPod(t, "scratch", func(pod *corev1.PodSpec) {
		pod.Volumes[0].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claimSpec()}}}
	})
	if copied := w.provision(t, "scratch-data"); copied.Labels[v1alpha1.LabelRoot] == "" {
		t.Errorf("the member has made its own claim: %+v", copied)
	}
	w.placed(t, "scratch")
}

func (w world) testAbsence(t *testing.T) {
	lasting, deleted := addClaim(t, w.Root, "lasting"), addClaim(t, w.Root, "deleted")
	data, doomed := w.use(t, lasting, preferring("b")), w.use(t, deleted)
	_, home := w.placed(t, "lasting")
	w.placed(t, "deleted")
	var pods corev1.PodList
	treetest.Must(t, w.Root.Client.List(t.Context(), &pods))
	for i := range pods.Items {
		w.removePod(t, pods.Items[i].Name)
	}

	w.Stop()
	w.Link.Cut()
	w.Run()
	w.Await(t, "m", "Unreachable")
	treetest.Must(t, w.Root.Client.Delete(t.Context(), deleted))
	treetest.Gone(t, w.Root, deleted)
	w.intact(t, doomed)
	w.Link.Mend()
	treetest.Gone(t, w.Member, doomed)
	treetest.Gone(t, w.Root, mirrorOf(deleted))

	cluster := w.Await(t, "m", "Ready")
	treetest.Must(t, w.Root.Client.Delete(t.Context(), cluster))
	treetest.Gone(t, w.Root, cluster)
	w.intact(t, data)
	treetest.Gone(t, w.Root, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "kubenest-leaf-volumes"}})

	cluster = w.Join(t, "again")
	returns := func(leafNode string) {
		t.Helper()
		mirror := mirrorOf(lasting)
		treetest.Until(t, w.Root, mirror, "the mirror leads to "+leafNode, func() bool {
			return volume.CheckNodeAffinity(mirror, map[string]string{v1alpha1.LeafNode: "true", corev1.LabelHostname: leafNode}) == nil
		})
		treetest.Until(t, w.Root, lasting, "the claim is bound", func() bool { return lasting.Status.Phase == corev1.ClaimBound })
		w.addPod(t, "lasting", preferring("kosmos-a-0"))
		if inRoot, inMember := w.placed(t, "lasting"); inRoot != leafNode || inMember != home || mirror.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			t.Errorf("the pod is on %s in the root and on %s in the member, with %+v", inRoot, inMember, mirror)
		}
		w.removePod(t, "lasting")
	}
	returns("kosmos-again")
	treetest.Change(t, w.Root, cluster, func() {
		for _, name := range []string{"a", "b"} {
			cluster.Spec.ClusterTreeOptions.LeafModels = append(cluster.Spec.ClusterTreeOptions.LeafModels, v1alpha1.LeafModel{
				LeafNodeName: name, NodeSelector: v1alpha1.LeafNodeSelector{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: name}}},
			})
		}
	})
	returns("kosmos-b-1")
	w.intact(t, data)
}
