package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	maxMigrationFailure = 600
	reasonMigrating     = "Migrating"
)

// migrationState outlasts the observers of the control plane, which a freeze stops.
type migrationState struct {
	// fencings tell the revision of the source's last write.
	fencings *observe.Set[int64]
	// deliveries ask whether the receiver listens, and later send it the snapshot.
	deliveries *observe.Set[struct{}]
}

// moving is what a pass has found that matters to a migration.
type moving struct {
	// saveInstead takes the place of save in a standby.
	saveInstead func(context.Context) error
	// halted tells that the source was reached and then left alone, from haltForMigration.
	halted bool
	// sealedCopy is what the target's etcd says while it may take no write, from mindFence.
	sealedCopy *datastore.Answer
}

func (r *reconciler) setupMigration(ctx context.Context) {
	r.fencings, r.deliveries = observe.NewSet[int64](ctx, r.observers.wake), observe.NewSet[struct{}](ctx, r.observers.wake)
}

func (m migrationState) stopTransfers(key client.ObjectKey) {
	m.fencings.Stop(key)
	m.deliveries.Stop(key)
}

// interruptMigration tells that it has ended one. The pass must then do no more, since the host may be another.
func (p *pass) interruptMigration() bool {
	step := migration.Interruption(p.cluster)
	if step.Stage == "" {
		return false
	}
	p.overall = p.takeMigrationStep(step)
	p.showMigrated(p.overall)
	return true
}

// migrate comes last in a pass. It only notes the next stage: the pass that acts on it is the one that reads it back.
func (p *pass) migrate(ctx context.Context) {
	p.noteThaw()
	p.clearLeftovers(ctx)
	if record := p.cluster.Status.Migration; record != nil && !migration.Reversible(record) && p.etcdStarted {
		p.retryFor(p.removeAllReceivers(ctx))
	}
	if migration.UnderWay(p.cluster.Status.Migration) {
		p.showMigrated(p.continueMigration(ctx))
	} else {
		p.showMigrated(p.considerMigration(ctx))
	}
	if migration.Frozen(p.cluster.Status.Migration) {
		p.retrySoon(ctx)
	}
}

func (p *pass) continueMigration(ctx context.Context) error {
	outcome := p.workOnMigration(ctx)
	if errors.Is(outcome, observe.ErrPending) {
		outcome = condition.Waiting(reasonMigrating, "Waiting for the first answer of a host")
	}
	if step := migration.Next(p.cluster, outcome, time.Now()); step.Stage != "" && !p.leadsToLostSource(ctx, step, outcome) {
		return p.takeMigrationStep(step)
	}
	explained := *p.note(outcome)
	explained.Message = p.atMigrationStage(explained.Message).Message
	if record := p.cluster.Status.Migration; migration.Sealed(record) {
		p.elapsed(record.FreezeStart.Time, migration.MaxFreeze(p.cluster))
	}
	return &explained
}

// leadsToLostSource tells that the limit of the freeze would give up a whole copy for a source that does not answer.
func (p *pass) leadsToLostSource(ctx context.Context, step migration.Step, outcome error) bool {
	record := p.cluster.Status.Migration
	if _, unusable := errors.AsType[migration.FailureError](outcome); unusable || step.Stage != v1alpha1.MigrationFailed || record.Stage != v1alpha1.MigrationSwitching {
		return false
	}
	return p.siteOn(ctx, record.From).Err != nil
}

// retrySoon takes failures out of the back-off, which would draw a freeze out and replace the timer that limits it.
func (p *pass) retrySoon(ctx context.Context) {
	if failure := errors.Join(p.failures...); failure != nil && !apierrors.IsConflict(failure) {
		log.FromContext(ctx).Error(failure, "Trying again, since writes are frozen")
		p.failures, p.retry = nil, condition.Soonest(p.retry, time.Second)
	}
}

func (p *pass) workOnMigration(ctx context.Context) error {
	switch p.cluster.Status.Migration.Stage {
	case v1alpha1.MigrationPreparing:
		return p.prepareMigration(ctx)
	case v1alpha1.MigrationFreezing:
		return p.freeze(ctx)
	case v1alpha1.MigrationCopying:
		return p.copyData(ctx)
	case v1alpha1.MigrationSwitching:
		return p.checkCopy()
	case v1alpha1.MigrationStarting:
		return p.thawed()
	default:
		return p.repointed()
	}
}

