package virtualcluster

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// considerMigration begins one if spec.host asks for that, and returns why the cluster is not yet settled where it should be.
func (p *pass) considerMigration(ctx context.Context) error {
	status := &p.cluster.Status
	record := status.Migration
	if record != nil && !migration.Requested(p.cluster) {
		// Asking for the same host later is a new request.
		record.Request = nil
	}
	if migration.GivenUp(p.cluster) {
		return condition.Stalled("MigrationFailed", "The migration to %s has failed, and the cluster stays on %s. `kosmosctl migrate` tries again, as does the annotation %s=%s. %s",
			hostName(record.To), hostName(status.Host), v1alpha1.AnnotationRetryMigration, record.ID, record.Failure)
	}
	switch fits, err := p.fitsItsHost(ctx); {
	case err != nil:
		return err
	case fits && migration.Frozen(record):
		return condition.Waiting(reasonMigrating, "The cluster starts again on %s", hostName(status.Host))
	case fits:
		return nil
	case len(status.Operations) > 0:
		return condition.Waiting("Queued", "The migration waits for the end of the operation %s", status.Operations[0].Kind)
	case restoreplan.Holds(status.Restore):
		return condition.Waiting("Queued", "The migration waits until a restore has given the cluster its data")
	}
	return p.beginMigration(ctx)
}

// fitsItsHost judges each spec.host once, so that a change of a Cluster's labels moves nobody.
func (p *pass) fitsItsHost(ctx context.Context) (bool, error) {
	status, choice := &p.cluster.Status, p.cluster.Spec.Host
	if status.Pinned == nil || !pool.WantsHost(p.cluster) {
		return true, nil
	}
	selected, err := p.selectedHosts(ctx, choice)
	if !slices.ContainsFunc(selected, func(cluster v1alpha1.Cluster) bool { return hostNamed(cluster.Name) == status.Host }) {
		return false, err
	}
	status.HostChosenFor = choice.DeepCopy()
	return true, nil
}

func (p *pass) beginMigration(ctx context.Context) error {
	p.addresses.Lock()
	defer p.addresses.Unlock()
	target, err := p.chooseHost(ctx, p.cluster.Spec.Host)
	if err != nil {
		return err
	}
	status := &p.cluster.Status
	if i := slices.IndexFunc(status.Leftovers, func(left v1alpha1.Leftover) bool { return left.Host == target }); i >= 0 {
		return condition.Waiting("ClearingTarget", "An earlier migration has left something in %s, which must go first. %s", hosts.Describe(target), status.Leftovers[i].Reason)
	}
	if err := p.checkVacant(ctx, p.siteOn(ctx, target)); err != nil {
		return err
	}
	earlier := status.Migration
	migration.Begin(p.cluster, target, rand.Uint32(), time.Now())
	begun := p.enterMigrationStage()
	if err := p.save(ctx); err != nil {
		// A later save, outside the lock, could take a place that has gone to another cluster since.
		status.Migration = earlier
		p.endOperation(v1alpha1.OperationMigration)
		return err
	}
	return begun
}

// checkVacant makes sure that all which the target will hold under the cluster's labels is the migration's, and so may be cleared.
func (p *pass) checkVacant(ctx context.Context, target *hosts.Site) error {
	for _, kind := range []struct {
		name string
		list client.ObjectList
	}{{"PersistentVolumeClaim", &corev1.PersistentVolumeClaimList{}}, {"Service", &corev1.ServiceList{}}} {
		// Other tenants wait for the lock, and clearLeftovers has seen its own deletions arrive.
		if err := target.Client.List(ctx, kind.list, client.InNamespace(p.names.Namespace), client.MatchingLabels(p.names.Labels()), client.DisableReadYourWritesConsistency); err != nil {
			return err
		}
		if meta.LenList(kind.list) > 0 {
			return condition.Stalled("TargetInUse", "In %s the namespace %s has a %s with the label %s=%s, which is of another cluster of this name; remove it, or choose another host",
				hosts.Describe(target.Name), p.names.Namespace, kind.name, v1alpha1.LabelVirtualCluster, p.names.Name)
		}
	}
	return nil
}
