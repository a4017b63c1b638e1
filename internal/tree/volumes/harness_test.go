package volumes_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// world has Kubernetes's own scheduler and volume controllers on both sides. The tests play the member's provisioner.
type world struct{ *treetest.World }

func start(t *testing.T) world {
	w := world{treetest.Start(t)}
	w.WithChartRights(t)
	for _, server := range []*apitest.Server{w.Root, w.Member} {
		server.Run(t, "kube-scheduler")
		server.Run(t, "kube-controller-manager", "--pvclaimbinder-sync-period=1s", "--controllers=persistentvolume-binder-controller,"+
			"persistentvolumeclaim-protection-controller,persistentvolume-protection-controller,ephemeral-volume-controller")
	}
	addClass := func(server *apitest.Server, name string, change func(*storagev1.StorageClass)) {
		class := &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: "example.com/disk",
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer), AllowVolumeExpansion: new(true),
		}
		change(class)
		treetest.Must(t, server.Client.Create(t.Context(), class))
	}
	asDefault := func(c *storagev1.StorageClass) {
		c.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	}
	addClass(w.Root, "roots-default", asDefault)
	addClass(w.Member, "members-default", asDefault)
	addClass(w.Root, "only-in-root", func(*storagev1.StorageClass) {})
	addClass(w.Root, "immediate", func(c *storagev1.StorageClass) { c.VolumeBindingMode = new(storagev1.VolumeBindingImmediate) })
	addClass(w.Root, "precious", func(c *storagev1.StorageClass) { c.ReclaimPolicy = new(corev1.PersistentVolumeReclaimRetain) })
	addClass(w.Member, "precious", func(c *storagev1.StorageClass) { c.AllowVolumeExpansion = new(false) })
	for _, name := range []string{"a", "b"} {
		w.AddNode(t, name, map[string]string{corev1.LabelHostname: name})
	}
	return w
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func size(quantity string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(quantity)}
}

func claimSpec() corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Resources: corev1.VolumeResourceRequirements{Requests: size("1Gi")},
	}
}

func addClaim(t *testing.T, server *apitest.Server, name string, changes ...func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolumeClaim {
	t.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: claimSpec()}
	for _, change := range changes {
		change(claim)
	}
	treetest.Must(t, server.Client.Create(t.Context(), claim))
	return claim
}

func ofClass(name string) func(*corev1.PersistentVolumeClaim) {
	return func(claim *corev1.PersistentVolumeClaim) { claim.Spec.StorageClassName = &name }
}

// addPod makes one that uses the claim of its name, and that the root's scheduler may put on any Node.
func (w world) addPod(t *testing.T, name string, changes ...func(*corev1.PodSpec)) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "a", Image: "a"}}, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}},
	}}
	for _, change := range changes {
		change(&pod.Spec)
	}
	treetest.Must(t, w.Root.Client.Create(t.Context(), pod))
	return pod
}

func boundTo(node string) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) { pod.NodeName = node }
}

// preferring has the root's scheduler choose a Node unless something forbids that.
func preferring(node string) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: hostNamed(node)}},
		}}
	}
}

func hostNamed(name string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}}}
}

// removePod also does the work of the member's kubelet.
func (w world) removePod(t *testing.T, name string) {
	t.Helper()
	for _, server := range []*apitest.Server{w.Root, w.Member} {
		treetest.Must(t, client.IgnoreNotFound(server.Client.Delete(t.Context(), &corev1.Pod{ObjectMeta: named(name)}, client.GracePeriodSeconds(0))))
	}
	treetest.Gone(t, w.Member, &corev1.Pod{ObjectMeta: named(name)})
}

// provision gives a member's claim a local volume of 2Gi, once the member's scheduler has asked for one.
func (w world) provision(t *testing.T, name string) *corev1.PersistentVolumeClaim {
	t.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name)}
	treetest.Until(t, w.Member, claim, "the member's provisioner is called", func() bool { return claim.Annotations[volume.AnnStorageProvisioner] != "" })
	treetest.Must(t, w.Member.Client.Create(t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: *claim.Spec.StorageClassName, AccessModes: claim.Spec.AccessModes, Capacity: size("2Gi"),
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{hostNamed(claim.Annotations[volume.AnnSelectedNode])},
			}},
		},
	}))
	treetest.Until(t, w.Member, claim, "the member's claim is bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
	return claim
}

// use runs a pod on a new claim until the root knows of the volume.
func (w world) use(t *testing.T, claim *corev1.PersistentVolumeClaim, changes ...func(*corev1.PodSpec)) (copied *corev1.PersistentVolumeClaim) {
	t.Helper()
	w.addPod(t, claim.Name, changes...)
	copied = w.provision(t, claim.Name)
	treetest.Until(t, w.Root, claim, "the root's claim has the member's capacity", func() bool {
		return claim.Status.Phase == corev1.ClaimBound && claim.Status.Capacity.Storage().String() == "2Gi"
	})
	return copied
}

// placed waits until a pod has a node on both sides.
func (w world) placed(t *testing.T, name string) (inRoot, inMember string) {
	t.Helper()
	original, copied := &corev1.Pod{ObjectMeta: named(name)}, &corev1.Pod{ObjectMeta: named(name)}
	treetest.Until(t, w.Root, original, "the root's pod is scheduled", func() bool { return original.Spec.NodeName != "" })
	treetest.Until(t, w.Member, copied, "its copy is scheduled", func() bool { return copied.Spec.NodeName != "" })
	return original.Spec.NodeName, copied.Spec.NodeName
}

func mirrorOf(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.MirrorName(claim)}}
}

func (w world) heldUp(t *testing.T, pod *corev1.Pod, reason string) {
	t.Helper()
	treetest.Until(t, w.Root, pod, "the pod says "+reason, func() bool { return pod.Status.Reason == reason })
	treetest.Gone(t, w.Member, &corev1.Pod{ObjectMeta: named(pod.Name)})
}

func (w world) warned(t *testing.T, claim *corev1.PersistentVolumeClaim, reason string) {
	t.Helper()
	treetest.Eventually(t, "the claim has the event "+reason, func() error {
		var events corev1.EventList
		treetest.Must(t, w.Root.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.uid": string(claim.UID)}))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == reason }) {
			return fmt.Errorf("it has %v", events.Items)
		}
		return nil
	})
}

// intact fails unless that very claim is still in the member.
func (w world) intact(t *testing.T, claim *corev1.PersistentVolumeClaim) {
	t.Helper()
	now := &corev1.PersistentVolumeClaim{}
	treetest.Must(t, w.Member.Client.Get(t.Context(), client.ObjectKeyFromObject(claim), now))
	if now.UID != claim.UID || now.DeletionTimestamp != nil {
		t.Fatalf("the member's claim has been deleted: %+v", now)
	}
}
