package pods_test

import (
	"errors"
	"net"
	"slices"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tree/treetest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func testCopy(s space) {
	s.create(s.Root, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "root-only"}, Value: 1000})
	pod := s.draft("web", func(pod *corev1.Pod) {
		pod.Labels = map[string]string{"app": "web"}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "1", Controller: new(true)}}
		pod.Spec.SchedulerName, pod.Spec.PriorityClassName, pod.Spec.ServiceAccountName = "kosmos-scheduler", "root-only", "robot"
		pod.Spec.NodeSelector, pod.Spec.Tolerations = map[string]string{v1alpha1.LeafNode: "true"}, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		pod.Spec.DNSConfig = &corev1.PodDNSConfig{Searches: []string{"example.com"}}
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "ME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.serviceAccountName"}}}}
	})
	treetest.Eventually(s.t, "the root knows the class", func() error { return s.Root.Client.Create(s.t.Context(), pod) })
	copied := s.copyOf(pod)
	spec := copied.Spec
	if copied.Labels["app"] != "web" || copied.Labels["kosmos-io/pod"] != "true" || len(copied.OwnerReferences) != 1 || copied.OwnerReferences[0].Kind != "Namespace" {
		s.t.Errorf("the copy's metadata is %+v", copied.ObjectMeta)
	}
	if spec.NodeName+spec.PriorityClassName+spec.ServiceAccountName != "" || spec.SchedulerName != corev1.DefaultSchedulerName || spec.NodeSelector != nil ||
		*spec.AutomountServiceAccountToken || slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" }) {
		s.t.Errorf("the copy keeps what has a meaning only in the root: %+v", spec)
	}
	dns := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kube-dns"}}
	s.read(s.Root, dns)
	host, port, _ := net.SplitHostPort(s.Options.RootAPIServer)
	if diff := cmp.Diff([]corev1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: host}, {Name: "KUBERNETES_SERVICE_PORT", Value: port}, {Name: "ME", Value: "robot"}}, spec.Containers[0].Env) +
		cmp.Diff(corev1.DNSNone, spec.DNSPolicy) + cmp.Diff(&corev1.PodDNSConfig{
		Nameservers: []string{dns.Spec.ClusterIP}, Searches: []string{"copy.svc.cluster.local", "svc.cluster.local", "cluster.local", "example.com"},
		Options: []corev1.PodDNSConfigOption{{Name: "ndots", Value: new("5")}},
	}, spec.DNSConfig); diff != "" {
		s.t.Error(diff)
	}
	if policy := s.copyOf(s.pod("host", func(pod *corev1.Pod) { pod.Spec.HostNetwork = true })).Spec.DNSPolicy; policy != corev1.DNSClusterFirst {
		s.t.Errorf("a pod that asks its machine's DNS has the policy %s", policy)
	}
}

func testStatus(s space) {
	pod := s.pod("gated", func(pod *corev1.Pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/balanced"}}
	})
	copied := s.copyOf(pod)
	treetest.Change(s.t, s.Member, copied, func() {
		copied.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/1 nodes are available"}}
	}, "status")
	s.waits(pod, "UnschedulableInMember", "0/1 nodes")
	s.start(pod)
	if status := pod.Status; status.Reason != "" || status.PodIP != "10.220.0.7" || len(status.ContainerStatuses) != 1 || conditionOf(pod, corev1.PodReady) != corev1.ConditionFalse {
		s.t.Errorf("the status is %+v", status)
	}
	treetest.Change(s.t, s.Root, pod, func() {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: "example.com/balanced", Status: corev1.ConditionTrue})
	}, "status")
	s.until(s.Root, pod, "the gate opens", func() bool { return conditionOf(pod, corev1.PodReady) == corev1.ConditionTrue })
	treetest.Change(s.t, s.Member, copied, func() { copied.Status.Phase = corev1.PodSucceeded }, "status")
	s.until(s.Root, pod, "it has succeeded", func() bool { return pod.Status.Phase == corev1.PodSucceeded })
	s.read(s.Member, copied) // It stays for its logs.
}

