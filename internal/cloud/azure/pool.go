package azure

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/cloud"
)

// members are the sorted addresses of the nodes that get traffic.
type members map[family][]netip.Addr

func (s scope) membersAmong(nodes []cloud.Node) members {
	var addresses []netip.Addr
	for _, node := range nodes {
		if s.cluster.APIServer != nil || !s.excludes(node) {
			addresses = append(addresses, node.Addresses...)
		}
	}
	return membersAt(addresses)
}

func membersAt(addresses []netip.Addr) members {
	m := members{}
	for _, address := range addresses {
		address = address.Unmap()
		m[familyOf(address)] = append(m[familyOf(address)], address)
	}
	for f, addresses := range m {
		slices.SortFunc(addresses, netip.Addr.Compare)
		m[f] = slices.Compact(addresses)
	}
	return m
}

func (m members) has(address netip.Addr) bool {
	_, found := slices.BinarySearchFunc(m[familyOf(address)], address, netip.Addr.Compare)
	return found
}

func (s scope) excludes(node cloud.Node) bool {
	labels := sets.KeySet(node.Labels)
	isControlPlane := labels.HasAny("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane")
	return labels.Has(corev1.LabelNodeExcludeBalancers) || isUnmanaged(node) || isControlPlane && !s.account.IncludeControlPlaneNodes
}

func isUnmanaged(node cloud.Node) bool {
	return strings.EqualFold(node.Labels["kubernetes.azure.com/managed"], "false")
}

// planPools gives each family a pool for as long as a rule leads to it.
func (g balancerGoal) planPools(r revision[armnetwork.LoadBalancer], inUse sets.Set[string], changed sets.Set[mark]) []*armnetwork.BackendAddressPool {
	pools := append([]*armnetwork.BackendAddressPool{}, layoutOf(r.current).BackendAddressPools...)
	for _, f := range families {
		present, needed := g.poolIn(r.current, f), inUse.Has(strings.ToLower(g.poolName(f)))
		at := slices.Index(pools, present)
		switch {
		case present == nil && needed:
			pools = append(pools, g.withMembers(armnetwork.BackendAddressPool{Name: new(g.poolName(f))}, g.members[f]))
		case present == nil:
		case !needed:
			pools = slices.Delete(pools, at, at+1)
			if len(changed) == 0 {
				changed.Insert(upkeep)
			}
		default:
			if next := g.nextPool(r, f); !sameMembers(present, next) {
				pools[at] = next
				changed.Insert(upkeep)
			}
		}
	}
	return pools
}

func (g balancerGoal) nextPool(r revision[armnetwork.LoadBalancer], f family) *armnetwork.BackendAddressPool {
	present, wanted := g.poolIn(r.current, f), g.members[f]
	switch sound := g.poolIn(r.sound, f); {
	case r.heldBack.Has(upkeep) && sound != nil:
		return sound
	case !g.mayShrink:
		return present
	case !g.mayGrow:
		had := membersOf(present)
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(address netip.Addr) bool { return !had.Has(address) })
	}
	return g.withMembers(*present, wanted)
}

func (s scope) withMembers(pool armnetwork.BackendAddressPool, addresses []netip.Addr) *armnetwork.BackendAddressPool {
	properties := valueOf(pool.Properties)
	present := map[netip.Addr]*armnetwork.LoadBalancerBackendAddress{}
	for _, member := range properties.LoadBalancerBackendAddresses {
		present[addressIn(valueOf(member.Properties).IPAddress)] = member
	}
	properties.LoadBalancerBackendAddresses = []*armnetwork.LoadBalancerBackendAddress{}
	for _, address := range addresses {
		member := present[address]
		if member == nil {
			member = &armnetwork.LoadBalancerBackendAddress{
				Name: new(fit(address.StringExpanded())),
				Properties: &armnetwork.LoadBalancerBackendAddressPropertiesFormat{
					IPAddress: new(address.String()), VirtualNetwork: &armnetwork.SubResource{ID: new(s.virtualNetworkID())},
				},
			}
		}
		properties.LoadBalancerBackendAddresses = append(properties.LoadBalancerBackendAddresses, member)
	}
	pool.Properties = &properties
	return &pool
}

func membersOf(pool *armnetwork.BackendAddressPool) sets.Set[netip.Addr] {
	addresses := sets.New[netip.Addr]()
	for _, member := range valueOf(valueOf(pool).Properties).LoadBalancerBackendAddresses {
		addresses.Insert(addressIn(valueOf(member.Properties).IPAddress))
	}
	return addresses
}

func sameMembers(a, b *armnetwork.BackendAddressPool) bool { return membersOf(a).Equal(membersOf(b)) }
