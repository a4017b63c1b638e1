// Package cloudcontroller wires the cloud's control loops for one cluster into one program.
package cloudcontroller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/live"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/nodes"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/routes"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/served"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/services"
	"github.com/kubenest-io/kubenest/internal/cloudcontroller/source"
)

const resyncJitter = 0.2

// Options are all that a run of the controller depends on.
type Options struct {
	// Cluster is the one that is served.
	Cluster *rest.Config
	// Sources give the document and the credentials between them.
	Sources []source.Source
	Open    live.Opener
	// Listener gets the requests for health and metrics. Run closes it.
	Listener net.Listener

	Class                              string
	Concurrency                        int
	LeaderElect                        bool
	Resync, Timeout, NodeMonitorPeriod time.Duration
	// ResyncNow, which may be nil, asks for a resync before its time.
	ResyncNow <-chan struct{}
}

// Run is the cloud controller. It returns when ctx ends, or if it cannot start.
func Run(ctx context.Context, options Options) error {
	defer options.Listener.Close()
	p, err := newProgram(options)
	if err != nil {
		return err
	}
	lock, err := newLock(options.Cluster)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, watch := range options.Sources {
		group.Go(func() error { return watch(ctx, p.config) })
	}
	group.Go(func() error { return serveHTTP(ctx, options.Listener, p.ready) })
	group.Go(func() error {
		p.cluster.Run(ctx)
		return nil
	})
	group.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case <-p.config.Loaded():
		}
		group.Go(func() error {
			p.services.RunEvictions(ctx)
			return nil
		})
		switch {
		case !cache.WaitForCacheSync(ctx.Done(), p.cluster.Synced):
			return nil
		case options.LeaderElect:
			return whileLeading(ctx, lock, p.work)
		}
		return p.work(ctx)
	})
	return group.Wait()
}

type program struct {
	resync    time.Duration
	resyncNow <-chan struct{}
	config    *live.Config
	cluster   *served.Cluster
	services  *services.Controller
	nodes     *nodes.Controller
	routes    *routes.Controller
}

func newProgram(options Options) (*program, error) {
	connection := rest.CopyConfig(options.Cluster)
	connection.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	p := &program{resync: options.Resync, resyncNow: options.ResyncNow, config: live.New(func(config cloud.Config) (cloud.Driver, error) {
		config.Concurrency = options.Concurrency
		return options.Open(config)
	})}
	if p.cluster, err = served.New(client); err != nil {
		return nil, err
	}
	if p.services, err = services.New(p.cluster, p.config, services.Options{Class: options.Class, Timeout: options.Timeout}); err != nil {
		return nil, err
	}
	if p.nodes, err = nodes.New(p.cluster, p.config, nodes.Options{MonitorPeriod: options.NodeMonitorPeriod, Resync: options.Resync, Timeout: options.Timeout}); err != nil {
		return nil, err
	}
	p.routes, err = routes.New(p.cluster, p.config, options.Timeout)
	return p, err
}

// ready does not depend on the cloud or the lease, so that neither holds up a rollout.
func (p *program) ready() error {
	if err := p.config.Ready(); err != nil {
		return err
	}
	if !p.cluster.Synced() {
		return errors.New("the cluster's objects are not all read yet")
	}
	return nil
}

// work runs the loops until ctx ends.
func (p *program) work(ctx context.Context) error {
	// Another leader may have been at work, so nothing starts from what the driver remembers.
	p.resyncAll()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.nodes.Run(ctx) })
	for _, loop := range []func(context.Context){p.services.Run, p.routes.Run, p.resyncRegularly} {
		group.Go(func() error {
			loop(ctx)
			return nil
		})
	}
	return group.Wait()
}

func (p *program) resyncRegularly(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(p.resync, resyncJitter)):
		case <-p.resyncNow:
		}
		p.resyncAll()
	}
}

func (p *program) resyncAll() {
	p.config.State().Driver.Forget()
	p.services.Resync()
	p.routes.Resync()
}
