// Package index holds the look-ups that the controllers make in the host's cache.
package index

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	claimant = "claimant"
	node     = "node"
	home     = "home"
	wanting  = "wanting"
	account  = "account"
	store    = "store"
	backedUp = "backedUp"
	restored = "restored"
	shard    = "shard"

	machines = "machines"
	entries  = "entries"
)

// ClaimedBy selects the GlobalNodes that a VirtualCluster of this name holds or held.
func ClaimedBy(cluster client.ObjectKey) client.ListOption {
	return client.MatchingFields{claimant: cluster.String()}
}

// OnNode selects what is tied to a host Node: its GlobalNode, the control-plane pods on it, the PersistentVolumes
// on its disks, or the VirtualClusters that it is an entry of.
func OnNode(name string) client.ListOption { return client.MatchingFields{node: name} }

// OnNodeOf selects, in the root's cache, the GlobalNode of any host's Node, or the VirtualClusters that it is an entry of.
func OnNodeOf(host, name string) client.ListOption { return OnNode(nodesOf(host, name)[0]) }

// AtHome selects the GlobalNodes of a host.
func AtHome(host string) client.ListOption { return client.MatchingFields{home: host} }

// nodesOf qualifies the names of a member's Nodes, which the root's may have too.
func nodesOf(host string, names ...string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = strings.TrimPrefix(host+"/"+name, "/")
	}
	return keys
}

// UsingAccount selects the VirtualClusters that name a CloudAccount.
func UsingAccount(name string) client.ListOption { return client.MatchingFields{account: name} }

// UsingStore selects the VirtualClusters that name a DataStore.
func UsingStore(name string) client.ListOption { return client.MatchingFields{store: name} }

// OfShard selects the VirtualClusters that a shard has, or is to have.
func OfShard(name string) client.ListOption { return client.MatchingFields{shard: name} }

// BackupsOf selects the VirtualClusterBackups that name a VirtualCluster.
func BackupsOf(cluster client.ObjectKey) client.ListOption {
	return client.MatchingFields{backedUp: cluster.String()}
}

// Restoring selects the VirtualClusterRestores for a cluster that have not ended.
func Restoring(cluster client.ObjectKey) client.ListOption {
	return client.MatchingFields{restored: cluster.String()}
}

// WantingMachines selects the VirtualClusters to which a change in the pool may matter.
func WantingMachines() client.ListOption { return client.MatchingFields{wanting: machines} }

// WantingEntries selects the VirtualClusters to which a change in any host Node may matter.
func WantingEntries() client.ListOption { return client.MatchingFields{wanting: entries} }

// Register adds the indexes to the cache.
func Register(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		add(ctx, cache, claimant, &v1alpha1.GlobalNode{}, claimantOf),
		add(ctx, cache, node, &v1alpha1.GlobalNode{}, func(machine *v1alpha1.GlobalNode) []string {
			return nodesOf(machine.Spec.HomeCluster, machine.NodeName())
		}),
		add(ctx, cache, home, &v1alpha1.GlobalNode{}, func(machine *v1alpha1.GlobalNode) []string { return []string{machine.Spec.HomeCluster} }),
		RegisterInHost(ctx, cache),
		add(ctx, cache, node, &v1alpha1.VirtualCluster{}, func(cluster *v1alpha1.VirtualCluster) []string {
			return nodesOf(cluster.Status.Host, cluster.Status.EntryNodes...)
		}),
		add(ctx, cache, account, &v1alpha1.VirtualCluster{}, func(cluster *v1alpha1.VirtualCluster) []string { return []string{cluster.Spec.Cloud.Account} }),
		add(ctx, cache, store, &v1alpha1.VirtualCluster{}, func(cluster *v1alpha1.VirtualCluster) []string { return []string{cluster.Spec.Datastore.Shared} }),
		add(ctx, cache, backedUp, &v1alpha1.VirtualClusterBackup{}, func(backup *v1alpha1.VirtualClusterBackup) []string {
			return []string{client.ObjectKey{Namespace: backup.Namespace, Name: backup.Spec.VirtualCluster}.String()}
		}),
		add(ctx, cache, shard, &v1alpha1.VirtualCluster{}, func(cluster *v1alpha1.VirtualCluster) []string {
			return []string{cluster.Status.Shard, cluster.Labels[v1alpha1.LabelShard]}
		}),
		add(ctx, cache, hostInUse, &v1alpha1.VirtualCluster{}, hostsOf),
		add(ctx, cache, restored, &v1alpha1.VirtualClusterRestore{}, restoredBy),
		add(ctx, cache, unbound, &v1alpha1.VirtualClusterClaim{}, poolWantedBy),
		add(ctx, cache, wanting, &v1alpha1.VirtualCluster{}, wants))
}

