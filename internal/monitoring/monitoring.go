// Package monitoring measures the operator's tenants, machines and pools for Prometheus.
//
// All of it comes from the cache: gauges when they are scraped, and durations from the changes that pass through. So
// no reconciler takes part, and a series ends with its object. Every operator's cache has every tenant, and so only
// the leader of the main operator reports them.
package monitoring

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/internal/version"
)

const prefix = "kubenest_"

// Setup has mgr keep its metrics in registry. namespace is the operator's, which holds the pools of ports and virtual IPs,
// and portPool has the ConfigMap of the first.
func Setup(mgr manager.Manager, registry prometheus.Registerer, shards shard.Set, namespace string, portPool client.Reader) error {
	if err := registry.Register(leadership(mgr.Elected(), shards.Own)); err != nil || !shards.IsMain() {
		return err
	}
	vipPool, err := index.WatchConfigMap(mgr, namespace, pool.VIPsConfigMap)
	if err != nil {
		return err
	}
	pools := poolFiles{namespace: namespace, ports: portPool, vips: vipPool}
	// A manager starts this only once it leads.
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		timed := newDurations()
		err := errors.Join(timed.follow(ctx, mgr.GetCache()), timed.register(registry), registry.Register(fleet{objects: mgr.GetCache(), pools: pools}))
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("start the metrics: %w", err)
		}
		return nil
	}))
}

func leadership(elected <-chan struct{}, shard string) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: prefix + "operator_leader", Help: "1 for the replica that leads its shard, and 0 for one that stands by.",
		ConstLabels: prometheus.Labels{"shard": shard, "version": version.String()},
	}, func() float64 {
		select {
		case <-elected:
			return 1
		default:
			return 0
		}
	})
}
