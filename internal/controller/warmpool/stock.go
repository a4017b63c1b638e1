package warmpool

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// reasonQueued marks the claims that may have a cluster, and have found none.
const reasonQueued = "Queued"

// stock is a pool's clusters and waiting claims, each from the oldest. They are the cache's: copy one to change it.
type stock struct {
	// outdated are of an earlier template.
	ready, starting, outdated []*v1alpha1.VirtualCluster
	claimed, all              int
	queue                     []*v1alpha1.VirtualClusterClaim
}

func takeStock(ctx context.Context, host client.Reader, pool *v1alpha1.VirtualClusterPool) (s stock, _ error) {
	var clusters v1alpha1.VirtualClusterList
	var unbound v1alpha1.VirtualClusterClaimList
	if err := cmp.Or(
		host.List(ctx, &clusters, client.InNamespace(pool.Namespace), client.MatchingLabels{v1alpha1.LabelPool: pool.Name}, client.UnsafeDisableDeepCopy),
		host.List(ctx, &unbound, index.UnboundIn(client.ObjectKeyFromObject(pool)), client.UnsafeDisableDeepCopy),
	); err != nil {
		return s, err
	}
	slices.SortFunc(clusters.Items, func(a, b v1alpha1.VirtualCluster) int { return byAge(&a, &b) })
	template, served := digest(pool), map[string]bool{}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		switch claim := cluster.Labels[v1alpha1.LabelClaimUID]; {
		case cluster.DeletionTimestamp != nil:
		case claim != "":
			s.claimed++
			served[claim] = true
		case !metav1.IsControlledBy(cluster, pool):
			continue
		case cluster.Annotations[annotationTemplate] != template:
			s.outdated = append(s.outdated, cluster)
		case condition.Holds(cluster.Status.Conditions, cluster.Generation, v1alpha1.ConditionReady):
			s.ready = append(s.ready, cluster)
		default:
			s.starting = append(s.starting, cluster)
		}
		s.all++
	}
	for i := range unbound.Items {
		claim := &unbound.Items[i]
		if ready := meta.FindStatusCondition(claim.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == reasonQueued && !served[string(claim.UID)] {
			s.queue = append(s.queue, claim)
		}
	}
	slices.SortFunc(s.queue, func(a, b *v1alpha1.VirtualClusterClaim) int { return byAge(a, b) })
	return s, nil
}

func byAge(a, b client.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetUID(), b.GetUID()))
}

// due returns the cluster for a claim, or nil if those that have waited longer need all.
func (s stock) due(claim *v1alpha1.VirtualClusterClaim) *v1alpha1.VirtualCluster {
	place := slices.IndexFunc(s.queue, func(waiting *v1alpha1.VirtualClusterClaim) bool { return waiting.UID == claim.UID })
	if place < 0 {
		place = len(s.queue)
	}
	if place >= len(s.ready) {
		return nil
	}
	return s.ready[place].DeepCopy()
}
