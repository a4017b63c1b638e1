package services

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	workers = 4
	// retryRefused is how soon a copy that the member could not take is tried again. Its own objects are not watched.
	retryRefused = 10 * time.Second
	// retell is less than the hour for which an event is kept.
	retell = 30 * time.Minute
)

// copier keeps the copies in one member. A request is the name of a Service.
type copier struct {
	*part
	leaf *leaf.Leaf
	// root and member read from caches.
	root   client.Reader
	member client.Client

	mu   sync.Mutex
	told map[client.ObjectKey]warning
}

type warning struct {
	reason string
	at     time.Time
}

// copyTo returns when ctx ends.
func (p *part) copyTo(ctx context.Context, l *leaf.Leaf) error {
	c := &copier{part: p, leaf: l, root: l.Root.GetCache(), member: l.Manager.GetClient(), told: map[client.ObjectKey]warning{}}
	member := l.Manager.GetCache()
	if err := member.IndexField(ctx, &discoveryv1.EndpointSlice{}, slicesByService, indexByService); err != nil {
		return err
	}
	options := controller.Options{Reconciler: c, MaxConcurrentReconciles: workers, RateLimiter: leaf.Backoff(), Logger: l.Manager.GetLogger()}
	options.DefaultFromConfig(l.Manager.GetControllerOptions())
	loop, err := controller.NewUnmanaged(partName, options)
	if err != nil {
		return err
	}
	byName := &handler.EnqueueRequestForObject{}
	byService := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, slice client.Object) []reconcile.Request {
		if key := serviceOf(slice); key.Name != "" {
			return []reconcile.Request{{NamespacedName: key}}
		}
		return nil
	})
	// The root's globalCIDRsMap is in every copied address.
	everyCopy := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) []reconcile.Request {
		if cluster.GetName() != v1alpha1.RootCluster {
			return nil
		}
		return index.Requests(ctx, member, &corev1.ServiceList{}, &client.ListOptions{})
	})
	sources := []source.Source{
		l.InRoot(&v1alpha1.Cluster{}, everyCopy, specOrLabels),
		l.InRoot(&corev1.Service{}, byName), l.InRoot(&discoveryv1.EndpointSlice{}, byService),
		source.Kind[client.Object](member, &corev1.Service{}, byName), source.Kind[client.Object](member, &discoveryv1.EndpointSlice{}, byService),
	}
	if p.MultiCluster {
		sources = append(sources, l.InRoot(&mcsv1alpha1.ServiceExport{}, byName, specOrLabels),
			source.Kind[client.Object](member, &mcsv1alpha1.ServiceImport{}, byName, specOrLabels))
	}
	for _, events := range sources {
		if err := loop.Watch(events); err != nil {
			return err
		}
	}
	return loop.Start(ctx)
}

// demand is what the root and the member have under one name. What does not exist is nil.
type demand struct {
	key      client.ObjectKey
	original *corev1.Service
	export   *mcsv1alpha1.ServiceExport
	request  *mcsv1alpha1.ServiceImport
}

func (c *copier) read(ctx context.Context, key client.ObjectKey) (d demand, err error) {
	d.key = key
	var exportErr, importErr error
	if c.MultiCluster {
		d.request, importErr = leaf.Get[mcsv1alpha1.ServiceImport](ctx, c.member, key)
	}
	if c.leaf.Reserved(key.Namespace) {
		return d, importErr
	}
	if c.MultiCluster {
		d.export, exportErr = leaf.Get[mcsv1alpha1.ServiceExport](ctx, c.root, key)
	}
	d.original, err = leaf.Get[corev1.Service](ctx, c.root, key)
	return d, cmp.Or(err, exportErr, importErr)
}

func (c *copier) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	d, err := c.read(ctx, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	importErr := refusal(c.keepImport(ctx, &d))
	var copied *corev1.Service
	// A selected Service does not wait for its export and import, so that a change of settings interrupts nothing.
	if c.selects(d.original) || d.original != nil && d.export != nil && d.request != nil {
		copied, err = c.keepService(ctx, d)
	} else {
		err = c.dropService(ctx, d.key)
	}
	if err = refusal(err); unexpected(err) {
		return leaf.Outcome(err)
	}
	// The endpoints stay current even if a change to the Service is refused.
	sliceErr := refusal(c.keepSlices(ctx, d.key, copied))
	for _, failure := range []error{sliceErr, importErr} {
		if unexpected(failure) {
			return leaf.Outcome(failure)
		}
	}
	err = cmp.Or(err, sliceErr, importErr)
	obstacle, _ := errors.AsType[*condition.Obstacle](err)
	c.warn(d, obstacle)
	return leaf.Outcome(cmp.Or(c.reportOnImport(ctx, d, copied != nil, obstacle), err))
}

func unexpected(err error) bool {
	_, known := errors.AsType[*condition.Obstacle](err)
	return err != nil && !known
}

// refusal turns what the member will go on answering, until somebody acts, into an obstacle.
func refusal(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return condition.Stalled("Refused", "The member refuses the copy: %v", err).RetryIn(retryRefused)
	}
	return err
}

// warn tells the root's users, who may have no access to the member.
func (c *copier) warn(d demand, obstacle *condition.Obstacle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if obstacle == nil || d.original == nil {
		delete(c.told, d.key)
	} else if last := c.told[d.key]; obstacle.Stalled && (last.reason != obstacle.Reason || time.Since(last.at) > retell) {
		c.told[d.key] = warning{obstacle.Reason, time.Now()}
		// With the Cluster as its related object, the event is not merged with another member's.
		c.events.Eventf(d.original, c.leaf.Cluster, corev1.EventTypeWarning, obstacle.Reason, "Copy", "Cluster %s: %s", c.leaf.Cluster.ActualName(), condition.Clip(obstacle.Message, 900))
	}
}
