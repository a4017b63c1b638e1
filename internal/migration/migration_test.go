package migration

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	hosts      = []string{"", "east", "west"}
	errWaiting = errors.New("waiting")
)

// replica is the data on one host.
type replica struct {
	revision int64
	fences   []uint32
}

// world is hosts, clients and an operator that does what this package says, in the way of the controller.
type world struct {
	*rand.Rand
	cluster *v1alpha1.VirtualCluster
	now     time.Time
	data    map[string]*replica
	down    map[string]bool
	// late are requests of a killed operator that are still on their way.
	late         []func()
	acknowledged int64
	// faults is the chance of each.
	faults float64
	ends   map[v1alpha1.MigrationStage]int
}

func newWorld(seed uint64, ends map[v1alpha1.MigrationStage]int) *world {
	return &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), data: map[string]*replica{"": {}}, down: map[string]bool{}, faults: 0.08, ends: ends,
		cluster: &v1alpha1.VirtualCluster{Status: v1alpha1.VirtualClusterStatus{Pinned: &v1alpha1.Pinned{}, Endpoint: "at "}},
	}
}

func (w *world) fault() bool { return w.Float64() < w.faults }

func (w *world) anyHost() string { return hosts[w.IntN(len(hosts))] }

// send tells whether the answer came. The request may arrive much later.
func (w *world) send(host string, request func(*replica)) bool {
	target := w.data[host]
	switch {
	case w.down[host] || target == nil:
		return false
	case w.fault():
		w.late = append(w.late, func() { request(target) })
		return false
	}
	request(target)
	return true
}

// pass may lose its status write, as when the operator is killed.
func (w *world) pass() {
	cluster := w.cluster.DeepCopy()
	status := &cluster.Status
	if Paused(cluster, w.now) {
		return
	}
	if here := w.data[status.Host]; !Sealed(status.Migration) {
		seen := slices.Clone(here.fences)
		w.send(status.Host, func(r *replica) {
			r.fences = slices.DeleteFunc(r.fences, func(fence uint32) bool { return slices.Contains(seen, fence) })
		})
	}
	status.Leftovers = slices.DeleteFunc(status.Leftovers, func(left v1alpha1.Leftover) bool {
		if !w.down[left.Host] {
			delete(w.data, left.Host)
		}
		return !w.down[left.Host]
	})
	w.migrate(cluster)
	if !w.fault() {
		w.cluster = cluster
	}
}

func (w *world) migrate(cluster *v1alpha1.VirtualCluster) {
	status, wanted := &cluster.Status, cluster.Spec.Host.Name
	if !UnderWay(status.Migration) {
		if wanted != status.Host && !GivenUp(cluster) && !HasLeftover(status, wanted) && status.Restore == nil {
			Begin(cluster, wanted, w.Uint32(), w.now)
		}
		return
	}
	step := Interruption(cluster)
	if step.Stage == "" {
		step = Next(cluster, w.work(status), w.now)
	}
	if step.Stage != "" {
		w.ends[step.Stage]++
		Take(status, step, w.now)
	}
}

func (w *world) work(status *v1alpha1.VirtualClusterStatus) error {
	record := status.Migration
	source, target, fence := w.data[record.From], w.data[record.To], Fence(record)
	done := !w.down[record.To]
	switch record.Stage {
	case v1alpha1.MigrationPreparing:
		record.Standby.Endpoint = "at " + record.To
	case v1alpha1.MigrationFreezing:
		done = w.send(record.From, func(r *replica) { r.fences = append(r.fences, fence) })
		record.Revision = source.revision
	case v1alpha1.MigrationCopying:
		if done = done && target != nil; !done && !w.down[record.From] && !w.down[record.To] {
			w.data[record.To] = &replica{source.revision, slices.Clone(source.fences)}
		}
	case v1alpha1.MigrationSwitching:
		if done && target.revision != record.Revision {
			panic("the source took a write in the freeze")
		}
	default:
		if done = done && len(target.fences) == 0; done {
			record.FreezeDuration = &metav1.Duration{}
		}
	}
	switch {
	case w.fault():
		return Fail("bad luck")
	case !done:
		return errWaiting
	}
	return nil
}

func (w *world) disturb() {
	w.now = w.now.Add(time.Duration(w.IntN(40)) * time.Second)
	cluster := w.cluster
	if w.fault() {
		cluster.Spec.Host.Name = w.anyHost()
	}
	if w.fault() {
		w.down[w.anyHost()] = w.IntN(3) == 0
	}
	if w.fault() {
		cluster.Spec.Paused = w.IntN(4) == 0
	}
	if cluster.Status.Restore = nil; w.Float64() < w.faults*w.faults {
		cluster.Status.Restore = &v1alpha1.RestoreRecord{Stage: v1alpha1.RestorePreparing}
	}
	if record := cluster.Status.Migration; record != nil && (w.fault() || w.faults == 0) {
		cluster.Annotations = map[string]string{v1alpha1.AnnotationRetryMigration: record.ID}
	}
	if len(w.late) > 0 && (w.fault() || w.faults == 0) {
		w.late[0]()
		w.late = w.late[1:]
	}
}

