package virtualcluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/controlplane"
	"github.com/kubenest-io/kubenest/pkg/pool"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

const (
	// entryPatience is how long an entry node may be down before the tenant's address moves: longer than a reboot.
	entryPatience = 5 * time.Minute
	// poolRetry is how often a tenant without ports looks again, since the pool's ConfigMap is not watched.
	poolRetry = 5 * time.Second

	hostAPIServerPort = 6443
)

// hostsOwnPorts are where a host's own etcd, node-agent, kubelet, kube-proxy and controllers listen.
var hostsOwnPorts = []int32{2379, 2380, 2381, agentapi.DefaultPort, 10248, 10249, 10250, 10256, 10257, 10259}

// expose makes the Services, and settles the tenant's address and ports.
func (p *pass) expose(ctx context.Context) error {
	var services []*corev1.Service
	for _, desired := range controlplane.Services(p.plane.Tenant) {
		service, err := apply.Apply[*corev1.Service](ctx, p.objects, desired)
		if err != nil {
			return err
		}
		services = append(services, service)
	}
	access, err := controlplane.AccessFrom(p.plane.Tenant, services)
	if err != nil {
		return err
	}

	p.addresses.Lock()
	defer p.addresses.Unlock()
	entries := 1
	if p.plane.Exposure == v1alpha1.ExposureHostNetwork {
		entries = int(p.plane.APIServer.Replicas)
		if access.Ports, err = p.hostPorts(ctx); err != nil {
			return err
		}
	}
	if access.Entries, err = p.chooseEntries(ctx, entries); err != nil {
		return err
	}
	status := &p.cluster.Status
	status.Exposure, status.PortMap, status.EntryNodes, status.Endpoint = p.plane.Exposure, access.Ports.Map(), access.Nodes(), access.URL()
	p.plane.Access = access
	return p.save(ctx)
}

func (p *pass) hostPorts(ctx context.Context) (tenant.Ports, error) {
	var current tenant.Ports
	fixed := p.plane.FixedPort
	if p.cluster.Status.Exposure == v1alpha1.ExposureHostNetwork {
		current = tenant.PortsFromMap(p.cluster.Status.PortMap)
	}
	if ports, err := pool.AssignPorts(current, fixed, nil, nil); err == nil && ports == current {
		return current, nil
	}

	offered, err := p.portPool(ctx)
	if err != nil {
		return current, err
	}
	taken, err := p.takenPorts(ctx)
	if err != nil {
		return current, err
	}
	ports, err := pool.AssignPorts(current, fixed, offered, taken)
	switch {
	case errors.Is(err, pool.ErrPortTaken):
		err = condition.Stalled("PortTaken", "spec.kubeInKubeConfig.externalPort: port %d belongs to another cluster or to the host; choose another", fixed).RetryIn(poolRetry)
	case errors.Is(err, pool.ErrPoolExhausted):
		err = condition.Stalled("PortPoolExhausted", "A cluster needs five host ports, and fewer of the pool's %d are free; add some to portsPool in ConfigMap %s/%s, or use nodePort",
			len(offered), p.Namespace, pool.PortsConfigMap).RetryIn(poolRetry)
	}
	return ports, err
}

func (p *pass) portPool(ctx context.Context) ([]int32, error) {
	key := client.ObjectKey{Namespace: p.Namespace, Name: pool.PortsConfigMap}
	var configMap corev1.ConfigMap
	if err := p.live.Get(ctx, key, &configMap); apierrors.IsNotFound(err) {
		return pool.DefaultPorts(), nil
	} else if err != nil {
		return nil, err
	}
	ports, err := pool.ParsePorts([]byte(configMap.Data[pool.PortsKey]))
	if err != nil {
		return nil, condition.Stalled("InvalidPortPool", "ConfigMap %s, key %s: %v", key, pool.PortsKey, err).RetryIn(poolRetry)
	}
	return ports, nil
}

