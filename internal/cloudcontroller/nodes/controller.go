// Package nodes runs the node and node-lifecycle controllers of k8s.io/cloud-provider over a driver.
package nodes

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	nodecontroller "k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"

	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/notice"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
)

const (
	workers = 4
	// periodsPerAnswer is for how many monitor periods the cloud's word on an instance is kept.
	periodsPerAnswer = 3
)

// Options tune a Controller.
type Options struct {
	// MonitorPeriod is how often Nodes that are not ready are looked at, and Resync how often all addresses are.
	MonitorPeriod, Resync time.Duration
	// Timeout ends a call to the cloud.
	Timeout time.Duration
}

// Controller initialises Nodes, keeps their addresses, and taints or deletes those whose instance has stopped or gone.
type Controller struct {
	Options
	cluster *served.Cluster
	config  *live.Config
	board   *notice.Board
	lookup  *lookup
	// handler queues a Node in the library's node controller, while that runs.
	handler atomic.Pointer[cache.ResourceEventHandler]
}

// New returns a Controller that does nothing until Run.
func New(cluster *served.Cluster, config *live.Config, options Options) (*Controller, error) {
	c := &Controller{
		Options: options, cluster: cluster, config: config, board: notice.NewBoard(cluster.Recorder),
		lookup: &lookup{nodes: cluster.AllNodes, maxAge: periodsPerAnswer * options.MonitorPeriod, timeout: options.Timeout},
	}
	config.OnChange(func() {
		c.lookup.forget()
		c.queueUninitialized()
	})
	_, err := cluster.Nodes.AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		AddFunc:    c.queue,
		UpdateFunc: func(_, node *corev1.Node) { c.queue(node) },
		DeleteFunc: func(deleted coreinformers.DeletedNode) {
			c.lookup.forget()
			if deleted.OptionalObj != nil {
				c.board.Forget(deleted.OptionalObj.UID)
			}
		},
	})
	return c, err
}

// Run works until ctx ends. The configuration must be loaded and the caches synced.
func (c *Controller) Run(ctx context.Context) error {
	client, informer := hookedClient{c.cluster.Client, c}, relay{c.cluster.Nodes, c}
	initializer, err := nodecontroller.NewCloudNodeController(informer, client, provider{c}, c.Resync, workers, workers)
	if err != nil {
		return err
	}
	monitor, err := nodelifecycle.NewCloudNodeLifecycleController(informer, client, provider{c}, c.MonitorPeriod, workers)
	if err != nil {
		return err
	}
	metrics := controllermetrics.NewControllerManagerMetrics(served.Component)
	var running sync.WaitGroup
	running.Go(func() { initializer.RunWithContext(ctx, metrics) })
	running.Go(func() { monitor.Run(ctx, metrics) })
	// The library's own retries grow to a quarter of an hour.
	wait.Until(c.queueUninitialized, c.lookup.maxAge, ctx.Done())
	running.Wait()
	return nil
}

func (c *Controller) queue(node *corev1.Node) {
	if handler := c.handler.Load(); handler != nil {
		(*handler).OnAdd(node, false)
	}
}

func (c *Controller) queueUninitialized() {
	for _, node := range c.cluster.AllNodes() {
		if uninitialized(node) {
			c.queue(node)
		}
	}
}

func (c *Controller) lister() corelisters.NodeLister {
	return corelisters.NewNodeLister(c.cluster.Nodes.GetIndexer())
}

// relay is the Node informer as the library sees it. It hands the library's event handler to the Controller, which can
// then queue a Node that has not changed itself, such as one whose machine has just been listed.
type relay struct {
	cache.SharedIndexInformer
	controller *Controller
}

func (r relay) Informer() cache.SharedIndexInformer { return r }
func (r relay) Lister() corelisters.NodeLister      { return r.controller.lister() }

func (r relay) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	r.controller.handler.Store(&handler)
	return nil, nil
}
