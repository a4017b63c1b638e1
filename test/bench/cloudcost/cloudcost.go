// Package cloudcost counts the calls that the cloud controller makes to a simulated cloud, and times its work.
package cloudcost

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubenest-io/kubenest/test/cloudsim"
)

// Size is that of a cluster. It needs a Service and four nodes at least.
type Size struct{ Services, Nodes int }

// Cost is what a piece of work takes.
type Cost struct {
	Reads, Writes int
	// Polls ask whether an operation of Azure's has ended. Unlike the other calls they depend on the clock.
	Polls int
	Time  time.Duration
}

// Work is something that happens to a cluster.
type Work string

const (
	// Create is the creation of all Services, one after the other, with the Cluster policy.
	Create Work = "create"
	// Resync is the regular pass that reads the cloud again, when nothing has changed.
	Resync Work = "resync"
	// ServiceChange changes the number of one Service's port.
	ServiceChange Work = "service_change"
	// NodeChangeCluster deletes a Node while all Services have the Cluster policy.
	NodeChangeCluster Work = "node_change_cluster"
	// NodeChangeLocal deletes a Node while all Services have the Local policy, and one of them has a pod there.
	NodeChangeLocal Work = "node_change_local"

	unmeasured Work = "preparation"
)

// Measure runs the controller for a new simulated account and an API server that has no Nodes and no other
// controllers. It leaves the API server as it was.
func Measure(ctx context.Context, apiServer *rest.Config, cloud string, size Size) (costs map[Work]Cost, err error) {
	sim, err := simulate(cloud)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, sim.Close()) }()
	apiServer = rest.CopyConfig(apiServer)
	apiServer.QPS = -1
	client, err := kubernetes.NewForConfig(apiServer)
	if err != nil {
		return nil, err
	}
	c := newCluster(client, sim, size)
	if err := c.createNodes(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watcher, stopped := newWatcher(c.machines), make(chan struct{})
	go func() {
		defer close(stopped)
		cancel(runController(ctx, apiServer, sim, c.machines, watcher))
	}()
	defer func() {
		cancel(nil)
		<-stopped
	}()

	m := meter{c, watcher, sim.Journal()}
	costs = map[Work]Cost{}
	for _, step := range []struct {
		name Work
		do   func(context.Context) error
	}{
		// The controller starts with a resync of its own.
		{unmeasured, func(context.Context) error { return nil }},
		{Create, c.createServices},
		{Resync, watcher.resync},
		{ServiceChange, c.changePort},
		{NodeChangeCluster, c.deleteNode},
		{unmeasured, c.turnLocal},
		{NodeChangeLocal, c.deleteNode},
		{unmeasured, c.deleteServices},
	} {
		if costs[step.name], err = m.measure(ctx, step.do); err != nil {
			return nil, fmt.Errorf("%s, %d Services on %d nodes: %s: %w", cloud, size.Services, size.Nodes, step.name, err)
		}
	}
	delete(costs, unmeasured)
	return costs, c.deleteRest(ctx)
}

type meter struct {
	cluster *cluster
	watcher *watcher
	journal *cloudsim.Journal
}

// measure times from the start of do until the driver has finished with the cluster as it then is.
func (m meter) measure(ctx context.Context, do func(context.Context) error) (Cost, error) {
	m.journal.Reset()
	start := time.Now()
	if err := do(ctx); err != nil {
		return Cost{}, err
	}
	end, err := m.watcher.await(ctx, m.cluster.views())
	if err != nil {
		return Cost{}, err
	}
	cost := Cost{Time: end.Sub(start)}
	for _, call := range m.journal.Calls() {
		switch {
		case call.Write:
			cost.Writes++
		case call.Action == "GET operations":
			cost.Polls++
		default:
			cost.Reads++
		}
	}
	return cost, nil
}
