package monitoring

import (
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const free, used = "free", "used"

var (
	portCount = newGauge("host_ports", "The ports of the pool on a host, free or used.", "host", "state")
	vipCount  = newGauge("virtual_ips", "The addresses of the pool of virtual IPs, free or used.", "family", "state")

	warmSize     = newGauge("warm_pool_size", "How many unclaimed clusters a VirtualClusterPool is to keep.", "pool")
	warmClusters = newGauge("warm_pool_clusters", "The clusters of a VirtualClusterPool, ready or claimed.", "pool", "state")
	warmWaiting  = newGauge("warm_pool_waiting_claims", "The claims that wait for a cluster of a VirtualClusterPool.", "pool")
)

// hostPorts reports the root, and each member that runs a control plane. Every host has the whole pool to itself.
func (s scrape) hostPorts(offered []int32, tenants []v1alpha1.VirtualCluster) {
	assigned := map[string]sets.Set[int32]{v1alpha1.RootCluster: {}}
	for i := range tenants {
		status := &tenants[i].Status
		host := hostLabel(status.Host)
		if assigned[host] == nil {
			assigned[host] = sets.Set[int32]{}
		}
		assigned[host].Insert(status.Port)
		for _, port := range status.PortMap {
			assigned[host].Insert(port)
		}
	}
	for host, ports := range assigned {
		counts := map[string]int{}
		for _, port := range offered {
			if !pool.IsNodePort(port) {
				counts[usage(ports.Has(port))]++
			}
		}
		s.capacity(portCount, host, counts)
	}
}

func (s scrape) virtualIPs(offered []netip.Addr, tenants []v1alpha1.VirtualCluster, machines []v1alpha1.GlobalNode) {
	if len(offered) == 0 {
		return
	}
	taken := sets.New[netip.Addr]()
	for i := range tenants {
		taken.Insert(tenant.VIPOf(&tenants[i]))
	}
	for i := range machines {
		taken.Insert(hostnode.IPs(machines[i].Status.Addresses)...)
	}
	counts := map[string]map[string]int{"IPv4": {}, "IPv6": {}}
	for address := range sets.New(offered...) {
		family := "IPv6"
		if address.Is4() {
			family = "IPv4"
		}
		counts[family][usage(taken.Has(address))]++
	}
	for family, count := range counts {
		if len(count) > 0 {
			s.capacity(vipCount, family, count)
		}
	}
}

func usage(taken bool) string {
	if taken {
		return used
	}
	return free
}

func (s scrape) capacity(gauge *prometheus.Desc, of string, counts map[string]int) {
	for _, state := range []string{free, used} {
		s.number(gauge, float64(counts[state]), of, state)
	}
}

func (s scrape) warmPools(pools []v1alpha1.VirtualClusterPool) {
	for i := range pools {
		name, status := client.ObjectKeyFromObject(&pools[i]).String(), &pools[i].Status
		s.number(warmSize, float64(pools[i].Spec.Size), name)
		s.number(warmClusters, float64(status.Ready), name, "ready")
		s.number(warmClusters, float64(status.Claimed), name, "claimed")
		s.number(warmWaiting, float64(status.Waiting), name)
	}
}
