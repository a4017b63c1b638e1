package warmpool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxStarting keeps a large pool from slowing the host down, and a template that cannot start from filling it.
const maxStarting = 4

const reasonRefused = "Refused"

type pools struct{ host client.Client }

func (r pools) Reconcile(ctx context.Context, pool *v1alpha1.VirtualClusterPool) (reconcile.Result, error) {
	if pool.DeletionTimestamp != nil {
		return reconcile.Result{}, nil // The garbage collector takes the unclaimed clusters.
	}
	found, err := takeStock(ctx, r.host, pool)
	if err != nil {
		return reconcile.Result{}, err
	}
	outcome := cmp.Or(r.fill(ctx, pool, found), shortage(pool, found))
	if lostRace(outcome) {
		return result(outcome, nil, 0)
	}
	before, status := pool.Status.DeepCopy(), &pool.Status
	status.ObservedGeneration = pool.Generation
	status.Ready, status.Claimed, status.Waiting = int32(len(found.ready)), int32(found.claimed), int32(len(found.queue))
	if condition.SumUp(&status.Conditions, pool.Generation, outcome, "The pool is full"); !equality.Semantic.DeepEqual(before, status) {
		err = r.host.Status().Update(ctx, pool)
	}
	return result(outcome, err, 0)
}

func wanted(pool *v1alpha1.VirtualClusterPool, found stock) int {
	return min(int(pool.Spec.Size)+len(found.queue), max(int(pool.Spec.MaxClusters)-found.claimed, 0))
}

func (r pools) fill(ctx context.Context, pool *v1alpha1.VirtualClusterPool, found stock) error {
	model, err := draft(pool)
	if err != nil {
		return err
	}
	// An invalid template costs no cluster, so taking it back is quick. A quota may refuse until the outdated ones are gone.
	if len(found.outdated) > 0 {
		err := r.create(ctx, model, client.DryRunAll, client.DisableReadYourWritesConsistency)
		if obstacle, _ := condition.Of(err); err != nil && obstacle.Reason != reasonRefused {
			return err
		}
	}
	idle := slices.Concat(found.ready, found.starting)
	kept := min(wanted(pool, found), len(idle))
	for _, cluster := range slices.Concat(found.outdated, idle[kept:]) {
		// The version tells that no claim has taken it meanwhile.
		if err := r.host.Delete(ctx, cluster.DeepCopy(), client.Preconditions{UID: &cluster.UID, ResourceVersion: &cluster.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for range min(wanted(pool, found)-kept, maxStarting-len(found.starting), int(pool.Spec.MaxClusters)-found.all) {
		if err := r.create(ctx, model); err != nil {
			return err
		}
	}
	return nil
}

func (r pools) create(ctx context.Context, model *v1alpha1.VirtualCluster, options ...client.CreateOption) error {
	cluster := model.DeepCopy()
	cluster.Name = model.GenerateName + rand.String(5)
	err := r.host.Create(ctx, cluster, options...)
	// Without the name a refusal reads the same each time, and so does not rewrite the status.
	switch cause := strings.ReplaceAll(fmt.Sprint(err), cluster.Name, model.GenerateName+"*"); {
	case apierrors.IsInvalid(err):
		return invalidTemplate(cause).RetryIn(lookAgain)
	case apierrors.IsForbidden(err):
		return condition.Stalled(reasonRefused, "The host refuses a new cluster: %s", cause).RetryIn(lookAgain)
	}
	return err
}

// shortage tells why a claim might not be served at once.
func shortage(pool *v1alpha1.VirtualClusterPool, found stock) error {
	if invalid := allow.Check(pool.Spec.Allow); invalid != nil {
		return invalid
	}
	for _, cluster := range found.starting {
		if stalled := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil {
			return condition.Stalled("ClusterStalled", "VirtualCluster %s: %s", cluster.Name, stalled.Message)
		}
	}
	switch {
	case len(found.ready) >= int(pool.Spec.Size)+len(found.queue):
		return nil
	case len(found.starting) > 0:
		return condition.Waiting("Filling", "VirtualCluster %s is not ready: %s", found.starting[0].Name, cmp.Or(found.starting[0].Status.Reason, "it is new"))
	case found.all >= int(pool.Spec.MaxClusters):
		return condition.Waiting("AtLimit", "The pool has its spec.maxClusters of %d, and makes another when one is gone", pool.Spec.MaxClusters)
	}
	return condition.Waiting("Filling", "Clusters are being made")
}
