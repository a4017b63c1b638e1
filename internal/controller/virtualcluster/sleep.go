package virtualcluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/dormancy"
	"github.com/kubenest-io/kubenest/internal/etcdplan"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	stageReturningMachines = dormancy.ReturningMachines
	stageStopping          = "Stopping"

	// sleepPatience is how long the control plane stays up for machines that are slow to leave, and for a backup.
	sleepPatience = 5 * time.Minute
)

var sleepStages = []string{stageReturningMachines, stageStopping}

func (p *pass) sleepy() bool { return dormancy.Due(p.cluster) && p.doomedClaim == "" }

// findDoomedClaim keeps a sleep from ending a pod that is all that keeps a member's data.
func (p *pass) findDoomedClaim(ctx context.Context) error {
	if !p.cluster.Spec.Sleep {
		return nil
	}
	e := &etcdPass{pass: p}
	if err := inOrder(ctx, p.listPods, e.readHost); err != nil {
		return err
	}
	p.doomedClaim = e.doomed()
	return nil
}

func (e *etcdPass) doomed() string {
	for ordinal, claim := range e.memberClaims {
		if pod := e.memberPods[ordinal]; claimStateOf(claim) == etcdplan.ClaimDeleting && pod != nil && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
			return claim.Name
		}
	}
	return ""
}

// sleep gives the machines back while the API server can still see their pods out, and then stops every pod.
func (p *pass) sleep(ctx context.Context) {
	status, generation := &p.cluster.Status, p.cluster.Generation
	p.endUpgrade()
	obstacle := p.note(p.fallAsleep(ctx))
	if p.asleep = obstacle == nil; p.asleep {
		p.endOperation(v1alpha1.OperationSleep)
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionUpdateWithheld)
		obstacle = condition.Waiting(v1alpha1.ConditionAsleep, "The cluster sleeps until spec.sleep is false")
	}
	// What stalls the cluster would keep it from waking, and stays in view.
	p.overall = cmp.Or(p.overall, obstacle)
	condition.Set(&status.Conditions, generation, v1alpha1.ConditionAsleep, p.asleep, obstacle.Reason, obstacle.Message)
	for _, part := range p.parts() {
		if part.condition != v1alpha1.ConditionExposureReady {
			p.record(part.condition, condition.Waiting(v1alpha1.ConditionAsleep, "Not checked while spec.sleep is set"))
		}
	}
}

func (p *pass) fallAsleep(ctx context.Context) error {
	status := &p.cluster.Status
	running, err := p.hasWorkload(ctx, tenant.PartAPIServer)
	if err != nil {
		return err
	}
	if running && status.Operation(v1alpha1.OperationSleep) == nil {
		reach(p, v1alpha1.OperationSleep, p.names.Name, sleepStages, stageReturningMachines)
		for _, node := range status.Nodes {
			if !node.Returning && !slices.Contains(status.NodesBeforeSleep, node.Name) {
				status.NodesBeforeSleep = append(status.NodesBeforeSleep, node.Name)
			}
		}
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	operation := status.Operation(v1alpha1.OperationSleep)
	returning := running && operation.Stage == stageReturningMachines
	if returning && p.plane.Credentials == nil {
		p.connection, _ = p.tenants.Get(p.key, p.cluster.UID)
	} else if returning && p.connect() != nil {
		p.connection = nil
	}
	p.observers.stop(p.key)
	p.plane.Machines = tenant.Machines{}
	leaving := p.assignMachines(ctx)
	if returning && leaving == nil {
		leaving = p.backupsEnded(ctx)
	}
	if returning && leaving != nil && !p.elapsed(operation.StartTime.Time, sleepPatience) {
		p.holdToGrant(ctx)
		return leaving
	}
	p.retryFor(leaving)
	if operation != nil {
		reach(p, v1alpha1.OperationSleep, p.names.Name, sleepStages, stageStopping)
	}
	return inOrder(ctx, p.save, p.restInCloud, p.removeWorkloads)
}

func (p *pass) hasWorkload(ctx context.Context, part tenant.Part) (bool, error) {
	err := p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.Workload(part)}, &appsv1.Deployment{})
	return err == nil, client.IgnoreNotFound(err)
}

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterbackups,verbs=list;watch

func (p *pass) backupsEnded(ctx context.Context) error {
	var backups v1alpha1.VirtualClusterBackupList
	if err := p.host.List(ctx, &backups, index.BackupsOf(p.key), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for _, backup := range backups.Items {
		if backup.Status.ClusterUID == p.cluster.UID && backup.Status.StartTime != nil && !backup.Ended() && !backup.Discarded() && backup.DeletionTimestamp == nil {
			return condition.Waiting("WaitingForBackup", "Waiting for the end of backup %s", backup.Name)
		}
	}
	return nil
}

// restInCloud ends the cloud controller. The balancers keep their addresses, and lose the machines.
func (p *pass) restInCloud(ctx context.Context) error {
	if !p.grant.Used() {
		return nil
	}
	p.evictFromCloud(ctx, nil, true)
	return p.pruneAbroad(ctx, p.abroad(p.names))
}

// wake has the tenant prefer the machines that it had, whose local volumes and images it may know, until it has its fill.
func (p *pass) wake() {
	status := &p.cluster.Status
	p.endOperation(v1alpha1.OperationSleep)
	switch {
	case p.doomedClaim != "":
		condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionAsleep, false, "VolumeDeleted",
			"Sleep waits until etcd has replaced PersistentVolumeClaim "+p.doomedClaim+", which is being deleted and would go with its pod; see the condition "+v1alpha1.ConditionEtcdReady)
	case p.cluster.Spec.Sleep:
		condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionAsleep, false, "Queued", "Sleep waits for the end of the operation "+string(dormancy.WaitsFor(status)))
	default:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionAsleep)
	}
	if p.sleepwalks() {
		return
	}
	if condition.Holds(status.Conditions, p.cluster.Generation, v1alpha1.ConditionMachinesReady) {
		status.NodesBeforeSleep = nil
	}
	p.plane.Machines.Preferred = append(p.plane.Machines.Preferred, status.NodesBeforeSleep...)
}

// leases names the Lease in kube-system with which a part elects its leader.
var leases = map[tenant.Part]string{tenant.PartControllerManager: "kube-controller-manager", tenant.PartScheduler: "kube-scheduler"}

// dropStaleLease spares a part that starts again, after sleep or a restore, the wait for a leader that is gone.
func (p *pass) dropStaleLease(ctx context.Context, part tenant.Part) error {
	hasPods := slices.ContainsFunc(p.pods, func(pod corev1.Pod) bool { return pod.Labels[v1alpha1.LabelComponent] == string(part) })
	if leases[part] == "" || hasPods || p.connection == nil {
		return nil
	}
	if exists, err := p.hasWorkload(ctx, part); exists || err != nil {
		return err
	}
	// This only saves time, so a refusal, as by one of the tenant's webhooks, must not keep the part from starting.
	_ = p.connection.Client.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: leases[part]}})
	return nil
}
