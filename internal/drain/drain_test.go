package drain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/drain"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"app": name}}
}

func podOn(node, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{
		NodeName:   node,
		Containers: []corev1.Container{{Name: "main", Image: "example.test/main"}},
		Volumes:    []corev1.Volume{{Name: "scratch"}},
	}}
}

func TestPass(t *testing.T) {
	server := apitest.Start(t, apitest.WithoutCRDs())
	ctx, api := t.Context(), server.Client
	start := time.Now().Truncate(time.Second)
	pass := func(wantStopping ...string) []string {
		t.Helper()
		progress, err := drain.Pass(ctx, kubernetes.NewForConfigOrDie(server.Config), "n1", start, drain.Evict)
		if must(t, err); !slices.Equal(progress.Stopping, wantStopping) {
			t.Errorf("%v are stopping, want %v", progress.Stopping, wantStopping)
		}
		return progress.Blocked
	}

	plain, guarded, daemon, static, elsewhere := podOn("n1", "plain"), podOn("n1", "guarded"), podOn("n1", "daemon"), podOn("n1", "static"), podOn("n2", "elsewhere")
	daemons := &appsv1.DaemonSet{ObjectMeta: named("daemon"), Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: daemon.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: daemon.Labels}, Spec: podOn("", "").Spec},
	}}
	must(t, api.Create(ctx, daemons))
	daemon.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(daemons, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "digest"}
	for _, pod := range []*corev1.Pod{plain, guarded, daemon, static, elsewhere} {
		must(t, api.Create(ctx, pod))
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		must(t, api.Status().Update(ctx, pod))
	}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named("keep-one"), Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: guarded.Labels},
	}}
	must(t, api.Create(ctx, budget))
	wantBlocked := func() {
		t.Helper()
		if blocked := pass("default/plain"); len(blocked) != 1 || !strings.HasPrefix(blocked[0], "default/guarded") || !strings.Contains(blocked[0], "keep-one") {
			t.Errorf("%q are blocked, want the guarded pod and its budget", blocked)
		}
	}
	// The server answers differently before and after the budget has been counted.
	wantBlocked()
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	must(t, api.Status().Update(ctx, budget))
	wantBlocked()

	must(t, api.Delete(ctx, budget))
	must(t, api.Delete(ctx, plain, client.GracePeriodSeconds(0)))
	pass("default/guarded")
	must(t, api.Delete(ctx, guarded, client.GracePeriodSeconds(0)))
	if blocked := pass(); len(blocked) > 0 {
		t.Errorf("%q are blocked on an empty Node", blocked)
	}
	for _, pod := range []*corev1.Pod{daemon, static, elsewhere} {
		if must(t, api.Get(ctx, client.ObjectKeyFromObject(pod), pod)); pod.DeletionTimestamp != nil {
			t.Errorf("%s was evicted", pod.Name)
		}
	}

	// Evicting a pod that came through the cordon would only bring its successor. One from before the cordon goes.
	stubborn := podOn("n3", "stubborn")
	stubborn.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	must(t, api.Create(ctx, stubborn))
	for stopping, cordoned := range []time.Time{start, stubborn.CreationTimestamp.Add(time.Second)} {
		progress, err := drain.Pass(ctx, kubernetes.NewForConfigOrDie(server.Config), "n3", cordoned, drain.Evict)
		if must(t, err); len(progress.Stopping) != stopping {
			t.Errorf("with the cordon at %v, %v are stopping", cordoned, progress.Stopping)
		}
	}
}
