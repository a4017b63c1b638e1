package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (p *pass) installAddons(ctx context.Context) error {
	if p.connection == nil {
		return p.disconnected()
	}
	desired, err := addons.Objects(p.plane.Tenant, p.plane.Access)
	if err != nil {
		return err
	}
	bootstrap, err := addons.Bootstrap(p.plane.Tenant, p.plane.Access, p.plane.Credentials.Control[pki.ClusterCA.Cert()])
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := p.connection.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	nodes.Items = hostnode.WithoutLeaves(nodes.Items)
	machines := slices.DeleteFunc(slices.Clone(nodes.Items), func(node corev1.Node) bool { return !lent(&node) })
	holders := p.chooseHolders(machines)
	desired = slices.Concat(desired, bootstrap, addons.Keepalived(p.plane.Tenant, p.plane.Access, holders))
	if desired, err = p.awaitEndpoints(ctx, desired); err != nil {
		return err
	}
	addons.RollPast(desired, nodes.Items)
	addons.RestartFor(desired, p.roots.AddonsCA)

	objects := &apply.Applier{Client: p.connection.Client, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}, Amend: p.gate.Amend}
	var applied []client.Object
	var refused error
	for _, one := range desired {
		switch object, err := applyAddon(ctx, objects, one); {
		case apierrors.IsInvalid(err) || apierrors.IsForbidden(err):
			// A policy of the tenant's that refuses one add-on must not keep the others from following an address.
			refused = cmp.Or(refused, err)
		case err != nil:
			return err
		default:
			applied = append(applied, object)
		}
	}
	if err := errors.Join(refused, p.labelHolders(ctx, machines, holders), objects.Prune(ctx, metav1.NamespaceAll, remote.AddonKinds()...)); err != nil {
		return err
	}
	p.addonsApplied = true
	var waiting error
	for _, object := range applied {
		waiting = cmp.Or(waiting, addonRolledOut(object, p.awaitedNodes(object, machines, nodes.Items)))
	}
	return p.firstOf(waiting, p.dropStaleDNSEndpoints(ctx))
}

// awaitedNodes are the lent machines, or all Nodes while an upgrade moves kube-proxy. A DaemonSet's status does not say
// where its new pods are, so only the full count shows that the lent machines have theirs.
func (p *pass) awaitedNodes(addon client.Object, machines, all []corev1.Node) []corev1.Node {
	status := &p.cluster.Status
	if addon.GetName() == "kube-proxy" && status.Operation(v1alpha1.OperationUpgrade) != nil && upgrade.StageOf(status) == upgrade.Addons {
		return all
	}
	return machines
}

// applyAddon replaces an EndpointSlice of the wrong IP family, which cannot be changed. An API server that leaves
// the kubernetes Service with no endpoints makes its slice IPv4, whatever the cluster is.
func applyAddon(ctx context.Context, objects *apply.Applier, desired runtime.ApplyConfiguration) (client.Object, error) {
	object, err := apply.Apply[client.Object](ctx, objects, desired)
	slice, isSlice := desired.(*discoveryac.EndpointSliceApplyConfiguration)
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	if !isSlice || !invalid || cause.Field != "addressType" {
		return object, err
	}
	wrong := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: *slice.Namespace, Name: *slice.Name}}
	if err := objects.Client.Delete(ctx, wrong); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return apply.Apply[client.Object](ctx, objects, desired)
}

// disconnected is the outcome of a step that needs the tenant's API server and cannot have it.
func (p *pass) disconnected() error {
	// With no error, the connection has come since this pass asked for it, and brings the next pass.
	if _, err := p.tenants.Get(p.key, p.cluster.UID); (err == nil || errors.Is(err, remote.ErrPending)) &&
		meta.IsStatusConditionTrue(p.cluster.Status.Conditions, v1alpha1.ConditionControlPlaneReady) {
		return remote.ErrPending
	}
	return condition.Waiting("WaitingForAPIServer", "The API server does not answer yet")
}

func addonRolledOut(object client.Object, machines []corev1.Node) error {
	readyNodes := func(pod corev1.PodSpec) (count int32) {
		for i := range machines {
			if hostnode.Ready(&machines[i]) && labels.SelectorFromValidatedSet(pod.NodeSelector).Matches(labels.Set(machines[i].Labels)) {
				count++
			}
		}
		return count
	}
	var ready, want int32
	var current bool
	switch workload := object.(type) {
	case *appsv1.DaemonSet:
		status := workload.Status
		ready, want = min(status.NumberReady, status.UpdatedNumberScheduled), readyNodes(workload.Spec.Template.Spec)
		current = status.ObservedGeneration >= workload.Generation
	case *appsv1.Deployment:
		status := workload.Status
		ready, want = min(status.ReadyReplicas, status.UpdatedReplicas), *workload.Spec.Replicas*min(readyNodes(workload.Spec.Template.Spec), 1)
		current = status.ObservedGeneration >= workload.Generation
	default:
		return nil
	}
	switch {
	case !current:
		// This is also what shows that the controller manager does its work, in a cluster with no machines.
		return condition.Waiting("Starting", "Waiting for the cluster's controller manager to see %s/%s", object.GetNamespace(), object.GetName())
	case ready >= want:
		return nil
	}
	return condition.Waiting("Starting", "Waiting for %s/%s in the cluster: %d of %d pods are up to date and ready", object.GetNamespace(), object.GetName(), ready, want)
}
