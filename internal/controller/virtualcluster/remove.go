package virtualcluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controller/orphans"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// returnPatience is how long a deletion waits for its machines. One that takes longer keeps its claim, so that
// nobody else gets it, and finishes its return without the VirtualCluster.
const returnPatience = 2 * time.Minute

// remove needs nothing of the tenant itself, not even its Secrets: they may be gone with the namespace.
func (p *pass) remove(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.cluster, v1alpha1.Finalizer) {
		return nil
	}
	if err := p.enterHostToLeave(ctx); err != nil {
		return err
	}
	fate, err := p.settleFate(ctx)
	if err != nil {
		return err
	}
	retain := fate.Policy == v1alpha1.DeletionRetain
	p.sparesCopies = retain && !fate.Doomed && p.abandoned != ""
	// The two go side by side: a cloud that is down must not keep the machines. The Services stay until both are
	// done, or a balancer would lead to whoever got their node ports.
	inCloud := p.leaveCloud(ctx)
	if err := p.firstOf(inOrder(ctx, p.returnMachines, p.removeRestoreJobs, p.removeAllReceivers, p.removeWorkloads, p.clearForDeletion), inCloud); err != nil {
		return err
	}
	if err := p.leaveStore(ctx, retain); err != nil {
		return err
	}
	dispose := p.removeData
	if retain {
		dispose = func(ctx context.Context) error { return p.retainData(ctx, fate) }
	}
	if err := dispose(ctx); err != nil {
		return err
	}
	if err := p.forget(ctx, p.key); err != nil {
		return err
	}
	return client.IgnoreNotFound(apply.Edit(ctx, p.host, p.cluster, func() { controllerutil.RemoveFinalizer(p.cluster, v1alpha1.Finalizer) }))
}

func (p *pass) returnMachines(ctx context.Context) error {
	held, err := p.heldMachines(ctx)
	if err != nil {
		return err
	}
	for i := range held {
		if err := p.setClaim(ctx, &held[i], false); err != nil {
			return err
		}
		held[i].Spec.Returning = true
	}
	if waiting := p.reportMachines(held); waiting != nil && !p.elapsed(p.removalStart(), returnPatience) {
		return condition.Waiting("ReturningMachines", "%v", waiting)
	}
	p.machinesGone = true
	return nil
}

// removeWorkloads ends the pods before their ports can go to another tenant. etcd goes last, since an API server
// that has lost it is slow to stop.
func (p *pass) removeWorkloads(ctx context.Context) error {
	p.observers.stop(p.key)
	p.tenants.Disconnect(p.key)
	if err := p.dropTrials(ctx); err != nil {
		return err
	}
	if err := p.objects.Prune(ctx, p.names.Namespace, &appsv1.DeploymentList{}, &policyv1.PodDisruptionBudgetList{}); err != nil {
		return err
	}
	if err := inOrder(ctx, p.listPods, p.recallScout); err != nil {
		return err
	}
	var running []string
	onlyEtcd := true
	for _, pod := range p.pods {
		if hostnode.MayStillRun(&pod) {
			running = append(running, pod.Name)
			onlyEtcd = onlyEtcd && pod.Labels[v1alpha1.LabelComponent] == string(tenant.PartEtcd)
		}
	}
	if onlyEtcd {
		if err := p.objects.Prune(ctx, p.names.Namespace, &appsv1.StatefulSetList{}); err != nil {
			return err
		}
	}
	if slices.Sort(running); len(running) > 0 {
		return condition.Waiting("RemovingControlPlane", "Waiting for pods to end: %s", condition.Some(running, ", ")).RetryIn(hostnode.PodPatience)
	}
	return nil
}

func (p *pass) removeData(ctx context.Context) error {
	if p.abandoned != "" {
		if err := orphans.Condemn(ctx, p.host, p.Namespace, p.abandoned, p.cluster); err != nil {
			return err
		}
	}
	return inOrder(ctx, p.removeClaims, p.removeObjects)
}

func (p *pass) removeClaims(ctx context.Context) error {
	var claims corev1.PersistentVolumeClaimList
	if err := p.listOwn(ctx, &claims); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			if err := client.IgnoreNotFound(p.host.Delete(ctx, &claim)); err != nil {
				return fmt.Errorf("delete PersistentVolumeClaim %s: %w", claim.Name, err)
			}
		}
	}
	// A claim stays while a pod uses it, even one that is given up on.
	if len(claims.Items) > 0 && len(p.pods) == 0 {
		return condition.Waiting("RemovingData", "Waiting for etcd's PersistentVolumeClaims to go")
	}
	return nil
}

func (p *pass) removeObjects(ctx context.Context) error {
	if err := p.site.Share(ctx, *p.objects.Owner, p.names.Labels(), nil); err != nil {
		return err
	}
	return p.objects.Prune(ctx, p.names.Namespace, append(orphans.SupportingKinds(), &corev1.SecretList{})...)
}

// forget lets go of a tenant that is gone, also when a person removed its finalizer.
func (r *reconciler) forget(ctx context.Context, key client.ObjectKey) error {
	r.letGo(key)
	if err := r.pruneAbroad(ctx, r.abroad(tenant.Names{Namespace: key.Namespace, Name: key.Name})); err != nil {
		return err
	}
	var roots corev1.Secret
	err := r.host.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: tenant.Names{Name: key.Name}.RootSecret()}, &roots)
	if err == nil && roots.DeletionTimestamp != nil {
		err = apply.Edit(ctx, r.host, &roots, func() { controllerutil.RemoveFinalizer(&roots, v1alpha1.Finalizer) })
	}
	return client.IgnoreNotFound(err)
}