func (p *pass) takeMigrationStep(step migration.Step) *condition.Obstacle {
	p.stopTransfers(p.key)
	status := &p.cluster.Status
	step.Why = condition.Clip(step.Why, maxMigrationFailure)
	before := status.Host
	if migration.Take(status, step, time.Now()); status.Host != before {
		p.observers.stop(p.key)
		p.tenants.Disconnect(p.key)
	}
	if step.Stage.Ended() {
		p.endOperation(v1alpha1.OperationMigration)
		return condition.Waiting(reasonMigrating, "The migration to %s has ended as %s", hostName(status.Migration.To), step.Stage)
	}
	return p.enterMigrationStage()
}

func (p *pass) enterMigrationStage() *condition.Obstacle {
	record := p.cluster.Status.Migration
	reach(p, v1alpha1.OperationMigration, "from "+hostName(record.From)+" to "+hostName(record.To), migration.Stages, record.Stage)
	return p.atMigrationStage("It has begun")
}

func (p *pass) atMigrationStage(message string) *condition.Obstacle {
	record := p.cluster.Status.Migration
	return condition.Waiting(reasonMigrating, "Migration to %s, stage %s: %s", hostName(record.To), record.Stage, message)
}

func hostName(host string) string { return cmp.Or(host, v1alpha1.RootCluster) }

// showMigrated gives no condition to a cluster that has never been asked to move.
func (p *pass) showMigrated(err error) {
	status := &p.cluster.Status
	known := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMigrated)
	if errors.Is(err, observe.ErrPending) {
		err = condition.Waiting("Checking", "Connecting to the hosts")
	}
	if obstacle := p.note(err); obstacle != nil {
		p.obstacles[v1alpha1.ConditionMigrated] = obstacle
		condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionMigrated, false, obstacle.Reason, obstacle.Message)
	} else if known != nil {
		condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionMigrated, true, "Ready", "The control plane is on "+hostName(status.Host))
	}
}

// noteThaw ends the count when an API server answers again, on whichever host.
func (p *pass) noteThaw() {
	if record := p.cluster.Status.Migration; migration.Frozen(record) && !migration.Sealed(record) && p.etcdStarted && p.connection != nil {
		record.FreezeDuration = &metav1.Duration{Duration: time.Since(record.FreezeStart.Time).Round(time.Millisecond)}
	}
}

// announceMigration tells of a freeze and of a migration that have ended since the last save.
func (p *pass) announceMigration() {
	before, now := p.saved.Migration, p.cluster.Status.Migration
	if before == nil || now == nil || before.ID != now.ID {
		return
	}
	if migration.Frozen(before) && !migration.Frozen(now) {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeNormal, "WritesResumed", "Migrate", "The cluster serves on %s; writes were frozen for %s",
			hostName(p.cluster.Status.Host), now.FreezeDuration.Duration)
	}
	if before.Stage != now.Stage && now.Stage == v1alpha1.MigrationFailed {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "MigrationFailed", "Migrate", "The cluster stays on %s: %s", hostName(now.From), now.Failure)
	}
}

// haltForMigration keeps a pass from starting what a freeze has stopped, and from changing etcd while it is copied.
func (p *pass) haltForMigration(context.Context) error {
	if p.halted = migration.Halts(p.cluster.Status.Migration); !p.halted {
		return nil
	}
	for _, part := range p.parts() {
		p.record(part.condition, condition.Waiting(reasonMigrating, "Not checked while the cluster is frozen for a migration"))
	}
	return p.atMigrationStage("Writes are frozen")
}

// sleepwalks tells that a sleeping cluster runs only for a migration, and sees to it that it then gets no machines.
func (p *pass) sleepwalks() bool {
	if !migration.Sleepwalks(p.cluster) {
		return false
	}
	p.plane.Machines = tenant.Machines{}
	return true
}

// holdUp returns the first of these parts' obstacles, or that of the whole pass.
func (p *pass) holdUp(parts ...string) error {
	if p.overall != nil {
		return p.overall
	}
	for _, kind := range parts {
		if obstacle := p.obstacles[kind]; obstacle != nil {
			return obstacle
		}
		if !condition.Holds(p.cluster.Status.Conditions, p.cluster.Generation, kind) {
			return condition.Waiting(reasonMigrating, "Waiting for the condition %s", kind)
		}
	}
	return nil
}
