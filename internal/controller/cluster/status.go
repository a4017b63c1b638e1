package cluster

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/memberrights"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// expiryWarning is how long before its end a credential that nothing renews is reported.
const expiryWarning = 14 * 24 * time.Hour

// observation is what one pass has found.
type observation struct {
	cluster  *v1alpha1.Cluster
	now      time.Time
	treeOnly bool
	// With a failure, health has at most the expiry.
	health  health
	failure error
	twins   []*v1alpha1.Cluster
	// held is set while a deletion waits.
	held *condition.Obstacle
}

func (o *observation) describe(status *v1alpha1.ClusterStatus) {
	if errors.Is(o.failure, observe.ErrPending) { // So that a restart writes nothing.
		if o.held != nil {
			o.sumUp(status, o.held)
		}
		return
	}
	status.ObservedGeneration, status.CredentialsExpiry = o.cluster.Generation, nil
	if !o.health.expiry.IsZero() {
		status.CredentialsExpiry = new(metav1.NewTime(o.health.expiry))
	}
	if sum := o.health.capacity; o.failure == nil {
		status.ClusterID, status.KubernetesVersion = cmp.Or(status.ClusterID, o.health.id), o.health.version
		status.ReadyNodes, status.Allocatable = fmt.Sprintf("%d/%d", sum.ready, sum.nodes), sum.allocatable.DeepCopy()
	}

	down, member, uses := o.outage(), !o.cluster.IsRoot(), memberrights.UsesOf(o.cluster)
	lack := o.lack(uses)
	machines := cmp.Or(o.refusal(memberrights.Uses{Machines: uses.Machines}), down, o.lack(memberrights.Uses{Machines: uses.Machines}))
	controlPlanes := cmp.Or(o.refusal(memberrights.Uses{ControlPlanes: uses.ControlPlanes}), down, o.lack(memberrights.Uses{ControlPlanes: uses.ControlPlanes}))
	for _, c := range []struct {
		kind     string
		applies  bool
		obstacle *condition.Obstacle
		well     string
	}{
		{v1alpha1.ConditionReachable, true, down, "Its API server answers"},
		{v1alpha1.ConditionCredentialsReady, member, cmp.Or(down, lack, o.ending()), "The root has the rights that it needs"},
		{v1alpha1.ConditionMachinesReady, member && uses.Machines, machines, "Its Nodes are in the pool"},
		{v1alpha1.ConditionControlPlanesReady, member && uses.ControlPlanes, controlPlanes, "It takes control planes"},
	} {
		if c.applies {
			o.set(status, c.kind, c.obstacle, c.well)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, c.kind)
		}
	}
	var leaving *condition.Obstacle
	if o.cluster.DeletionTimestamp != nil {
		leaving = condition.Waiting("Leaving", "It is being deleted")
	}
	o.sumUp(status, cmp.Or(o.held, leaving, down, o.refusal(uses), lack))
}

func (o *observation) set(status *v1alpha1.ClusterStatus, kind string, obstacle *condition.Obstacle, well string) {
	said := cmp.Or(obstacle, &condition.Obstacle{Reason: "Ready", Message: well})
	condition.Set(&status.Conditions, o.cluster.Generation, kind, obstacle == nil, said.Reason, said.Message)
}

func (o *observation) sumUp(status *v1alpha1.ClusterStatus, obstacle *condition.Obstacle) {
	well := "It can be used"
	if ending := o.ending(); ending != nil {
		well += ". " + ending.Message
	}
	var outcome error
	if obstacle != nil {
		outcome = obstacle
	}
	condition.SumUp(&status.Conditions, o.cluster.Generation, outcome, well)
}

// cure is the same for all that is wrong with a credential.
func (o *observation) cure() string {
	way := "--kubeconfig FILE` with a kubeconfig of its admin"
	if tenant := o.cluster.Annotations[v1alpha1.AnnotationTenant]; tenant != "" {
		way = "--virtual-cluster " + tenant + "`"
	}
	return "run `kosmosctl join cluster --name " + o.cluster.Name + " " + way
}

func (o *observation) expiry() string { return o.health.expiry.UTC().Format(time.RFC3339) }

func (o *observation) outage() *condition.Obstacle {
	if o.failure == nil {
		return nil
	}
	obstacle, known := condition.Of(o.failure)
	_, elsewhere := errors.AsType[*members.WrongClusterError](o.failure)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](o.failure)
	cause := condition.Clip(o.failure.Error(), 600)
	switch {
	case known:
		return obstacle
	case elsewhere:
		return condition.Stalled("WrongCluster", "Refused, since %s. Unjoin it, or %s", cause, o.cure())
	case !o.health.expiry.IsZero() && o.now.After(o.health.expiry):
		return condition.Stalled("CredentialsExpired", "The root's credential ended at %s; %s", o.expiry(), o.cure())
	case apierrors.IsUnauthorized(o.failure):
		return condition.Stalled("CredentialsRevoked", "It no longer accepts the root's credential; %s", o.cure())
	case apierrors.IsForbidden(o.failure):
		return condition.Stalled("RightsMissing", "It does not let the root read its Nodes and its namespace kube-system; %s", o.cure())
	case untrusted:
		return condition.Stalled("Untrusted", "%s. If it has another CA or address now, %s", cause, o.cure())
	}
	return condition.Waiting("Unreachable", "Its API server does not answer: %s", cause)
}

// lack returns the first right that one of uses is denied.
func (o *observation) lack(uses memberrights.Uses) *condition.Obstacle {
	for _, lack := range o.health.lacks {
		if lack.Uses.Without(uses) == (memberrights.Uses{}) {
			return condition.Stalled("RightsMissing", "The root may not %s there; %s", lack.Right, o.cure())
		}
	}
	return nil
}

// refusal tells why a Cluster cannot have one of these uses.
func (o *observation) refusal(uses memberrights.Uses) *condition.Obstacle {
	if o.treeOnly && uses.Link {
		return condition.Stalled("NotSupported", "This root has no ClusterLink; set spec.clusterLinkOptions.enable to false")
	}
	if o.cluster.IsRoot() || !uses.Machines && !uses.ControlPlanes {
		return nil
	}
	if o.treeOnly {
		return condition.Stalled("NotSupported", "This root has no pool and no VirtualClusters; remove spec.hostOptions")
	}
	for _, twin := range o.twins {
		if twin.IsRoot() || older(twin, o.cluster) && uses.SharesHosting(memberrights.UsesOf(twin)) {
			return condition.Stalled("Duplicate", "It is the same cluster as %s, which is a host already; remove spec.hostOptions", twin.Name)
		}
	}
	return nil
}

func older(a, b *v1alpha1.Cluster) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) < 0
}

// ending warns of a credential that still works.
func (o *observation) ending() *condition.Obstacle {
	switch {
	case o.health.renewalFailure != "":
		return condition.Stalled("CannotRenew", "The root's credential ends at %s, and cannot be renewed: %s; %s",
			o.expiry(), condition.Clip(o.health.renewalFailure, 500), o.cure())
	case !o.health.renewed && !o.health.expiry.IsZero() && o.health.expiry.Sub(o.now) <= expiryWarning:
		return condition.Stalled("ExpiresSoon", "The root's credential ends at %s, and is not one that is renewed; %s", o.expiry(), o.cure())
	}
	return nil
}

// changesIn returns when time alone may change the status, or zero.
func (o *observation) changesIn() time.Duration {
	if o.held != nil {
		return heldRetry
	}
	left := o.health.expiry.Sub(o.now)
	if left <= 0 {
		return 0
	}
	return condition.Soonest(left, max(left-expiryWarning, 0))
}
