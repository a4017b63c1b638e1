package virtualcluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// entryPatience is how long an entry node may be down before the tenant's address moves: longer than a reboot.
const entryPatience = 5 * time.Minute

// chooseEntries keeps the current entries if they will do, and only otherwise looks at every node.
func (p *pass) chooseEntries(ctx context.Context) ([]tenant.Entry, error) {
	current, count := p.cluster.Status.EntryNodes, p.plane.EntriesWanted()
	var nodes []*corev1.Node
	for _, name := range current {
		node := &corev1.Node{}
		if err := p.host.Get(ctx, client.ObjectKey{Name: name}, node); err == nil {
			nodes = append(nodes, node)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	candidates, byName := p.entryCandidates(nodes)
	if len(candidates) < count || slices.ContainsFunc(candidates, func(c pool.Candidate) bool { return c.Lost }) {
		nodes, err := p.hostNodes(ctx)
		if err != nil {
			return nil, err
		}
		entering, err := p.tenantsByEntry(ctx)
		if err != nil {
			return nil, err
		}
		candidates, byName = p.entryCandidates(nodes)
		for i, candidate := range candidates {
			// A restored cluster's former entries count as emptier than any.
			candidates[i].Tenants = cmp.Or(p.heritage.address.Rank(byName[candidate.Name]), entering[candidate.Name])
		}
	}
	var entries []tenant.Entry
	for _, name := range pool.Entries(current, candidates, count) {
		entries = append(entries, byName[name])
	}
	switch {
	case len(entries) == 0:
		return nil, condition.Stalled("NoEntryNode", "The API server needs a host node %s; add one, or run `kosmosctl node reserve`. If the host lacks that IP family, make the cluster anew with other ranges in spec.network", p.suitableEntry()).RetryIn(poolRetry)
	case len(entries) < count && p.plane.Exposure == v1alpha1.ExposureHostNetwork:
		p.makeDo(condition.Stalled("TooFewEntryNodes", "In hostNetwork mode each of the %d API servers needs a host node %s, and there are %d; lower the replicas, or use nodePort",
			count, p.suitableEntry(), len(entries)).RetryIn(poolRetry))
	}
	return entries, nil
}

// tenantsByEntry counts, for each of the host's nodes, the tenants that are reached through it.
func (p *pass) tenantsByEntry(ctx context.Context) (map[string]int, error) {
	clusters, err := p.allClusters(ctx)
	counts := map[string]int{}
	for _, cluster := range clusters {
		if cluster.Status.Host == p.site.Name {
			for _, node := range cluster.Status.EntryNodes {
				counts[node]++
			}
		}
	}
	return counts, err
}

func (p *pass) entryCandidates(nodes []*corev1.Node) ([]pool.Candidate, map[string]tenant.Entry) {
	var candidates []pool.Candidate
	byName := map[string]tenant.Entry{}
	before := *p.plane.Tenant
	before.Settings.Placement = p.cluster.Status.Placement
	for _, node := range nodes {
		if !controlplane.MayRunOn(p.plane.Tenant, node) {
			continue
		}
		entry, found := p.entryAt(node)
		// A taint that comes later leaves the address alone, but one that the spec has stopped tolerating does not.
		if !found || controlplane.Tolerates(&before, node) && !controlplane.Tolerates(p.plane.Tenant, node) {
			continue
		}
		candidate := pool.Candidate{Name: node.Name, Down: entry.Down, Usable: !entry.Down && controlplane.Tolerates(p.plane.Tenant, node)}
		if entry.Down && slices.Contains(p.cluster.Status.EntryNodes, node.Name) {
			candidate.Lost = p.elapsed(condition.NodeReady(node).LastTransitionTime.Time, entryPatience)
		}
		if candidate.Lost {
			// Any node that becomes usable would replace it.
			p.retry = condition.Soonest(p.retry, poolRetry)
		}
		candidates, byName[node.Name] = append(candidates, candidate), entry
	}
	return candidates, byName
}

// entryAt needs an address of the tenant's first family, because the kubernetes Service leads there.
func (p *pass) entryAt(node *corev1.Node) (entry tenant.Entry, found bool) {
	entry = tenant.Entry{Node: node.Name, Down: !hostnode.Ready(node)}
	addresses, ranges := hostnode.Addresses(node.Status.Addresses, p.AddressType), p.plane.Network.Services
	entry.Address, found = hostnode.OfFamily(addresses, ranges[0].Addr())
	if len(ranges) > 1 {
		entry.Second, _ = hostnode.OfFamily(addresses, ranges[1].Addr())
	}
	entry.NotPodIP = entry.Address != hostnode.PodIP(node)
	return entry, found
}

func (p *pass) suitableEntry() string {
	suitable := "that is Ready, untainted and reserved, and has an " + string(p.AddressType) + " of the family of " + p.plane.Network.Services[0].String()
	if len(p.plane.Settings.Placement.NodeSelector) > 0 {
		suitable += ", and that spec.controlPlane.placement selects"
	}
	if p.plane.NodeLabel != "" {
		suitable = "labelled " + p.plane.NodeLabel + " " + suitable
	}
	return suitable
}

// checkEntries reports a node that is down when no other stands in for it.
func checkEntries(access tenant.Access) error {
	first := access.Entries[0]
	inKubeconfigs := len(access.Balancer) == 0 && access.Public.Host == ""
	if first.Down && (inKubeconfigs || access.LiveEntries() == 0) {
		return condition.Waiting("EntryNodeDown", "The host node %s, through which the cluster is reached, is not Ready; after %s another takes its place, if there is one", first.Node, entryPatience)
	}
	return nil
}
