package monitoring

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// readTimeout is within Prometheus's default for a scrape. Only a cache that is still filling makes a read wait.
const readTimeout = 5 * time.Second

// fleet collects the gauges.
type fleet struct {
	objects client.Reader
	pools   poolFiles
}

// Describe implements prometheus.Collector.
func (fleet) Describe(descriptions chan<- *prometheus.Desc) {
	for _, gauge := range gauges {
		descriptions <- gauge
	}
}

// Collect implements prometheus.Collector. It fails the scrape rather than show a fleet with parts missing.
func (f fleet) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	if err := f.collect(ctx, metrics); err != nil {
		metrics <- prometheus.NewInvalidMetric(tenantInfo, err)
	}
}

func (f fleet) collect(ctx context.Context, s scrape) error {
	var (
		tenants   v1alpha1.VirtualClusterList
		machines  v1alpha1.GlobalNodeList
		warmPools v1alpha1.VirtualClusterPoolList
		members   v1alpha1.ClusterList
		stores    v1alpha1.DataStoreList
		accounts  v1alpha1.CloudAccountList
	)
	for _, list := range []client.ObjectList{&tenants, &machines, &warmPools, &members, &stores, &accounts} {
		if err := f.objects.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	ports, _, portsErr := index.OfferedPorts(ctx, f.pools.ports, f.pools.namespace)
	addresses, addressesErr := f.pools.offeredVIPs(ctx)
	if err := errors.Join(portsErr, addressesErr); err != nil {
		return err
	}
	for i := range tenants.Items {
		s.tenant(&tenants.Items[i])
	}
	s.machines(machines.Items)
	s.hostPorts(ports, tenants.Items)
	s.virtualIPs(addresses, tenants.Items, machines.Items)
	s.warmPools(warmPools.Items)
	s.dependencies(members.Items, stores.Items, accounts.Items)
	return nil
}
