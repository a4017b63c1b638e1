package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const listTimeout = time.Minute

type capacity struct {
	ready, nodes int
	allocatable  corev1.ResourceList
}

// nodeWatch follows a cluster's Nodes, but for leaf Nodes, which would count another cluster's twice.
type nodeWatch struct {
	store   cache.Store
	changed atomic.Bool
	// failure returns why the watch has ended.
	failure func() error
	stop    func()
}

func watchNodes(ctx context.Context, cluster kubernetes.Interface) (*nodeWatch, error) {
	informer := coreinformers.NewFilteredNodeInformer(cluster, 0, nil, func(options *metav1.ListOptions) { options.LabelSelector = v1alpha1.LeafNode + "!=true" })
	ctx, end := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	w := &nodeWatch{store: informer.GetStore(), failure: func() error { return context.Cause(ctx) }, stop: func() { end(nil); running.Wait() }}
	w.changed.Store(true)
	mark := func(any) { w.changed.Store(true) }
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: mark, DeleteFunc: mark, UpdateFunc: func(_, node any) { mark(node) }})
	if err := errors.Join(err, informer.SetTransform(keepCapacity), informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) { // Other failures are the probe's to report.
			end(err)
		}
	})); err != nil {
		end(err)
	}
	running.Go(func() { informer.RunWithContext(ctx) })
	late := time.AfterFunc(listTimeout, func() { end(fmt.Errorf("its Nodes could not be listed within %s", listTimeout)) })
	defer late.Stop()
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		defer w.stop()
		return nil, w.failure()
	}
	return w, nil
}

func keepCapacity(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		*node = corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion},
			Status:     corev1.NodeStatus{Allocatable: node.Status.Allocatable, Conditions: []corev1.NodeCondition{condition.NodeReady(node)}},
		}
	}
	return object, nil
}

// update adds up the Nodes again, if any has changed.
func (w *nodeWatch) update(sum *capacity) error {
	if !w.changed.Swap(false) {
		return w.failure()
	}
	*sum = capacity{allocatable: corev1.ResourceList{}}
	for _, object := range w.store.List() {
		node := object.(*corev1.Node)
		if sum.nodes++; condition.NodeReady(node).Status != corev1.ConditionTrue {
			continue
		}
		sum.ready++
		for name, amount := range node.Status.Allocatable {
			if total := sum.allocatable[name]; !amount.IsZero() {
				total.Add(amount)
				sum.allocatable[name] = total
			}
		}
	}
	return w.failure()
}
