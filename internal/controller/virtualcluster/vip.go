package virtualcluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// chooseVIP returns the zero value for a tenant without a virtual IP.
func (p *pass) chooseVIP(ctx context.Context) (netip.Addr, error) {
	request, current := p.plane.VIP, tenant.VIPOf(p.cluster)
	isNew := len(p.cluster.Status.EntryNodes) == 0
	switch {
	case request.Refused:
		return netip.Addr{}, nil
	case current.IsValid() && (len(request.Choices) == 0 || slices.Contains(request.Choices, current)):
		return current, nil
	case !request.Required && !isNew:
		// A pool that appears must not restart every API server.
		return netip.Addr{}, nil
	}
	address, err := p.assignVIP(ctx)
	if err != nil && !isNew {
		p.makeDo(err)
		return current, nil
	}
	return address, err
}

func (p *pass) assignVIP(ctx context.Context) (none netip.Addr, _ error) {
	if err := p.compete(); err != nil {
		return none, err
	}
	key := client.ObjectKey{Namespace: p.Namespace, Name: pool.VIPsConfigMap}
	var configMap corev1.ConfigMap
	if err := p.reconciler.live.Get(ctx, key, &configMap); client.IgnoreNotFound(err) != nil {
		return none, err
	}
	file, found := configMap.Data[pool.VIPsKey]
	offered, err := pool.ParseVIPs([]byte(file))
	if !found && len(configMap.Data) > 0 {
		err = errors.New("there is no such key")
	}
	if err != nil {
		return none, condition.Stalled("InvalidVIPPool", "ConfigMap %s, key %s: %v", key, pool.VIPsKey, err).RetryIn(poolRetry)
	}
	network, request := p.plane.Network, p.plane.VIP
	offered = slices.DeleteFunc(offered, func(address netip.Addr) bool { return address.Is4() != network.APIServerIP().Is4() })
	if len(offered) == 0 && !request.Required {
		return none, nil
	}
	inUse, err := p.addressesInUse(ctx)
	if err != nil {
		return none, err
	}
	address, err := pool.AssignVIP(request.Choices, p.heritage.address.VIPs(offered), func(address netip.Addr) bool {
		_, inside := network.Overlap(address)
		return inside || inUse.Has(address)
	})
	switch {
	case err == nil:
		return address, nil
	case len(request.Choices) > 0:
		return none, condition.Stalled("VIPUnavailable", "spec.kubeInKubeConfig.tenantEntrypoint.externalVips: %v; choose a free address of the family of %s from ConfigMap %s",
			err, network.Services[0], key).RetryIn(poolRetry)
	}
	return none, condition.Stalled("VIPPoolExhausted", "ConfigMap %s has no free address of the family of %s; add some to vipPool, or set spec.exposure.virtualIP to false",
		key, network.Services[0]).RetryIn(poolRetry)
}

// addressesInUse returns those of the other tenants and of every machine, wherever it is.
func (p *pass) addressesInUse(ctx context.Context) (sets.Set[netip.Addr], error) {
	var clusters v1alpha1.VirtualClusterList
	var machines v1alpha1.GlobalNodeList
	if err := errors.Join(p.host.List(ctx, &clusters, client.UnsafeDisableDeepCopy), p.host.List(ctx, &machines, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	inUse := sets.New[netip.Addr]()
	for i := range clusters.Items {
		inUse.Insert(tenant.VIPOf(&clusters.Items[i]))
	}
	for _, machine := range machines.Items {
		inUse.Insert(hostnode.IPs(machine.Status.Addresses)...)
	}
	return inUse, nil
}
