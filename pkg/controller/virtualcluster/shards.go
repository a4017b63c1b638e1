package virtualcluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Only the operator that status.shard names works on a tenant, and only that one passes it on. Whatever tenants
// compete for is given out by the main operator alone, so its locks are enough.

// shardRetry is how often a shard's lease is read again while it is waited for.
const shardRetry = 5 * time.Second

// compete comes before a tenant takes something that another could. Its error is for a shard, which then hands the tenant back.
func (p *pass) compete() error {
	if p.competes = true; p.Shards.IsMain() {
		return nil
	}
	return condition.Waiting("HandingOver", "The shard %s hands the cluster to the main operator, which gives out ports, addresses and quota", p.Shards.Own)
}

// needsMain tells that a host is to be chosen for the tenant, or that it holds something on a second one.
func needsMain(cluster *v1alpha1.VirtualCluster) bool {
	status, choice := &cluster.Status, cluster.Spec.Host
	return status.Pinned == nil || migration.UnderWay(status.Migration) ||
		choice != (v1alpha1.HostChoice{}) && !equality.Semantic.DeepEqual(status.HostChosenFor, &choice)
}

// belongsHere is false for a tenant that a shard must hand back before it does anything else.
func (p *pass) belongsHere() bool {
	return p.Shards.IsMain() || p.cluster.Labels[v1alpha1.LabelShard] == p.Shards.Own && !needsMain(p.cluster)
}

// settleShard comes last in a pass.
func (p *pass) settleShard(ctx context.Context) error {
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
	case p.connection == nil && p.overall == nil && errors.Is(p.disconnected(), observe.ErrPending):
		// It is too early to tell what the tenant needs.
	case p.competes || needsMain(p.cluster) || p.overall != nil && !p.asleep:
		kept("NeedsMain", "The main operator keeps the cluster until it has its host, ports, addresses and quota")
	default:
		runs, err := p.Shards.Runs(ctx, p.reconciler.live, wanted)
		if runs {
			meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionSharded)
			p.handOver(wanted)
		} else if err == nil {
			kept("ShardDown", "The main operator keeps the cluster until an operator holds the Lease "+p.Shards.Lease(wanted).String())
			p.retry = condition.Soonest(p.retry, shardRetry)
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

// standBy is the pass for another shard's tenant. The main operator takes back those of a shard that was removed.
func (p *pass) standBy(ctx context.Context) (reconcile.Result, error) {
	holder := p.cluster.Status.Shard
	if p.letGo(p.key); !p.Shards.IsMain() || slices.Contains(p.Shards.Names, holder) {
		return reconcile.Result{}, nil
	}
	if runs, err := p.Shards.Runs(ctx, p.reconciler.live, holder); err != nil {
		return reconcile.Result{}, err
	} else if runs {
		return reconcile.Result{RequeueAfter: shardRetry}, nil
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
