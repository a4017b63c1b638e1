// Package index holds the look-ups that the controllers make in the host's cache.
package index

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

const (
	claimant = "claimant"
	node     = "node"
	wanting  = "wanting"
	account  = "account"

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

// UsingAccount selects the VirtualClusters that name a CloudAccount.
func UsingAccount(name string) client.ListOption { return client.MatchingFields{account: name} }

// WantingMachines selects the VirtualClusters to which a change in the pool may matter.
func WantingMachines() client.ListOption { return client.MatchingFields{wanting: machines} }

// WantingEntries selects the VirtualClusters to which a change in any host Node may matter.
func WantingEntries() client.ListOption { return client.MatchingFields{wanting: entries} }

// Register adds the indexes to the cache.
func Register(ctx context.Context, cache client.FieldIndexer) error {
	return errors.Join(
		add(ctx, cache, claimant, &v1alpha1.GlobalNode{}, claimantOf),
		add(ctx, cache, node, &v1alpha1.GlobalNode{}, func(machine *v1alpha1.GlobalNode) []string { return []string{machine.NodeName()} }),
		add(ctx, cache, node, &corev1.Pod{}, func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }),
		add(ctx, cache, node, &corev1.PersistentVolume{}, NodesOfVolume),
		add(ctx, cache, node, &v1alpha1.VirtualCluster{}, func(cluster *v1alpha1.VirtualCluster) []string { return cluster.Status.EntryNodes }),
		add(ctx, cache, account, &v1alpha1.VirtualCluster{}, func(cluster *v1alpha1.VirtualCluster) []string { return []string{cluster.Spec.Cloud.Account} }),
		add(ctx, cache, wanting, &v1alpha1.VirtualCluster{}, wants))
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

func wants(cluster *v1alpha1.VirtualCluster) []string {
	var wanted []string
	// A cluster that has all it asks for would still swap a machine for one that it prefers.
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionMachinesReady) || len(cluster.Spec.PromoteResources.NodeInfos) > 0 {
		wanted = append(wanted, machines)
	}
	if !meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionControlPlaneReady) || lacksEntries(cluster) {
		wanted = append(wanted, entries)
	}
	return wanted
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
