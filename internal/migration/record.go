// Package migration decides the next step of a control plane's move to another host, and makes that step's change to the
// status. It builds the Job that receives the data, too, and does no I/O.
//
// One rule keeps a single copy writable: the source is fenced before it is copied, so the copy is fenced too, and a
// fence is lifted only on the host that status.host names, and only while Sealed is false.
package migration

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const defaultMaxFreeze = 2 * time.Minute

// Stages are in order.
var Stages = []v1alpha1.MigrationStage{
	v1alpha1.MigrationPreparing, v1alpha1.MigrationFreezing, v1alpha1.MigrationCopying,
	v1alpha1.MigrationSwitching, v1alpha1.MigrationStarting, v1alpha1.MigrationRepointing,
}

func at(record *v1alpha1.MigrationRecord, stages ...v1alpha1.MigrationStage) bool {
	return record != nil && slices.Contains(stages, record.Stage)
}

// UnderWay tells that a migration has begun and not ended.
func UnderWay(record *v1alpha1.MigrationRecord) bool { return at(record, Stages...) }

// Halts tells that nothing of the control plane may be started or repaired.
func Halts(record *v1alpha1.MigrationRecord) bool {
	return at(record, v1alpha1.MigrationFreezing, v1alpha1.MigrationCopying)
}

// Sealed tells that no fence may be lifted, and no API server started.
func Sealed(record *v1alpha1.MigrationRecord) bool {
	return Halts(record) || at(record, v1alpha1.MigrationSwitching)
}

// Reversible tells that a migration is under way whose target has taken no write.
func Reversible(record *v1alpha1.MigrationRecord) bool {
	return Sealed(record) || at(record, v1alpha1.MigrationPreparing)
}

// Frozen tells that a migration has stopped the API servers, and that none has answered since.
func Frozen(record *v1alpha1.MigrationRecord) bool {
	return record != nil && record.FreezeStart != nil && record.FreezeDuration == nil
}

// Busy tells that a migration is under way, or that the cluster has yet to recover from one.
func Busy(record *v1alpha1.MigrationRecord) bool { return UnderWay(record) || Frozen(record) }

// Sleepwalks tells that a sleeping cluster runs only for a migration, and so wants no machines.
func Sleepwalks(cluster *v1alpha1.VirtualCluster) bool {
	record := cluster.Status.Migration
	return cluster.Spec.Sleep && Busy(record) && record.Asleep
}

// MaxFreeze is how long a cluster may be Sealed.
func MaxFreeze(cluster *v1alpha1.VirtualCluster) time.Duration {
	if limit := cluster.Spec.Migration.MaxFreeze; limit != nil {
		return limit.Duration
	}
	return defaultMaxFreeze
}

// Paused tells that spec.paused is in force. It lets a freeze end first, unless that takes twice its limit.
func Paused(cluster *v1alpha1.VirtualCluster, now time.Time) bool {
	record := cluster.Status.Migration
	return cluster.Spec.Paused && (!Frozen(record) || cluster.DeletionTimestamp != nil || !Sealed(record) && now.Sub(record.FreezeStart.Time) > 2*MaxFreeze(cluster))
}

// Requested tells that the spec still says what it said when the latest migration began.
func Requested(cluster *v1alpha1.VirtualCluster) bool {
	record := cluster.Status.Migration
	return record != nil && equality.Semantic.DeepEqual(record.Request, &cluster.Spec.Host)
}

// GivenUp tells that the move which the spec asks for has failed, and that nobody has asked for another attempt.
func GivenUp(cluster *v1alpha1.VirtualCluster) bool {
	record := cluster.Status.Migration
	return at(record, v1alpha1.MigrationFailed) && Requested(cluster) && cluster.Annotations[v1alpha1.AnnotationRetryMigration] != record.ID
}

// Fence returns the number of a migration's fence.
func Fence(record *v1alpha1.MigrationRecord) uint32 {
	number, _ := strconv.ParseUint(record.ID, 16, 32) // The schema has checked it.
	return uint32(number)
}