func testUpdates(s space) {
	pod := s.pod("web", func(pod *corev1.Pod) {
		pod.Labels = map[string]string{"old": "1"}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "side", Image: "side:1"})
	})
	copied := s.copyOf(pod)
	treetest.Change(s.t, s.Member, copied, func() { copied.Labels["members"], copied.Spec.Containers[1].Image = "1", "mirror/side:1" })
	treetest.Change(s.t, s.Root, pod, func() {
		pod.Labels, pod.Spec.Containers[0].Image, pod.Spec.ActiveDeadlineSeconds = map[string]string{"new": "1"}, "app:2", new(int64(60))
	})
	s.until(s.Member, copied, "the root's changes arrive, and the member's stay", func() bool {
		return copied.Labels["old"]+copied.Labels["new"]+copied.Labels["members"] == "11" && copied.Labels["old"] == "" && copied.Spec.ActiveDeadlineSeconds != nil &&
			copied.Spec.Containers[0].Image == "app:2" && copied.Spec.Containers[1].Image == "mirror/side:1"
	})
}

func testPlacement(s space) {
	s.Join(s.t, "single", s.Direct, treetest.Models(v1alpha1.LeafModel{NodeSelector: v1alpha1.LeafNodeSelector{NodeName: "worker"}}))
	s.Join(s.t, "group", s.Direct, treetest.Models(v1alpha1.LeafModel{
		LeafNodeName: "blue", NodeSelector: v1alpha1.LeafNodeSelector{LabelSelector: metav1.SetAsLabelSelector(map[string]string{"group": "blue"})},
	}))
	if node := s.copyOf(s.pod("single", on("worker"))).Spec.NodeName; node != "worker" {
		s.t.Errorf("the copy is on %q", node)
	}
	spec := s.copyOf(s.pod("grouped", on("kosmos-blue-0"), annotated(v1alpha1.AnnotationClusterSelector, `{"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "gpu", "operator": "Exists"}],
"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "fast", "operator": "Exists"}]}]}}}}`))).Spec
	if diff := cmp.Diff([]corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: "fast", Operator: corev1.NodeSelectorOpExists}, {Key: "group", Operator: corev1.NodeSelectorOpIn, Values: []string{"blue"}},
	}}}, spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms); diff != "" || spec.NodeSelector["disk"] != "ssd" || spec.Tolerations[0].Key != "gpu" {
		s.t.Errorf("%s\nthe copy has %+v", diff, spec)
	}
	misspelt := s.pod("misspelt", annotated(v1alpha1.AnnotationClusterSelector, `{"nodeSelecter": {}}`))
	s.waits(misspelt, "BadClusterSelector", "nodeSelecter")
	treetest.Change(s.t, s.Root, misspelt, func() { misspelt.Annotations = nil })
	s.copyOf(misspelt)
	s.until(s.Root, misspelt, "it no longer says so", func() bool { return misspelt.Status.Reason == "" })
}

func testRefusals(s space) {
	daemon := func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "1", Controller: new(true)}}
	}
	s.create(s.Root, s.secret("daemons", "x"))
	for reason, pod := range map[string]*corev1.Pod{
		"ReservedNamespace": s.pod("system", func(pod *corev1.Pod) { pod.Namespace = "kube-system" }),
		"DaemonSetPod":      s.pod("daemon", daemon, withSecret("daemons")),
	} {
		s.waits(pod, reason, "node affinity")
		s.absent(s.Member, pod.DeepCopy())
		s.delete(s.Root, pod)
		s.gone(s.Root, pod)
	}
	s.copyOf(s.pod("allowed", daemon, annotated(v1alpha1.AnnotationDaemonSetAllow, "true")))
	s.absent(s.Member, s.secret("daemons", ""))

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	treetest.Change(s.t, s.Member, namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "baseline" })
	privileged := func(pod *corev1.Pod) { pod.Spec.HostPID = true }
	treetest.Eventually(s.t, "the member enforces its policy", func() error {
		if s.Member.Client.Create(s.t.Context(), s.draft("probe", privileged), client.DryRunAll) == nil {
			return errors.New("it takes the pod")
		}
		return nil
	})
	s.waits(s.pod("privileged", privileged), "Retrying", "violates PodSecurity")
}

func testSteps(s space) {
	pod := s.pod("held", func(pod *corev1.Pod) { pod.Labels = map[string]string{"step": "wait"} })
	s.waits(pod, "StepWaits", leafNode)
	s.absent(s.Member, s.draft("held"))
	treetest.Change(s.t, s.Root, pod, func() { pod.Labels = nil })
	if copied := s.copyOf(pod); copied.Annotations["step"] != "done" {
		s.t.Errorf("the copy has the annotations %v", copied.Annotations)
	}
}
