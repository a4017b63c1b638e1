package pods_test

import (
	"context"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/internal/tree/nodes"
	"github.com/kubenest-io/kubenest/internal/tree/pods"
	"github.com/kubenest-io/kubenest/internal/tree/treetest"
)

// leafNode is that of the Cluster which all tests share.
const leafNode = "kosmos-main"

func TestPodsRunInMembers(t *testing.T) {
	w := treetest.Start(t)
	w.WithChartRights(t)
	w.Parts = withStep
	w.AddNode(t, "worker", map[string]string{"group": "blue"})
	w.Run()
	w.Join(t, "main", w.Direct)
	w.Await(t, "main", "Ready")
	t.Run("together", func(t *testing.T) {
		// These mostly wait, so they do not queue for the processors as parallel tests would.
		done := make(chan bool)
		tests := map[string]func(space){
			"copy": testCopy, "status": testStatus, "updates": testUpdates, "placement": testPlacement, "refusals": testRefusals, "steps": testSteps,
			"deletion": testDeletion, "lost-copies": testLostCopies, "replacement": testReplacement,
			"configs": testConfigs, "members-own": testMembersOwn, "tokens": testTokens, "marks-give-nothing": testMarksGiveNothing,
			"two-clusters": testTwoClusters, "rejoin": testRejoin, "outage": testOutage, "abandon": testAbandon,
		}
		for name, test := range tests {
			go func() {
				defer func() { done <- true }()
				t.Run(name, func(t *testing.T) { test(newSpace(t, w, name)) })
			}()
		}
		for range tests {
			<-done
		}
	})
	t.Run("at-rest", func(t *testing.T) { testAtRest(newSpace(t, w, "at-rest")) })
}

// withStep has a step that holds up the pods with the label step=wait, and marks the others.
func withStep(ctx context.Context, root *leaf.Tree, options tree.Options) ([]leaf.Part, error) {
	first, err := nodes.New(root, nodes.Kubelet{})
	if err != nil {
		return nil, err
	}
	network := pods.Network{APIServer: options.RootAPIServer, DNSService: client.ObjectKey{Namespace: options.DNSNamespace, Name: options.DNSService}, DNSDomain: options.DNSDomain}
	second, err := pods.New(ctx, root, network, []leaf.PodStep{func(_ context.Context, _ *leaf.Leaf, node *corev1.Node, original, copied *corev1.Pod) error {
		if original.Labels["step"] == "wait" {
			return condition.Waiting("StepWaits", "It waits on %s", node.Name)
		}
		copied.Annotations["step"] = "done"
		return nil
	}})
	return []leaf.Part{first, second}, err
}

// space is one test's namespace.
type space struct {
	*treetest.World
	t    *testing.T
	name string
}

func newSpace(t *testing.T, w *treetest.World, name string) space {
	s := space{w, t, name}
	s.create(w.Root, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	return s
}

func (s space) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s space) create(server *apitest.Server, objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		treetest.Must(s.t, server.Client.Create(s.t.Context(), object))
	}
}

func (s space) delete(server *apitest.Server, object client.Object, options ...client.DeleteOption) {
	s.t.Helper()
	treetest.Must(s.t, server.Client.Delete(s.t.Context(), object, options...))
}

func (s space) read(server *apitest.Server, object client.Object) {
	s.t.Helper()
	treetest.Must(s.t, server.Client.Get(s.t.Context(), client.ObjectKeyFromObject(object), object))
}

func (s space) until(server *apitest.Server, object client.Object, what string, holds func() bool) {
	s.t.Helper()
	treetest.Until(s.t, server, object, what, holds)
}

func (s space) gone(server *apitest.Server, objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		treetest.Gone(s.t, server, object)
	}
}

// absent does not wait.
func (s space) absent(server *apitest.Server, object client.Object) {
	s.t.Helper()
	if err := server.Client.Get(s.t.Context(), client.ObjectKeyFromObject(object), object); err == nil || client.IgnoreNotFound(err) != nil {
		s.t.Errorf("the %T %s exists (%v)", object, object.GetName(), err)
	}
}

func (s space) draft(name string, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: s.meta(name), Spec: corev1.PodSpec{NodeName: leafNode, Containers: []corev1.Container{{Name: "app", Image: "app:1"}}}}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

// pod makes one in the root.
func (s space) pod(name string, changes ...func(*corev1.Pod)) *corev1.Pod {
	s.t.Helper()
	pod := s.draft(name, changes...)
	s.create(s.Root, pod)
	return pod
}

func on(node string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Spec.NodeName = node } }

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func withSecret(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}})
	}
}

func withToken(pod *corev1.Pod) {
	pod.Spec.ServiceAccountName = "robot"
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "api", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(600))}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
	}}}})
}

// account makes what withToken needs.
func (s space) account() {
	s.create(s.Root, &corev1.ServiceAccount{ObjectMeta: s.meta("robot")}, &corev1.ConfigMap{ObjectMeta: s.meta("kube-root-ca.crt"), Data: map[string]string{"ca.crt": "root's"}})
}

func (s space) secret(name, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: s.meta(name), Data: map[string][]byte{"key": []byte(value)}}
}

func (s space) secretHolds(name, value string) *corev1.Secret {
	s.t.Helper()
	copied := s.secret(name, "")
	s.until(s.Member, copied, "the member's Secret holds "+value, func() bool { return string(copied.Data["key"]) == value })
	return copied
}

func (s space) copyOf(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	copied := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
	s.until(s.Member, copied, pod.Name+" is copied", func() bool { return copied.Annotations["kosmos.io/root-uid"] == string(pod.UID) })
	return copied
}

// start writes what the member's scheduler and kubelet would, and waits for the root to show it.
func (s space) start(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	copied := s.copyOf(pod)
	treetest.Must(s.t, s.Member.Client.SubResource("binding").Create(s.t.Context(), copied, &corev1.Binding{Target: corev1.ObjectReference{Name: "worker"}}))
	treetest.Change(s.t, s.Member, copied, func() {
		copied.Status.Phase, copied.Status.StartTime, copied.Status.PodIP = corev1.PodRunning, new(metav1.Now()), "10.220.0.7"
		copied.Status.Conditions = append(copied.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		for _, name := range []string{"app", "injected"} {
			copied.Status.ContainerStatuses = append(copied.Status.ContainerStatuses,
				corev1.ContainerStatus{Name: name, Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
		}
	}, "status")
	s.until(s.Root, pod, pod.Name+" runs", func() bool { return pod.Status.Phase == corev1.PodRunning })
	return copied
}

// stop is the member's kubelet, when a copy that is being deleted has ended.
func (s space) stop(copied *corev1.Pod) {
	s.t.Helper()
	s.until(s.Member, copied, copied.Name+" is being deleted", func() bool { return copied.DeletionTimestamp != nil })
	s.delete(s.Member, copied, client.GracePeriodSeconds(0))
}

func (s space) waits(pod *corev1.Pod, reason, naming string) {
	s.t.Helper()
	s.until(s.Root, pod, pod.Name+" says "+reason, func() bool {
		return pod.Status.Phase == corev1.PodPending && pod.Status.Reason == reason && strings.Contains(pod.Status.Message, naming)
	})
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.ConditionStatus {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c.Status
		}
	}
	return ""
}

func marksOf(object client.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Labels: maps.Clone(object.GetLabels()), Annotations: maps.Clone(object.GetAnnotations())}
}
