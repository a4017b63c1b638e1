//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (h *host) measureFirstPod(ctx context.Context, results figures) error {
	return compare(ctx, results, "first_pod", "first_pod_bare", h.timeFirstPod, timeBare)
}

// timeFirstPod measures from creating a VirtualCluster with a machine until a pod there has resolved a name and is Ready.
func (h *host) timeFirstPod(ctx context.Context) (time.Duration, error) {
	if err := h.awaitIdle(ctx, moved); err != nil {
		return 0, err
	}
	cluster, start := newCluster(1), time.Now()
	if err := h.Create(ctx, cluster); err != nil {
		return 0, err
	}
	err := h.runResolver(ctx, cluster)
	return time.Since(start), errors.Join(err, h.remove(ctx, cluster), h.awaitIdle(ctx, moved))
}

func (h *host) runResolver(ctx context.Context, cluster *v1alpha1.VirtualCluster) error {
	config, err := h.awaitKubeconfig(ctx, cluster)
	if err != nil {
		return err
	}
	tenant, err := h.open(ctx, cluster)
	if err := errors.Join(err, awaitReady(ctx, config)); err != nil {
		return err
	}
	// The container does not count as started until the hook has ended.
	resolve := []string{"sh", "-c", "until timeout 0.2 nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 0.05; done"}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "first"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "resolver", Image: "lab.test/busybox:latest", ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"sleep", "600"},
		Lifecycle: &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: resolve}}},
	}}}}
	pods := tenant.CoreV1().Pods(metav1.NamespaceDefault)
	if err := until(ctx, func() error {
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		return err
	}); err != nil {
		return err
	}
	return until(ctx, func() error {
		live, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || slices.ContainsFunc(live.Status.Conditions, isReady) {
			return err
		}
		return fmt.Errorf("the pod is %s", live.Status.Phase)
	})
}
