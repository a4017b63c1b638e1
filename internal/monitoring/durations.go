package monitoring

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const stored, failed = "stored", "failed"

var (
	buckets = []float64{0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 30, 60, 120, 300, 600, 1800, 3600}

	// timedPhases are all but those in which a tenant rests.
	timedPhases = []v1alpha1.Phase{
		v1alpha1.PhasePreparing, v1alpha1.PhaseInitialized, v1alpha1.PhaseAllNodeReady, v1alpha1.PhaseUpdating,
		v1alpha1.PhasePending, v1alpha1.PhaseDeleting, v1alpha1.PhaseAllNodeDeleted,
	}
	locations = []v1alpha1.Location{v1alpha1.LocationTenant, v1alpha1.LocationHome, v1alpha1.LocationNowhere}
)

// durations times the changes of the whole fleet. No label names a tenant or a machine, so its size is fixed.
type durations struct {
	now                    func() time.Time
	startups               prometheus.Histogram
	phases, moves, backups *prometheus.HistogramVec
	failedJoins            prometheus.Counter
	// Each of these is used by one informer's handler alone, and holds only what is under way.
	phaseBegan, moveBegan map[types.UID]time.Time
}

func newDurations() *durations {
	histogram := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}
	}
	d := &durations{
		now:      time.Now,
		startups: prometheus.NewHistogram(histogram("tenant_startup_duration_seconds", "Time from the creation of a VirtualCluster until it was first Ready.")),
		phases:   prometheus.NewHistogramVec(histogram("tenant_phase_duration_seconds", "Time that a VirtualCluster stayed in a phase."), []string{"phase"}),
		moves:    prometheus.NewHistogramVec(histogram("machine_move_duration_seconds", "Time that a machine's move took, by where it ended."), []string{"to"}),
		backups:  prometheus.NewHistogramVec(histogram("backup_duration_seconds", "Time that a backup took with all its attempts."), []string{"result"}),
		failedJoins: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "machine_failed_joins_total", Help: "Machines that were rolled back because they did not get into a VirtualCluster.",
		}),
		phaseBegan: map[types.UID]time.Time{}, moveBegan: map[types.UID]time.Time{},
	}
	// A series that starts at 1 would hide its first increase.
	for _, phase := range timedPhases {
		d.phases.WithLabelValues(string(phase))
	}
	for _, location := range locations {
		d.moves.WithLabelValues(string(location))
	}
	d.backups.WithLabelValues(stored)
	d.backups.WithLabelValues(failed)
	return d
}

func (d *durations) register(registry prometheus.Registerer) error {
	return errors.Join(registry.Register(d.startups), registry.Register(d.phases), registry.Register(d.moves),
		registry.Register(d.backups), registry.Register(d.failedJoins))
}

func (d *durations) follow(ctx context.Context, informers cache.Informers) error {
	return errors.Join(
		follow(ctx, informers, &v1alpha1.VirtualCluster{}, d.tenantChanged, d.endPhase),
		follow(ctx, informers, &v1alpha1.GlobalNode{}, d.machineChanged, d.machineGone),
		follow(ctx, informers, &v1alpha1.VirtualClusterBackup{}, d.backupChanged, func(*v1alpha1.VirtualClusterBackup) {}))
}

// follow ignores additions: a new object has no status, and of an older one it is not known when its state began.
func follow[T client.Object](ctx context.Context, informers cache.Informers, kind T, changed func(before, after T), gone func(T)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) {
			if before.(T).GetUID() == after.(T).GetUID() {
				changed(before.(T), after.(T))
			} else {
				// A watch that was interrupted shows a namesake as a change.
				gone(before.(T))
			}
		},
		DeleteFunc: func(object any) {
			if missed, is := object.(toolscache.DeletedFinalStateUnknown); is {
				object = missed.Obj
			}
			if last, known := object.(T); known {
				gone(last)
			}
		},
	})
	return err
}

func (d *durations) tenantChanged(before, after *v1alpha1.VirtualCluster) {
	if ready := after.Status.FirstReadyTime; ready != nil && before.Status.FirstReadyTime == nil {
		d.startups.Observe(max(0, ready.Sub(after.CreationTimestamp.Time).Seconds()))
	}
	if before.Status.Phase == after.Status.Phase {
		return
	}
	if d.endPhase(before); slices.Contains(timedPhases, after.Status.Phase) {
		d.phaseBegan[after.UID] = d.now()
	}
}

func (d *durations) endPhase(cluster *v1alpha1.VirtualCluster) {
	if began, seen := d.phaseBegan[cluster.UID]; seen {
		d.phases.WithLabelValues(string(cluster.Status.Phase)).Observe(d.now().Sub(began).Seconds())
		delete(d.phaseBegan, cluster.UID)
	}
}

func (d *durations) machineChanged(before, after *v1alpha1.GlobalNode) {
	if now, earlier := after.Status.FailedJoin, before.Status.FailedJoin; now != nil && (earlier == nil || !earlier.Time.Equal(&now.Time)) {
		d.failedJoins.Inc()
	}
	was := meta.FindStatusCondition(before.Status.Conditions, v1alpha1.ConditionMoving)
	switch is := meta.FindStatusCondition(after.Status.Conditions, v1alpha1.ConditionMoving); {
	case was == nil && is != nil:
		d.moveBegan[after.UID] = d.now()
	case was != nil && is == nil:
		// The condition has only whole seconds, which is about what a move takes. It serves after a restart.
		began := cmp.Or(d.moveBegan[after.UID], was.LastTransitionTime.Time)
		d.moves.WithLabelValues(string(after.Status.Location)).Observe(d.now().Sub(began).Seconds())
		delete(d.moveBegan, after.UID)
	}
}

func (d *durations) machineGone(machine *v1alpha1.GlobalNode) { delete(d.moveBegan, machine.UID) }

func (d *durations) backupChanged(before, after *v1alpha1.VirtualClusterBackup) {
	if before.Ended() || !after.Ended() {
		return
	}
	result, began := failed, cmp.Or(after.Status.StartTime, &after.CreationTimestamp)
	if after.Stored() {
		result = stored
	}
	d.backups.WithLabelValues(result).Observe(max(0, after.Status.CompletionTime.Sub(began.Time).Seconds()))
}
