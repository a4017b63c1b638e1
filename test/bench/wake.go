//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// measureWaking takes turns between waking one cluster and creating another.
func (h *host) measureWaking(ctx context.Context, results figures) error {
	cluster := newCluster(0)
	if err := h.Create(ctx, cluster); err != nil {
		return err
	}
	err := h.putToSleep(ctx, cluster)
	if err == nil {
		err = compare(ctx, results, "wake", "wake_baseline", func(ctx context.Context) (time.Duration, error) { return h.timeWake(ctx, cluster) }, h.timeCreate)
	}
	return errors.Join(err, h.remove(ctx, cluster))
}

// timeWake measures from clearing spec.sleep until /readyz answers the published kubeconfig.
func (h *host) timeWake(ctx context.Context, cluster *v1alpha1.VirtualCluster) (time.Duration, error) {
	start := time.Now()
	if err := h.setSleep(ctx, cluster, false); err != nil {
		return 0, err
	}
	config, err := h.awaitKubeconfig(ctx, cluster)
	if err == nil {
		err = awaitReady(ctx, config)
	}
	return time.Since(start), errors.Join(err, h.putToSleep(ctx, cluster))
}

func (h *host) putToSleep(ctx context.Context, cluster *v1alpha1.VirtualCluster) error {
	reaches := func(condition string) error {
		return until(ctx, func() error {
			if err := h.Get(ctx, client.ObjectKeyFromObject(cluster), cluster); err != nil || meta.IsStatusConditionTrue(cluster.Status.Conditions, condition) {
				return err
			}
			return fmt.Errorf("%s is not %s: %s", cluster.Name, condition, cluster.Status.Reason)
		})
	}
	if err := reaches(v1alpha1.ConditionReady); err != nil {
		return err
	}
	if err := h.setSleep(ctx, cluster, true); err != nil {
		return err
	}
	return reaches(v1alpha1.ConditionAsleep)
}

func (h *host) setSleep(ctx context.Context, cluster *v1alpha1.VirtualCluster, sleep bool) error {
	patch := client.MergeFrom(cluster.DeepCopy())
	cluster.Spec.Sleep = sleep
	return h.Patch(ctx, cluster, patch)
}