// write has a client reach every copy, as through an API server that nobody could stop.
func (w *world) write() (writable []string) {
	for _, host := range slices.Sorted(maps.Keys(w.data)) {
		if data := w.data[host]; len(data.fences) == 0 {
			data.revision++
			w.acknowledged++
			writable = append(writable, host)
		}
	}
	return writable
}

func (w *world) check() error {
	status, writable := &w.cluster.Status, w.write()
	switch here := w.data[status.Host]; {
	case len(writable) > 1 || len(writable) == 1 && writable[0] != status.Host:
		return fmt.Errorf("%q take writes", writable)
	case here == nil || here.revision != w.acknowledged:
		return fmt.Errorf("its host has %+v of %d writes", here, w.acknowledged)
	case status.Endpoint != "at "+status.Host:
		return fmt.Errorf("its endpoint is %q", status.Endpoint)
	}
	for host := range w.data {
		if !Uses(status, host) {
			return fmt.Errorf("the copy on %q is forgotten", host)
		}
	}
	return nil
}

func TestWhateverHappensOneCopyHasEveryWriteAndNoOtherTakesAny(t *testing.T) {
	ends := map[v1alpha1.MigrationStage]int{}
	for seed := range uint64(300) {
		w := newWorld(seed, ends)
		for round := range 500 {
			if round == 400 {
				w.faults, w.down, w.cluster.Spec.Paused = 0, map[string]bool{}, false
			}
			w.disturb()
			w.pass()
			if err := w.check(); err != nil {
				t.Fatalf("seed %d, round %d: %v; on %q with %+v", seed, round, err, w.cluster.Status.Host, w.cluster.Status.Migration)
			}
		}
		status := w.cluster.Status
		if len(w.write()) != 1 || len(w.data) != 1 || status.Host != w.cluster.Spec.Host.Name || UnderWay(status.Migration) {
			t.Fatalf("seed %d: left alone, it has %d copies and ends on %q with %+v", seed, len(w.data), status.Host, status.Migration)
		}
	}
	for _, end := range []v1alpha1.MigrationStage{v1alpha1.MigrationCompleted, v1alpha1.MigrationCalledOff, v1alpha1.MigrationFailed} {
		if ends[end] < 100 {
			t.Errorf("only %d migrations ended as %s", ends[end], end)
		}
	}
}

func TestWhatEndsEachStage(t *testing.T) {
	const calledOff, failed, completed = v1alpha1.MigrationCalledOff, v1alpha1.MigrationFailed, v1alpha1.MigrationCompleted
	start := time.Now()
	for stage, want := range map[v1alpha1.MigrationStage]struct {
		edit, deletion, failure, limit v1alpha1.MigrationStage
		pauses                         bool
	}{
		v1alpha1.MigrationPreparing:  {calledOff, calledOff, failed, "", true},
		v1alpha1.MigrationFreezing:   {calledOff, calledOff, failed, failed, false},
		v1alpha1.MigrationCopying:    {calledOff, calledOff, failed, failed, false},
		v1alpha1.MigrationSwitching:  {calledOff, calledOff, failed, failed, false},
		v1alpha1.MigrationStarting:   {"", completed, "", "", false},
		v1alpha1.MigrationRepointing: {completed, completed, "", "", false},
	} {
		cluster := newWorld(0, nil).cluster
		cluster.Spec.Host.Name, cluster.Spec.Paused = "east", true
		Begin(cluster, "east", 1, start)
		for cluster.Status.Migration.Stage != stage {
			Take(&cluster.Status, Next(cluster, nil, start), start)
		}
		got, limit := want, start.Add(defaultMaxFreeze)
		got.failure, got.limit, got.pauses = Next(cluster, Fail("no"), start).Stage, Next(cluster, errWaiting, limit).Stage, Paused(cluster, limit)
		if early := Next(cluster, errWaiting, limit.Add(-time.Second)); early != (Step{}) {
			t.Errorf("%s within the limit: %v", stage, early)
		}
		cluster.Spec.Host.Name = "west"
		got.edit, cluster.DeletionTimestamp = Interruption(cluster).Stage, &metav1.Time{}
		if got.deletion = Interruption(cluster).Stage; got != want {
			t.Errorf("%s: got %+v, want %+v", stage, got, want)
		}
	}
}
