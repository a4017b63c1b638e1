package virtualcluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	hostAPIServerPort = 6443
	// portCheckTimeout is short because every other tenant that needs an address waits meanwhile.
	portCheckTimeout = time.Second
)

// hostsOwnPorts are where a host's own etcd, node-agent, kubelet, kube-proxy and controllers listen.
var hostsOwnPorts = []int32{2379, 2380, 2381, agentapi.DefaultPort, 10248, 10249, 10250, 10256, 10257, 10259}

// choosePorts returns the tenant's ports on these host nodes.
func (p *pass) choosePorts(ctx context.Context, nodes []string) (tenant.Ports, error) {
	var current tenant.Ports
	if p.cluster.Status.Exposure == v1alpha1.ExposureHostNetwork {
		current = tenant.PortsFromMap(p.cluster.Status.PortMap)
	}
	own := slices.Collect(maps.Values(current.Map()))
	complete := !slices.Contains(own, 0)
	if complete && (p.plane.FixedPort == 0 || p.plane.FixedPort == current.APIServer) {
		return current, nil
	}
	ports, err := p.assignPorts(ctx, current, own, nodes)
	if err != nil && complete {
		p.makeDo(err)
		return current, nil
	}
	return ports, err
}

func (p *pass) assignPorts(ctx context.Context, current tenant.Ports, own []int32, nodes []string) (tenant.Ports, error) {
	if err := p.compete(); err != nil {
		return current, err
	}
	offered, invalid, err := index.OfferedPorts(ctx, p.reconciler.live, p.Namespace)
	if err != nil {
		return current, err
	}
	if invalid != nil {
		return current, condition.Stalled("InvalidPortPool", "%v", invalid).RetryIn(poolRetry)
	}
	assigned, err := p.assignedPorts(ctx)
	if err != nil {
		return current, err
	}
	agents, err := p.agentsOn(ctx, nodes)
	if err != nil {
		return current, err
	}
	taken := func(port int32) bool {
		return assigned.Has(port) || pool.IsNodePort(port) || !slices.Contains(own, port) && busy(ctx, agents, port)
	}
	fixed := p.plane.FixedPort
	if former := p.heritage.address.Port(v1alpha1.ExposureHostNetwork); fixed == 0 && former != 0 && !taken(former) {
		fixed = former
	}
	ports, err := pool.AssignPorts(current, fixed, p.heritage.address.Ports(offered), taken)
	switch {
	case errors.Is(err, pool.ErrPortTaken):
		err = condition.Stalled("PortTaken", "spec.kubeInKubeConfig.externalPort: port %d belongs to another cluster or to the host, as do the node ports from %d to %d; choose another",
			fixed, pool.FirstNodePort, pool.LastNodePort).RetryIn(poolRetry)
	case errors.Is(err, pool.ErrPoolExhausted):
		err = condition.Stalled("PortPoolExhausted", "A cluster needs five host ports, and fewer of the pool's %d are free; add some to portsPool in ConfigMap %s/%s, or use nodePort",
			len(offered), p.Namespace, pool.PortsConfigMap).RetryIn(poolRetry)
	}
	return ports, err
}

// assignedPorts returns the ports that are someone else's on this host, whether or not they listen now.
func (p *pass) assignedPorts(ctx context.Context) (sets.Set[int32], error) {
	clusters, err := p.allClusters(ctx)
	if err != nil {
		return nil, err
	}
	assigned := sets.New(hostsOwnPorts...)
	if p.plane.NodeLabel != "" {
		// These nodes may be the host's own control plane.
		assigned.Insert(hostAPIServerPort)
	}
	for _, other := range clusters {
		switch record := other.Status.Migration; {
		case other.UID == p.cluster.UID:
		case other.Status.Host == p.site.Name:
			assigned.Insert(other.Status.Port)
			for _, port := range other.Status.PortMap {
				assigned.Insert(port)
			}
		case migration.Involves(record, p.site.Name):
			assigned.Insert(slices.Collect(maps.Values(record.Standby.PortMap))...)
		}
	}
	return assigned, nil
}

// agentsOn returns the node-agents of those of these nodes that have one that answers.
func (p *pass) agentsOn(ctx context.Context, nodes []string) (map[string]agentapi.Agent, error) {
	agents := map[string]agentapi.Agent{}
	for _, node := range nodes {
		var machines v1alpha1.GlobalNodeList
		if err := p.host.List(ctx, &machines, index.OnNodeOf(p.site.Name, node), client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		for _, machine := range machines.Items {
			switch agent, err := p.Agents(machine.Name); {
			case err == nil:
				agents[node] = agent
			case errors.Is(err, observe.ErrPending) && meta.IsStatusConditionTrue(machine.Status.Conditions, v1alpha1.ConditionAgentReady):
				return nil, condition.Waiting("CheckingPorts", "Waiting for the node-agent on %s to say which ports are busy", node).RetryIn(200 * time.Millisecond)
			}
		}
	}
	return agents, nil
}

// busy tells whether something listens on port. An agent that fails is taken out of agents, so that it costs one timeout.
func busy(ctx context.Context, agents map[string]agentapi.Agent, port int32) bool {
	for node, agent := range agents {
		asking, cancel := context.WithTimeout(ctx, portCheckTimeout)
		status, err := agent.CheckPort(asking, &agentapi.PortRequest{Port: uint16(port)})
		cancel()
		if err != nil {
			log.FromContext(ctx).Error(err, "Choosing host ports without asking a node-agent", "node", node)
			delete(agents, node)
		} else if !status.Free {
			return true
		}
	}
	return false
}
