// Package services keeps the balancers of a cluster's Services. It stands in for the Service controller of
// k8s.io/cloud-provider, which works on one Service at a time and knows no endpoints.
package services

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	corelisters "k8s.io/client-go/listers/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller/backlog"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/notice"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
)

// Options tune a Controller.
type Options struct {
	// Class is the loadBalancerClass that is served, beside none.
	Class string
	// Timeout ends a batch in which no Service has been finished for so long.
	Timeout time.Duration
}

// Controller works on all Services that are due in one batch, and on one batch at a time.
type Controller struct {
	Options
	cluster *served.Cluster
	config  *live.Config
	board   *notice.Board
	backlog *backlog.Backlog[key]

	// turn is held for each call to the driver, which takes them one at a time.
	turn         sync.Mutex
	running      atomic.Bool
	evictions    *backlog.Backlog[struct{}]
	stopEviction atomic.Pointer[context.CancelFunc]

	// These belong to Run.
	records map[key]*record
	adopted bool
	// unlisted is why the last pruning could not list the Services.
	unlisted error
}

// key tells a Service from an earlier one of the same name.
type key struct {
	types.NamespacedName
	uid types.UID
}

// pruning is the key of the removal of what has no Service.
var pruning key

func keyOf(service *corev1.Service) key {
	return key{types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, service.UID}
}

// record is what is known of a Service that is served.
type record struct {
	// service is the newest version, which after a write may be ahead of the cache.
	service *corev1.Service
	// gone tells that the Service no longer exists.
	gone bool
	// admitted Services count towards the limit, and waiting ones have been turned away by it.
	admitted, waiting bool
	// made tells that the cloud has, or may have, something for the Service.
	made bool
}

// New returns a Controller that notes changes from now on.
func New(cluster *served.Cluster, config *live.Config, options Options) (*Controller, error) {
	c := &Controller{
		Options: options, cluster: cluster, config: config, board: notice.NewBoard(cluster.Recorder),
		backlog: backlog.New[key](), evictions: backlog.New[struct{}](), records: map[key]*record{},
	}
	config.OnChange(c.queueEviction)
	config.OnChange(c.queueAll)
	return c, c.watch()
}

// Resync queues every Service, and the removal of what has none.
func (c *Controller) Resync() {
	c.queueAll()
	c.backlog.Add(pruning)
}

// Run works until ctx ends. The configuration must be loaded and the caches synced.
func (c *Controller) Run(ctx context.Context) {
	c.running.Store(true)
	defer c.running.Store(false)
	c.adopted = false
	for ctx.Err() == nil {
		keys := c.backlog.Take(ctx)
		var batch []*record
		for _, key := range keys {
			if key == pruning {
				continue
			}
			if r := c.refresh(key); r != nil {
				batch = append(batch, r)
			} else {
				c.backlog.Done(key, nil)
			}
		}
		mustPrune := slices.Contains(keys, pruning)
		if mustPrune && !c.adopted && c.config.State().Tenant() {
			// What has no Service does not count towards the limit, so it goes before anything is made.
			c.backlog.Done(pruning, c.prune(ctx))
			mustPrune = false
		}
		c.balance(ctx, batch)
		if mustPrune {
			c.backlog.Done(pruning, c.prune(ctx))
		}
	}
}

// refresh brings a Service's record up to date. It returns nil if there is nothing to do for it.
func (c *Controller) refresh(key key) *record {
	r := c.records[key]
	service, err := corelisters.NewServiceLister(c.cluster.Services.GetIndexer()).Services(key.Namespace).Get(key.Name)
	switch {
	case err != nil || service.UID != key.uid:
		if r != nil {
			r.gone = true
		}
	case r != nil:
		if order, err := resourceversion.CompareResourceVersion(service.ResourceVersion, r.service.ResourceVersion); err != nil || order >= 0 {
			r.service = service
		}
	case c.concerns(service):
		r = &record{service: service}
		c.records[key] = r
	}
	return r
}

// ofOurClass also holds for a Service that is no longer of type LoadBalancer, since that loses its class.
func (c *Controller) ofOurClass(service *corev1.Service) bool {
	return service.Spec.LoadBalancerClass == nil || *service.Spec.LoadBalancerClass == c.Class
}

func (c *Controller) wantsBalancer(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil && c.ofOurClass(service)
}

func (c *Controller) concerns(service *corev1.Service) bool {
	return c.wantsBalancer(service) || c.ofOurClass(service) && awaitsCleanup(service)
}

func (c *Controller) leaving(r *record) bool { return r.gone || !c.wantsBalancer(r.service) }

func awaitsCleanup(service *corev1.Service) bool {
	return servicehelpers.HasLBFinalizer(service) || slices.Contains(service.Finalizers, alibabaFinalizer)
}
