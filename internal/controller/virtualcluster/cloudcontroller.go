package virtualcluster

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudconfig"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// cloudPatience is how long a deletion waits for the cloud to be clean. After that the account goes on alone.
const cloudPatience = 5 * time.Minute

// abroad applies a tenant's objects in the operator's namespace, where they can have no owner.
func (r *reconciler) abroad(names tenant.Names) *apply.Applier {
	return &apply.Applier{Client: r.host, Labels: names.LabelsAbroad()}
}

// pruneAbroad removes what objects has not been given.
func (r *reconciler) pruneAbroad(ctx context.Context, objects *apply.Applier) error {
	return objects.Prune(ctx, r.Namespace, &appsv1.DeploymentList{}, &corev1.ConfigMapList{}, &corev1.SecretList{})
}

// dropPredecessor ends what an earlier cluster of this name has left, if its finalizer was removed and no pass saw it
// gone. A cluster that has not started has nothing of its own there.
func (p *pass) dropPredecessor(ctx context.Context) error {
	if p.cluster.Status.Pinned != nil {
		return nil
	}
	p.cloudJobs.Stop(p.key)
	p.evictions.Stop(p.key)
	return p.pruneAbroad(ctx, p.abroad(p.names))
}

func (p *pass) recordCloud(ctx context.Context) {
	if !p.grant.Used() {
		// It may have named an account before it started.
		meta.RemoveStatusCondition(&p.cluster.Status.Conditions, v1alpha1.ConditionCloudReady)
		return
	}
	err := p.runCloudController(ctx)
	if err == nil && p.plane.Network.Routed && !p.grant.Routes() && tenant.MachinesWanted(p.cluster.Spec) > 1 {
		condition.Set(&p.cluster.Status.Conditions, p.cluster.Generation, v1alpha1.ConditionCloudReady, true, "NoCloudRoutes",
			"The cloud controller runs, but the cluster was created without routes, so pods on different machines may not reach each other")
		return
	}
	p.record(v1alpha1.ConditionCloudReady, err)
}

func (p *pass) runCloudController(ctx context.Context) error {
	objects := p.abroad(p.names)
	objects.Amend = p.gate.Amend
	if err := p.configureCloudController(ctx, objects); err != nil {
		return err
	}
	if p.CloudControllerImage == "" {
		return condition.Stalled("NoCloudControllerImage", "The operator runs without --cloud-controller-image; an admin can install it again from the chart")
	}
	kubeconfig, desired := p.plane.CloudControllerObjects(controlplane.CloudController{
		Namespace: p.Namespace, Image: p.CloudControllerImage, CredentialsSecret: p.grant.account.Spec.CredentialsSecret,
	})
	if err := apply.All(ctx, objects, kubeconfig); err != nil {
		return err
	}
	if !p.addonsApplied && apierrors.IsNotFound(p.host.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: *desired.Name}, &appsv1.Deployment{})) {
		return condition.Waiting("WaitingForAPIServer", "The cloud controller starts when the API server answers")
	}
	deployment, err := apply.Apply[*appsv1.Deployment](ctx, objects, desired)
	if err != nil {
		return err
	}
	if meta.IsStatusConditionFalse(p.grant.account.Status.Conditions, v1alpha1.ConditionReady) {
		return condition.Waiting("CloudAccountNotReady", "CloudAccount %s is not Ready; an admin finds the cause in its status", p.grant.Account)
	}
	var pods corev1.PodList
	if err := p.host.List(ctx, &pods, client.InNamespace(p.Namespace), client.MatchingLabels(objects.Labels)); err != nil {
		return err
	}
	return deploymentRolledOut(deployment, livePods(pods.Items, tenant.PartCloudController))
}

// holdToGrant is all that is done for the cloud controller of a tenant that is paused or stalled. Its author can
// bring either about, and must not keep by that what an admin has taken away, or a machine that has gone.
func (p *pass) holdToGrant(ctx context.Context) {
	if p.cluster.Spec.Cloud.Account == "" || p.cluster.Status.Pinned == nil {
		return
	}
	p.retryFor(inOrder(ctx, p.readGrant, func(ctx context.Context) error { return p.configureCloudController(ctx, p.abroad(p.names)) }))
	if p.cluster.Spec.Paused || p.grant.refusal != nil {
		p.cloudJobs.Stop(p.key)
	}
}