func (p *pass) takenPorts(ctx context.Context) (sets.Set[int32], error) {
	var clusters v1alpha1.VirtualClusterList
	if err := p.host.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	taken := sets.New(hostsOwnPorts...)
	if p.plane.NodeLabel != "" {
		// These nodes may be the host's own control plane.
		taken.Insert(hostAPIServerPort)
	}
	for _, other := range clusters.Items {
		if other.UID != p.cluster.UID {
			taken.Insert(other.Status.Port)
			for _, port := range other.Status.PortMap {
				taken.Insert(port)
			}
		}
	}
	return taken, nil
}

// chooseEntries keeps the current entries if they will do, and only otherwise looks at every node.
func (p *pass) chooseEntries(ctx context.Context, count int) ([]tenant.Entry, error) {
	current := p.cluster.Status.EntryNodes
	var nodes corev1.NodeList
	for _, name := range current {
		var node corev1.Node
		if err := p.host.Get(ctx, client.ObjectKey{Name: name}, &node); err == nil {
			nodes.Items = append(nodes.Items, node)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	candidates, addresses := p.entryCandidates(nodes.Items)
	if len(candidates) < count || slices.ContainsFunc(candidates, func(c pool.Candidate) bool { return c.Lost }) {
		if err := p.host.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
		candidates, addresses = p.entryCandidates(nodes.Items)
		for i, candidate := range candidates {
			var entering v1alpha1.VirtualClusterList
			if err := p.host.List(ctx, &entering, index.OnNode(candidate.Name), client.UnsafeDisableDeepCopy); err != nil {
				return nil, err
			}
			candidates[i].Tenants = len(entering.Items)
		}
	}
	var entries []tenant.Entry
	for _, name := range pool.Entries(current, candidates, count) {
		entries = append(entries, tenant.Entry{Node: name, Address: addresses[name]})
	}
	if len(entries) < count {
		// The entries that are left must still get the tenant's address.
		p.entryShortage = p.tooFewEntries(len(entries), count)
	}
	if len(entries) == 0 {
		return nil, p.entryShortage
	}
	return entries, nil
}

func (p *pass) entryCandidates(nodes []corev1.Node) ([]pool.Candidate, map[string]netip.Addr) {
	var candidates []pool.Candidate
	addresses := map[string]netip.Addr{}
	for i := range nodes {
		node := &nodes[i]
		// The kubernetes Service leads here, so the address must be of its family.
		address, found := hostnode.OfFamily(hostnode.Addresses(node.Status.Addresses, p.AddressType), p.plane.Network.APIServerIP())
		if !found || !controlplane.MayRunOn(p.plane.Tenant, node) {
			continue
		}
		candidate := pool.Candidate{Name: node.Name, Usable: hostnode.Ready(node) && controlplane.Tolerates(p.plane.Tenant, node)}
		if !hostnode.Ready(node) && slices.Contains(p.cluster.Status.EntryNodes, node.Name) {
			candidate.Lost = p.elapsed(condition.NodeReady(node).LastTransitionTime.Time, entryPatience)
		}
		candidates, addresses[node.Name] = append(candidates, candidate), address
	}
	return candidates, addresses
}

func (p *pass) tooFewEntries(found, count int) error {
	suitable := "that is Ready, untainted and reserved, and has an " + string(p.AddressType) + " of the family of " + p.plane.Network.Services[0].String()
	if p.plane.NodeLabel != "" {
		suitable = "labelled " + p.plane.NodeLabel + " " + suitable
	}
	if found == 0 {
		return condition.Stalled("NoEntryNode", "The API server needs a host node %s; add one, or run `kosmosctl node reserve`", suitable).RetryIn(poolRetry)
	}
	return condition.Stalled("TooFewEntryNodes", "In hostNetwork mode each of the %d API servers needs a host node %s, and there are %d; lower the replicas, or use nodePort",
		count, suitable, found).RetryIn(poolRetry)
}