// RegisterInHost adds those of the indexes that a member's cache has too.
func RegisterInHost(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		add(ctx, cache, node, &corev1.Pod{}, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }),
		add(ctx, cache, node, &corev1.PersistentVolume{}, NodesOfVolume))
}

func add[T client.Object](ctx context.Context, cache client.FieldIndexer, name string, kind T, values func(T) []string) error {
	return cache.IndexField(ctx, kind, name, func(object client.Object) []string { return values(object.(T)) })
}

func claimantOf(machine *v1alpha1.GlobalNode) []string {
	if claim := machine.Spec.ClaimRef; claim != nil {
		return []string{claim.Key().String()}
	}
	return nil
}

func restoredBy(restore *v1alpha1.VirtualClusterRestore) []string {
	if restore.Status.Stage.Ended() {
		return nil
	}
	return []string{client.ObjectKey{Namespace: restore.Namespace, Name: restore.Spec.VirtualCluster}.String()}
}

func wants(cluster *v1alpha1.VirtualCluster) []string {
	if cluster.Spec.Sleep {
		return nil
	}
	var wanted []string
	if lacksMachines(cluster) {
		wanted = append(wanted, machines)
	}
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionControlPlaneReady) || lacksEntries(cluster) {
		wanted = append(wanted, entries)
	}
	return wanted
}

// lacksMachines is false for a cluster that only waits for the machines that it has claimed.
func lacksMachines(cluster *v1alpha1.VirtualCluster) bool {
	spec, status := &cluster.Spec, &cluster.Status
	staying := slices.DeleteFunc(slices.Clone(status.Nodes), func(node v1alpha1.AssignedNode) bool { return node.Returning })
	// A cluster that has all it asks for would still swap a machine for one that it prefers.
	for _, preferred := range spec.PromoteResources.NodeInfos {
		if !slices.ContainsFunc(staying, func(node v1alpha1.AssignedNode) bool { return node.Name == preferred.NodeName }) {
			return true
		}
	}
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMachinesReady)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return false
	}
	return ready.Reason != v1alpha1.ReasonWaitingForMachines || spec.ReplaceDeadMachinesAfter != nil || len(status.NodesBeforeSleep) > 0
}

func lacksEntries(cluster *v1alpha1.VirtualCluster) bool {
	t, err := tenant.New(cluster)
	return err == nil && len(cluster.Status.EntryNodes) < t.EntriesWanted()
}

// NodesOfVolume returns the node names or host names that a volume in use is tied to. Drivers of local storage
// each have a label of their own for that, so any label counts that does not name a zone or a region.
func NodesOfVolume(volume *corev1.PersistentVolume) []string {
	affinity := volume.Spec.NodeAffinity
	if volume.Spec.ClaimRef == nil || affinity == nil || affinity.Required == nil {
		return nil
	}
	var names []string
	for _, term := range affinity.Required.NodeSelectorTerms {
		for _, rule := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if rule.Operator == corev1.NodeSelectorOpIn && !strings.HasSuffix(rule.Key, "zone") && !strings.HasSuffix(rule.Key, "region") {
				names = append(names, rule.Values...)
			}
		}
	}
	return names
}

// Requests returns a request for each object that selection finds. It serves event handlers, which cannot fail or wait.
func Requests(ctx context.Context, cache client.Reader, list client.ObjectList, selection client.ListOption) []reconcile.Request {
	var requests []reconcile.Request
	err := cache.List(ctx, list, selection, client.UnsafeDisableDeepCopy)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot tell which objects an event concerns")
	}
	return requests
}
