package monitoring

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// timeline plays changes to the handlers of durations, at the seconds that it is told.
type timeline struct {
	cache.Informers
	*durations
	registry *prometheus.Registry
	handlers map[reflect.Type]toolscache.ResourceEventHandler
	second   int64
}

type handlerTaker struct {
	cache.Informer
	take func(toolscache.ResourceEventHandler)
}

func (h handlerTaker) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	h.take(handler)
	return nil, nil
}

func (l *timeline) GetInformer(_ context.Context, kind client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return handlerTaker{take: func(handler toolscache.ResourceEventHandler) { l.handlers[reflect.TypeOf(kind)] = handler }}, nil
}

func newTimeline(t *testing.T) *timeline {
	t.Helper()
	l := &timeline{durations: newDurations(), registry: prometheus.NewRegistry(), handlers: map[reflect.Type]toolscache.ResourceEventHandler{}}
	l.now = func() time.Time { return time.Unix(l.second, 0) }
	check(t, l.register(l.registry))
	check(t, l.follow(t.Context(), l))
	t.Cleanup(func() {
		if len(l.phaseBegan)+len(l.moveBegan) > 0 {
			t.Errorf("it still remembers %v and %v", l.phaseBegan, l.moveBegan)
		}
	})
	return l
}

// at changes an object, and then shows it once more as a resync does.
func (l *timeline) at(second int64, object client.Object, change func()) {
	before, handler := object.DeepCopyObject(), l.handlers[reflect.TypeOf(object)]
	l.second = second
	change()
	handler.OnUpdate(before, object)
	handler.OnUpdate(object, object)
}

func (l *timeline) missesDeletion(second int64, object client.Object) {
	l.second = second
	l.handlers[reflect.TypeOf(object)].OnDelete(toolscache.DeletedFinalStateUnknown{Obj: object})
}

func instant(second int64) *metav1.Time { return new(metav1.Unix(second, 0)) }

func created(uid types.UID, second int64) metav1.ObjectMeta {
	return metav1.ObjectMeta{UID: uid, CreationTimestamp: *instant(second)}
}

func TestATenantsLifeIsTimed(t *testing.T) {
	l, cluster := newTimeline(t), &v1alpha1.VirtualCluster{ObjectMeta: created("a", 100)}
	status := &cluster.Status
	l.at(101, cluster, func() { status.Phase = v1alpha1.PhasePreparing })
	l.at(102, cluster, func() { status.Reason = "Another" })
	l.at(105, cluster, func() { status.Phase = v1alpha1.PhaseInitialized })
	l.at(107, cluster, func() { status.Phase, status.FirstReadyTime = v1alpha1.PhaseCompleted, instant(107) })
	l.at(900, cluster, func() { status.Phase = v1alpha1.PhaseDeleting })
	l.missesDeletion(903, cluster)
	wantSamples(t, l.registry, "tenant_", "startup_duration_seconds{} 1 in 7s",
		"phase_duration_seconds{Preparing} 1 in 4s", "phase_duration_seconds{Initialized} 1 in 2s", "phase_duration_seconds{Deleting} 1 in 3s")
}

func TestAPhaseIsTimedOnlyIfItsStartWasSeen(t *testing.T) {
	l, cluster := newTimeline(t), &v1alpha1.VirtualCluster{ObjectMeta: created("a", 1), Status: v1alpha1.VirtualClusterStatus{Phase: v1alpha1.PhaseUpdating}}
	l.at(10, cluster, func() { cluster.Status.Phase = v1alpha1.PhaseDeleting })
	l.at(15, cluster, func() { cluster.UID, cluster.Status.Phase = "namesake", v1alpha1.PhasePreparing })
	wantSamples(t, l.registry, "tenant_", "phase_duration_seconds{Deleting} 1 in 5s")
}

func TestMovesAreTimedByWhereTheyEnd(t *testing.T) {
	l, machine := newTimeline(t), &v1alpha1.GlobalNode{ObjectMeta: created("a", 1)}
	status, onItsWay := &machine.Status, []metav1.Condition{{Type: v1alpha1.ConditionMoving, Status: metav1.ConditionTrue, LastTransitionTime: *instant(5)}}
	// This one was under way when the operator started.
	status.Conditions = onItsWay
	l.at(8, machine, func() { status.Conditions, status.Location = nil, v1alpha1.LocationTenant })
	l.at(20, machine, func() { status.Conditions = onItsWay })
	l.at(80, machine, func() { status.FailedJoin = &v1alpha1.FailedJoin{Time: *instant(80)} })
	l.at(82, machine, func() { status.Conditions, status.Location = nil, v1alpha1.LocationHome })
	l.at(90, machine, func() { status.Conditions, status.FailedJoin = onItsWay, &v1alpha1.FailedJoin{Time: *instant(90)} })
	l.missesDeletion(99, machine)
	wantSamples(t, l.registry, "machine_", "move_duration_seconds{Tenant} 1 in 3s", "move_duration_seconds{Home} 1 in 62s", "failed_joins_total{} 2")
}

func TestBackupsAreTimedByTheirResult(t *testing.T) {
	l, good, unstarted := newTimeline(t), &v1alpha1.VirtualClusterBackup{ObjectMeta: created("a", 1)}, &v1alpha1.VirtualClusterBackup{ObjectMeta: created("b", 1)}
	l.at(3, good, func() { good.Status.StartTime = instant(3) })
	l.at(9, good, func() { good.Status.CompletionTime, good.Status.SHA256 = instant(9), "sum" })
	l.at(2, unstarted, func() { unstarted.Status.CompletionTime = instant(2) })
	wantSamples(t, l.registry, "backup_duration_seconds", "{stored} 1 in 6s", "{failed} 1 in 1s")
}
