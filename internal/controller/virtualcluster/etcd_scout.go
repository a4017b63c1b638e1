package virtualcluster

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/revision"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// A scheduler that has asked for a pod's volume looks only once a second whether it is there. So a scout makes it ask,
// and gives its place to the member the moment that the claim is bound. That only saves time: whatever goes wrong with
// it, the StatefulSet follows.

// +kubebuilder:rbac:groups="",resources=pods,verbs=create

const (
	// scoutPatience is how long a volume is waited for before the member's pod does the waiting, and says why.
	scoutPatience = 3 * time.Second
	// placePatience is how long the member waits for room on the node of its volume.
	placePatience = 30 * time.Second
	// annotationSelectedNode is the scheduler's request to a claim's provisioner.
	annotationSelectedNode = "volume.kubernetes.io/selected-node"
)

// scoutVolume returns an Obstacle while the first StatefulSet is to wait. Several members are left out, since the
// scheduler would not keep apart what it has forgotten.
func (e *etcdPass) scoutVolume(ctx context.Context, chosen *choice) error {
	status, claim := e.cluster.Status.Datastore, e.memberClaims[0]
	if status.Formed || status.Size != 1 || e.site.Name != hosts.Root {
		return e.recallScout(ctx)
	}
	switch err := e.host.Get(ctx, client.ObjectKey{Namespace: e.names.Namespace, Name: e.names.Workload(tenant.PartEtcd)}, &appsv1.StatefulSet{}); {
	case err == nil:
		return e.giveUpVolume(ctx)
	case !apierrors.IsNotFound(err):
		return err
	case chosen.revision.ID != revision.Default:
		return e.recallScout(ctx)
	}
	waiting := condition.Waiting("Starting", "Waiting for etcd's volume").RetryIn(scoutPatience)
	if claim == nil {
		if err := e.sendScout(ctx, chosen); err != nil {
			log.FromContext(ctx).Info("Starting etcd without a scout for its volume", "cause", err.Error())
			return nil
		}
		return waiting
	}
	scouts := e.podsOf(controlplane.PartScout)
	if len(scouts) > 0 && diagnoseScheduling(scouts[0]) == nil && claim.Status.Phase != corev1.ClaimBound && !e.elapsed(claim.CreationTimestamp.Time, scoutPatience) {
		return waiting
	}
	return e.recallScout(ctx)
}

// giveUpVolume is for a member whose place another pod has taken since the scout left it. No API server has used the volume.
func (e *etcdPass) giveUpVolume(ctx context.Context) error {
	pod, claim := e.memberPods[0], e.memberClaims[0]
	if pod == nil || claim == nil || !metav1.HasAnnotation(claim.ObjectMeta, annotationSelectedNode) || claim.DeletionTimestamp != nil ||
		pod.Spec.NodeName != "" || diagnoseScheduling(*pod) == nil || !e.elapsed(pod.CreationTimestamp.Time, placePatience) {
		return nil
	}
	if err := e.deleteExactly(ctx, claim); err != nil {
		return err
	}
	return e.deleteExactly(ctx, pod)
}

func (e *etcdPass) sendScout(ctx context.Context, chosen *choice) error {
	scout, err := e.plane.EtcdScout(chosen.template)
	if err != nil {
		return err
	}
	scout.OwnerReferences = []metav1.OwnerReference{*e.objects.Owner}
	return inOrder(ctx, func(ctx context.Context) error { return e.host.Create(ctx, e.plane.EtcdClaim(0)) },
		func(ctx context.Context) error { return e.host.Create(ctx, scout) })
}

func (p *pass) recallScout(ctx context.Context) error {
	for _, scout := range p.podsOf(controlplane.PartScout) {
		if err := p.host.Delete(ctx, &scout); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the pod %s: %w", scout.Name, err)
		}
	}
	return nil
}
