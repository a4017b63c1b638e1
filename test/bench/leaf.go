//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

const (
	leafRounds        = 3
	fewPods, manyPods = 100, 1000
)

// measureLeaf needs no lab. The sizes and the baseline take turns.
func measureLeaf(ctx context.Context, results figures) (err error) {
	c := &leafClusters{}
	defer func() { err = errors.Join(err, c.stop()) }()
	if err := c.start(ctx); err != nil {
		return err
	}
	if _, err := c.round(ctx, "warm-up", fewPods); err != nil {
		return err
	}
	samples := map[string][]float64{}
	for round := range leafRounds {
		for _, pods := range []int{fewPods, manyPods} {
			sample, err := c.round(ctx, fmt.Sprintf("round-%d-%d", round+1, pods), pods)
			if err != nil {
				return err
			}
			for unit, value := range sample {
				name := fmt.Sprintf("leaf_%d_%s", pods, unit)
				samples[name] = append(samples[name], value)
			}
		}
	}
	for name, values := range samples {
		results[name] = median(values)
	}
	of := func(pods int, unit string) float64 { return results[fmt.Sprintf("leaf_%d_%s", pods, unit)] }
	for _, unit := range []string{"seconds", "delete_seconds", "cpu_seconds", "added_mib"} {
		results["leaf_per_pod_"+unit+"_ratio"] = of(manyPods, unit) / manyPods / (of(fewPods, unit) / fewPods)
	}
	results["leaf_ratio"] = of(manyPods, "seconds") / of(manyPods, "direct_seconds")
	return nil
}

// round runs the pods in the member directly, and then through a manager that has just started.
func (c *leafClusters) round(ctx context.Context, namespace string, pods int) (sample figures, err error) {
	if err := errors.Join(c.member.newNamespace(ctx, namespace), c.root.newNamespace(ctx, namespace)); err != nil {
		return nil, err
	}
	direct, _, err := c.member.cycle(ctx, namespace, "", pods)
	if err != nil {
		return nil, fmt.Errorf("directly in the member: %w", err)
	}
	pid, stop, err := c.startTree(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	idle, before := highWater(pid), cpuTime(pid)
	up, down, err := c.root.cycle(ctx, namespace, leafNode, pods)
	if err != nil {
		return nil, fmt.Errorf("through the leaf: %w", err)
	}
	peak, cpu := highWater(pid), cpuTime(pid)-before
	if left, err := c.member.clientset.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{}); err != nil || len(left.Items) > 0 {
		return nil, errors.Join(err, errors.New("the root's pods are gone, and the member still has copies"))
	}
	fmt.Fprintf(os.Stderr, "%s: ready in %.2f s (directly %.2f s), gone in %.2f s, %.2f s of CPU, from %.0f to %.0f MiB\n",
		namespace, up.Seconds(), direct.Seconds(), down.Seconds(), cpu.Seconds(), idle, peak)
	return figures{
		"seconds": up.Seconds(), "direct_seconds": direct.Seconds(), "delete_seconds": down.Seconds(),
		"cpu_seconds": cpu.Seconds(), "peak_mib": peak, "added_mib": peak - idle,
	}, nil
}

// cycle makes pods and deletes them. It tells how long it took until all were Ready, and until all were gone.
func (s apiServer) cycle(ctx context.Context, namespace, node string, count int) (up, down time.Duration, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	factory := informers.NewSharedInformerFactoryWithOptions(s.clientset, 0, informers.WithNamespace(namespace))
	seen := factory.Core().V1().Pods().Informer()
	factory.Start(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), seen.HasSynced)
	timed := func(act func(*corev1.Pod) error, done func(all, ready int) bool) (time.Duration, error) {
		start := time.Now()
		var callers errgroup.Group
		callers.SetLimit(8)
		for i := range count {
			callers.Go(func() error { return act(benchPod(namespace, node, i)) })
		}
		if err := callers.Wait(); err != nil {
			return 0, err
		}
		err := until(ctx, func() error {
			pods, ready := seen.GetStore().List(), 0
			var waiting corev1.PodStatus
			for _, pod := range pods {
				if status := &pod.(*corev1.Pod).Status; slices.ContainsFunc(status.Conditions, isReady) {
					ready++
				} else {
					waiting = *status
				}
			}
			if done(len(pods), ready) {
				return nil
			}
			return fmt.Errorf("%d of %d pods are Ready; another has the status %+v", ready, len(pods), waiting)
		})
		return time.Since(start), err
	}
	if up, err = timed(func(pod *corev1.Pod) error { return s.Create(ctx, pod) }, func(_, ready int) bool { return ready == count }); err != nil {
		return 0, 0, err
	}
	down, err = timed(func(pod *corev1.Pod) error { return s.Delete(ctx, pod) }, func(all, _ int) bool { return all == 0 })
	return up, down, err
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func benchPod(namespace, node string, index int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("app-", index), Labels: map[string]string{"app": "bench"}},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("100m")}},
		}}},
	}
}

// cpuTime returns what a running process has used so far.
func cpuTime(pid int) time.Duration {
	// This is how clock_getcpuclockid names the clock of a process.
	clock := int32(^pid<<3 | 2)
	var used unix.Timespec
	_ = unix.ClockGettime(clock, &used) // If the process has ended, stopping it says why.
	return time.Duration(used.Nano())
}
