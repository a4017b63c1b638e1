package globalnode

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// followAddresses records the machine's addresses, which its serving certificates will name. So the agent is
// believed only while no tenant has the machine.
func (p *pass) followAddresses() {
	if !p.simplyAHostNode() {
		return
	}
	others := hostnode.Addresses(p.machine.Status.Addresses, corev1.NodeInternalIP)
	if p.link != nil && p.link.Status.Cluster == agentapi.Home {
		others = p.link.Status.Addresses
	}
	p.machine.Status.Addresses = inBothFamilies(p.node.Status.Addresses, others)
}

// inBothFamilies adds one of others for an IP family that listed lacks. A Node lists only its own cluster's families.
func inBothFamilies(listed []corev1.NodeAddress, others []netip.Addr) []corev1.NodeAddress {
	listed = slices.Clone(listed)
	for _, other := range others {
		if _, found := hostnode.OfFamily(hostnode.Addresses(listed, corev1.NodeInternalIP), other); !found && other.IsGlobalUnicast() {
			listed = append(listed, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: other.String()})
		}
	}
	return listed
}

// nodeIPs returns the machine's address in each of the tenant's IP families. A pod's first address follows the first.
func nodeIPs(addresses []corev1.NodeAddress, network tenant.Network) ([]netip.Addr, error) {
	internal := hostnode.Addresses(addresses, corev1.NodeInternalIP)
	var chosen []netip.Addr
	for _, pods := range network.Pods {
		if address, found := hostnode.OfFamily(internal, pods.Addr()); found {
			chosen = append(chosen, address)
		} else if network.Routed {
			return nil, condition.Stalled("NoAddressInFamily", "It has no address in the IP family of the cluster's pod range %s; give it one, or choose other machines", pods)
		}
	}
	return chosen, nil
}

// ensureServers brings the addresses in a member's balancer up to date, which restarts nothing.
func (p *pass) ensureServers(ctx context.Context, settings *agentapi.Tenant) error {
	agent := p.link.Status
	if len(settings.Fallbacks) == 0 || (settings.Server == agent.Server && slices.Equal(settings.Fallbacks, agent.Fallbacks)) {
		return nil
	}
	_, err := order(ctx, "use other API servers", p.link.SetServers,
		agentapi.ServersRequest{Epoch: agent.Epoch, Server: settings.Server, Fallbacks: settings.Fallbacks})
	return err
}

// needingJoin returns those of the settings that only a new join can change.
func needingJoin(settings agentapi.Tenant) agentapi.Tenant {
	if len(settings.Fallbacks) > 0 {
		// The kubelet knows only the balancer.
		settings.Server, settings.Fallbacks = agentapi.BalancerAddress, nil
	}
	return settings
}