// configureCloudController tells the controller what it may use, or ends it.
func (p *pass) configureCloudController(ctx context.Context, objects *apply.Applier) error {
	machines, err := p.machinesInCloud(ctx)
	if err != nil {
		return err
	}
	p.evictFromCloud(ctx, machines, p.grant.refusal != nil)
	if p.grant.refusal != nil {
		return p.firstOf(p.grant.refusal, p.pruneAbroad(ctx, objects))
	}
	if p.grant.account.Mark(p.grant.ID) == nil {
		return condition.Waiting("Starting", "Waiting for CloudAccount %s to record the cluster", p.grant.Account)
	}
	if !p.grant.recorded() {
		// A pause has come too late to keep the deletion from beginning there.
		return p.firstOf(condition.Waiting("LeavingCloud", "The cluster is being removed from CloudAccount %s", p.grant.Account), p.pruneAbroad(ctx, objects))
	}
	document := cloudconfig.Document{
		Format: cloudconfig.Format, Account: p.grant.account.Spec.CloudSettings, Machines: machines, Routes: p.grant.Routes(),
		Cluster: cloud.Cluster{ID: p.grant.ID, PodCIDRs: p.grant.Routed, Allowance: p.grant.allowance},
	}
	content, err := yaml.Marshal(document)
	if err != nil {
		return err
	}
	return apply.All(ctx, objects, coreac.ConfigMap(p.grant.Controller(), p.Namespace).WithData(map[string]string{cloudconfig.Key: string(content)}))
}

// evictFromCloud stands in for a controller that has been ended. What the tenant has stays, but must lead to no other
// machines than these.
func (p *pass) evictFromCloud(ctx context.Context, machines []cloud.Machine, ended bool) {
	if !ended || !p.grant.recorded() {
		p.evictions.Stop(p.key)
		return
	}
	job := p.Clouds.Evict(p.grant.account.Spec, p.grant.Cloud, machines)
	if result, _ := p.evictions.Ensure(p.key, job.Identity, job.Session); result.Err != nil {
		log.FromContext(ctx).Error(result.Err, "Cannot take returned machines out of the cluster's load balancers and routes")
	}
}

func (p *pass) machinesInCloud(ctx context.Context) (machines []cloud.Machine, _ error) {
	held, err := p.heldMachines(ctx)
	for _, machine := range held {
		// Before and after, the machine serves others, and the tenant's traffic must not reach it.
		location := machine.Status.Location
		if departure := machine.Status.Departure; departure != nil && (location == v1alpha1.LocationTenant || location == v1alpha1.LocationNowhere && !machine.Spec.Returning) {
			machines = append(machines, cloudMachine(machine.Name, departure.ProviderID, machine.Status.Addresses))
		}
	}
	return machines, err
}

// leaveCloud ends the tenant's work in its account, whose own controller then removes what was made.
func (p *pass) leaveCloud(ctx context.Context) error {
	if p.cluster.Spec.Cloud.Account == "" || p.cluster.Status.Pinned == nil {
		return nil
	}
	p.cloudJobs.Stop(p.key)
	p.evictions.Stop(p.key)
	if err := inOrder(ctx, p.readGrant, func(ctx context.Context) error { return p.pruneAbroad(ctx, p.abroad(p.names)) }); err != nil {
		return err
	}
	since, progress := p.cluster.DeletionTimestamp, "It does not know the cluster's mark, "+p.grant.ID
	mark := p.grant.account.Mark(p.grant.ID)
	if mark != nil {
		since, progress = mark.LeavingSince, mark.Message
	}
	if mark != nil && mark.State == v1alpha1.MarkRemoved || since != nil && p.elapsed(since.Time, cloudPatience) {
		return nil
	}
	return condition.Waiting("LeavingCloud", "Waiting for CloudAccount %s to clean up. %s", p.grant.Account, progress)
}
