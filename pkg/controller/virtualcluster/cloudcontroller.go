package virtualcluster

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cloud"
	"github.com/kubenest-io/kubenest/pkg/controlplane"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

// abroad applies a tenant's objects in the operator's namespace, where they can have no owner.
func (r *reconciler) abroad(names tenant.Names) *apply.Applier {
	return &apply.Applier{Client: r.host, Labels: names.LabelsAbroad()}
}

// pruneAbroad removes what objects has not been given.
func (r *reconciler) pruneAbroad(ctx context.Context, objects *apply.Applier) error {
	return objects.Prune(ctx, r.Namespace, &appsv1.DeploymentList{}, &corev1.ConfigMapList{}, &corev1.SecretList{})
}

func (p *pass) cloudControllerPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := p.host.List(ctx, &pods, client.InNamespace(p.Namespace), client.MatchingLabels(p.names.LabelsAbroad()))
	return pods.Items, err
}

func (p *pass) runCloudController(ctx context.Context) error {
	objects := p.abroad(p.names)
	if p.grant.refusal != nil {
		return p.firstOf(p.grant.refusal, p.pruneAbroad(ctx, objects))
	}
	if p.CloudControllerImage == "" {
		return condition.Stalled("NoCloudControllerImage", "The operator runs without --cloud-controller-image; an admin can install it again from the chart")
	}
	document, err := p.cloudDocument(ctx)
	if err != nil {
		return err
	}
	config, kubeconfig, desired := p.plane.CloudControllerObjects(controlplane.CloudController{
		Namespace: p.Namespace, Image: p.CloudControllerImage, CredentialsSecret: p.grant.account.Spec.CredentialsSecret, Config: document,
	})
	if err := errors.Join(apply.All(ctx, objects, config), apply.All(ctx, objects, kubeconfig)); err != nil {
		return err
	}
	if !p.addonsApplied && apierrors.IsNotFound(p.host.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: *desired.Name}, &appsv1.Deployment{})) {
		return condition.Waiting("WaitingForAPIServer", "The cloud controller starts when the API server answers")
	}
	deployment, err := apply.Apply[*appsv1.Deployment](ctx, objects, desired)
	if err != nil {
		return err
	}
	// An earlier cluster of this name may have left its controller.
	if err := p.pruneAbroad(ctx, objects); err != nil {
		return err
	}
	if ready := meta.FindStatusCondition(p.grant.account.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status != metav1.ConditionTrue {
		return condition.Waiting("CloudAccountNotReady", "CloudAccount %s is not Ready; an admin finds the cause in its status", p.grant.account.Name)
	}
	pods, err := p.cloudControllerPods(ctx)
	if err != nil {
		return err
	}
	return deploymentRolledOut(deployment, livePods(pods, tenant.PartCloudController))
}

func (p *pass) cloudDocument(ctx context.Context) ([]byte, error) {
	held, err := p.heldMachines(ctx)
	if err != nil {
		return nil, err
	}
	document := cloudconfig.Document{
		Format: cloudconfig.Format, Account: p.grant.account.Spec.CloudSettings, Routes: p.plane.Cloud.Routes,
		Cluster: cloud.Cluster{ID: p.plane.Cloud.ID, PodCIDRs: routedRanges(p.cluster), Allowance: p.grant.allowance},
	}
	for _, machine := range held {
		// Before and after, the machine serves others, and the tenant's traffic must not reach it.
		location := machine.Status.Location
		if departure := machine.Status.Departure; departure != nil && (location == v1alpha1.LocationTenant || location == v1alpha1.LocationNowhere && !machine.Spec.Returning) {
			document.Machines = append(document.Machines, cloudMachine(machine.NodeName(), departure.ProviderID, machine.Status.Addresses))
		}
	}
	return yaml.Marshal(document)
}

// leaveCloud removes what was made for a tenant that is being deleted. The operator does that itself, since the
// tenant's API server may be gone, and only after the controller has ended, which would make it all again.
func (p *pass) leaveCloud(ctx context.Context) error {
	tie := tenant.CloudOf(p.cluster)
	if !tie.Used() || p.cluster.Status.Pinned == nil {
		return nil
	}
	if err := p.pruneAbroad(ctx, p.abroad(p.names)); err != nil {
		return err
	}
	if p.cluster.Annotations[v1alpha1.AnnotationAbandonCloud] == "true" {
		return nil
	}
	pods, err := p.cloudControllerPods(ctx)
	if err != nil {
		return err
	}
	for i := range pods {
		if mayStillRun(&pods[i]) {
			return condition.Waiting("LeavingCloud", "Waiting for the cloud controller to end").RetryIn(podPatience)
		}
	}
	const wayOut = "to leave its load balancers and routes behind, annotate the cluster " + v1alpha1.AnnotationAbandonCloud + "=true"
	var account v1alpha1.CloudAccount
	if err := p.host.Get(ctx, client.ObjectKey{Name: tie.Account}, &account); apierrors.IsNotFound(err) {
		return condition.Stalled("CloudAccountMissing", "CloudAccount %s is gone; an admin can create it again, or, %s", tie.Account, wayOut)
	} else if err != nil {
		return err
	}
	// Marks in the cloud tell what is the tenant's. What it is allowed by now has no say.
	none := &v1alpha1.CloudAllowance{}
	switch _, err := p.runCloudJob(p.Clouds.Empty(p.cloudLine(p.key), account.Spec,
		cloud.Cluster{ID: tie.ID, PodCIDRs: routedRanges(p.cluster), Allowance: none}, cloud.Cluster{ID: tie.APIServerID(), Allowance: none})); {
	case errors.Is(err, observe.ErrPending):
		return condition.Waiting("LeavingCloud", "Removing its load balancers and routes from CloudAccount %s", tie.Account)
	case err != nil:
		return condition.Waiting("LeavingCloud", "Cannot clean up in CloudAccount %s, and keeps trying (%s): %v", tie.Account, wayOut, err)
	}
	return nil
}
