package services

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
)

// prune removes what was made for Services that went while nobody watched.
func (c *Controller) prune(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	keep, err := c.existing(ctx)
	if c.unlisted = err; err == nil {
		c.turn.Lock()
		err = c.config.State().Driver.Prune(ctx, keep)
		c.turn.Unlock()
	}
	if err != nil {
		klog.ErrorS(err, "Cannot remove the balancers that have no Service")
	}
	return err
}

// existing asks the API server, since even a synced cache may be behind what the last leader saw. The class does not
// count, so that a mistyped flag costs no address.
func (c *Controller) existing(ctx context.Context) (sets.Set[types.UID], error) {
	keep := sets.New[types.UID]()
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.cluster.Client.CoreV1().Services(corev1.NamespaceAll).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if service := item.(*corev1.Service); service.Spec.Type == corev1.ServiceTypeLoadBalancer || awaitsCleanup(service) {
			keep.Insert(service.UID)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the Services: %w", err)
	}
	return keep, nil
}
