package virtualcluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Only the operator that status.shard names works on a tenant, and only that one passes it on. Whatever tenants
// compete for is given out by the main operator alone, so its locks are enough.

func (r *reconciler) setupShards(ctx context.Context, cache client.Reader) {
	r.leases = shard.NewLeases(ctx, r.Shards, r.live, func(name string) {
		for _, request := range index.Requests(ctx, cache, &v1alpha1.VirtualClusterList{}, index.OfShard(name)) {
			r.observers.wake(request.NamespacedName)
		}
	})
}

// compete comes before a tenant takes something that another could. Its error is for a shard, which then hands the tenant back.
func (p *pass) compete() error {
	if p.competes = true; p.Shards.IsMain() {
		return nil
	}
	return condition.Waiting("HandingOver", "The shard %s hands the cluster to the main operator, which gives out ports, addresses and quota", p.Shards.Own)
}

// needsMain tells that a host is to be chosen for the tenant, that it holds something on a second one, or that it has
// work in a cloud, which one process must put in order with the clean-up there.
func needsMain(cluster *v1alpha1.VirtualCluster) bool {
	return pool.WantsHost(cluster) || migration.UnderWay(cluster.Status.Migration) || cluster.Spec.Cloud.Account != ""
}

// belongsHere is false for a tenant that a shard must hand back before it does anything else.
func (p *pass) belongsHere() bool {
	return p.Shards.IsMain() || p.cluster.Labels[v1alpha1.LabelShard] == p.Shards.Own && !needsMain(p.cluster)
}

// settleShard comes last in a pass.
func (p *pass) settleShard() error {
	status, wanted := &p.cluster.Status, p.cluster.Labels[v1alpha1.LabelShard]
	if !p.Shards.IsMain() {
		if p.competes {
			p.handOver(shard.Main)
		}
		return nil
	}
	kept := func(reason, message string) {
		condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionSharded, false, reason, message)
	}
	switch {
	case wanted == shard.Main:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionSharded)
	case !slices.Contains(p.Shards.Names, wanted):
		kept("UnknownShard", "The main operator keeps the cluster, since the label "+v1alpha1.LabelShard+" names none of the shards in its configuration: ["+strings.Join(p.Shards.Names, ", ")+"]")
	case p.connecting:
		// It is too early to tell what the tenant needs.
	case p.competes || needsMain(p.cluster) || p.overall != nil && !p.asleep:
		kept("NeedsMain", "The main operator keeps a cluster that is stalled, has a cloud account, or waits for a host, a port, a virtual IP or quota")
	default:
		runs, err := p.leases.Runs(wanted)
		if runs {
			meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionSharded)
			p.handOver(wanted)
		} else if err == nil {
			kept("ShardDown", "The main operator keeps the cluster until an operator holds the Lease "+p.Shards.Lease(wanted).String())
		}
		return err
	}
	return nil
}

// handOver takes effect when the status is saved.
func (p *pass) handOver(to string) {
	p.letGo(p.key)
	p.cluster.Status.Shard = to
}

// passOn saves a change of shard and nothing else.
func (p *pass) passOn(ctx context.Context, to string) (reconcile.Result, error) {
	p.handOver(to)
	// After a conflict, the change that caused it brings another pass.
	if err := client.IgnoreNotFound(p.save(ctx)); !apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, nil
}

// standBy is the pass for another shard's tenant. The main operator takes one from a shard that has stopped, but only if
// that was removed, or the tenant is to leave it: all at once might be more than it can hold.
func (p *pass) standBy(ctx context.Context) (reconcile.Result, error) {
	holder := p.cluster.Status.Shard
	stays := slices.Contains(p.Shards.Names, holder) && p.cluster.Labels[v1alpha1.LabelShard] == holder && p.cluster.DeletionTimestamp == nil
	if p.letGo(p.key); stays || !p.Shards.IsMain() {
		return reconcile.Result{}, nil
	}
	if runs, err := p.leases.Runs(holder); runs || errors.Is(err, observe.ErrPending) {
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	return p.passOn(ctx, shard.Main)
}

// letGo ends all that runs in the background for a tenant.
func (r *reconciler) letGo(key client.ObjectKey) {
	r.observers.stop(key)
	r.tenants.Disconnect(key)
	r.cloudJobs.Stop(key)
	r.evictions.Stop(key)
	r.seats.Stop(key)
	r.stopTransfers(key)
}