// Begin records a move to a host that has no Leftover. No two migrations of a cluster may have the same fence.
func Begin(cluster *v1alpha1.VirtualCluster, to string, fence uint32, now time.Time) {
	status := &cluster.Status
	status.Migration = &v1alpha1.MigrationRecord{
		ID: fmt.Sprintf("%08x", fence), From: status.Host, To: to, Request: cluster.Spec.Host.DeepCopy(),
		Stage: v1alpha1.MigrationPreparing, StartTime: metav1.NewTime(now), Asleep: cluster.Spec.Sleep,
	}
}

// Take changes status by one step. All of that must be saved in one write, before it is acted on.
func Take(status *v1alpha1.VirtualClusterStatus, step Step, now time.Time) {
	record := status.Migration
	switch step.Stage {
	case v1alpha1.MigrationFreezing:
		record.FreezeStart = new(metav1.NewMicroTime(now))
	case v1alpha1.MigrationSwitching:
		// The copy is a cluster of one member, with an ID of its own.
		if record.Standby.Datastore = *status.Datastore.DeepCopy(); status.Datastore.Prefix == "" {
			record.Standby.Datastore = v1alpha1.DatastoreStatus{Endpoints: status.Datastore.Endpoints, Formed: true, Size: 1}
		}
		Swap(status)
	case v1alpha1.MigrationStarting:
		status.HostChosenFor = record.Request.DeepCopy()
	case v1alpha1.MigrationCompleted:
		if record.Stage == v1alpha1.MigrationPreparing {
			Swap(status)
			status.HostChosenFor = record.Request.DeepCopy()
		}
		status.Leftovers = append(status.Leftovers, v1alpha1.Leftover{Host: record.From})
	case v1alpha1.MigrationCalledOff, v1alpha1.MigrationFailed:
		if status.Host == record.To {
			Swap(status)
		}
		status.Leftovers = append(status.Leftovers, v1alpha1.Leftover{Host: record.To})
	}
	if record.Stage, record.Failure = step.Stage, step.Why; step.Stage.Ended() {
		record.Standby = v1alpha1.Site{}
	}
}

// Swap has status describe the other host of its migration, and keeps the present one as the standby.
func Swap(status *v1alpha1.VirtualClusterStatus) {
	record := status.Migration
	other := record.Standby
	record.Standby = SiteOf(status)
	if status.Host == record.From {
		status.Host = record.To
	} else {
		status.Host = record.From
	}
	status.Endpoint, status.MachineEndpoints, status.LoadBalancerAddresses = other.Endpoint, other.MachineEndpoints, other.LoadBalancerAddresses
	status.EntryNodes, status.Placement, status.Exposure, status.PortMap = other.EntryNodes, other.Placement, other.Exposure, other.PortMap
	status.Pinned.NodeLabel, status.Datastore = other.NodeLabel, other.Datastore
}

// SiteOf returns what status says of the present host.
func SiteOf(status *v1alpha1.VirtualClusterStatus) v1alpha1.Site {
	return v1alpha1.Site{
		Endpoint: status.Endpoint, MachineEndpoints: status.MachineEndpoints, LoadBalancerAddresses: status.LoadBalancerAddresses,
		EntryNodes: status.EntryNodes, Placement: status.Placement, Exposure: status.Exposure, PortMap: status.PortMap,
		NodeLabel: status.Pinned.NodeLabel, Datastore: status.Datastore,
	}
}

// HasLeftover tells that host is still to be cleared.
func HasLeftover(status *v1alpha1.VirtualClusterStatus, host string) bool {
	return slices.ContainsFunc(status.Leftovers, func(left v1alpha1.Leftover) bool { return left.Host == host })
}

// Involves tells that a migration is under way from or to host.
func Involves(record *v1alpha1.MigrationRecord, host string) bool {
	return UnderWay(record) && (record.From == host || record.To == host)
}

// Uses tells that host has, or may have, something of the cluster.
func Uses(status *v1alpha1.VirtualClusterStatus, host string) bool {
	return status.Host == host || Involves(status.Migration, host) || HasLeftover(status, host)
}

// IntactSource returns the host that the cluster has left, while that still has the data as of the freeze.
func IntactSource(status *v1alpha1.VirtualClusterStatus) (host string, intact bool) {
	record := status.Migration
	if !at(record, v1alpha1.MigrationCompleted) || record.FreezeStart == nil {
		return "", false
	}
	return record.From, HasLeftover(status, record.From)
}
