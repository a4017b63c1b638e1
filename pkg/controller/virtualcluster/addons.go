package virtualcluster

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/addons"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/pki"
	"github.com/kubenest-io/kubenest/pkg/remote"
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
	readyNodes := int32(len(slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool { return !lent(&node) || !hostnode.Ready(&node) })))

	objects := &apply.Applier{Client: p.connection.Client, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}}
	var waiting error
	for _, one := range slices.Concat(desired, bootstrap) {
		object, err := apply.Apply[client.Object](ctx, objects, one)
		if err != nil {
			return err
		}
		if waiting == nil {
			waiting = addonRolledOut(object, readyNodes)
		}
	}
	if err := objects.Prune(ctx, metav1.NamespaceAll, remote.AddonKinds()...); err != nil {
		return err
	}
	return p.firstOf(waiting, p.dropStaleDNSEndpoints(ctx))
}

// disconnected is the outcome of a step that needs the tenant's API server and cannot have it.
func (p *pass) disconnected() error {
	if _, err := p.tenants.Get(p.key, p.cluster.UID); errors.Is(err, remote.ErrPending) &&
		meta.IsStatusConditionTrue(p.cluster.Status.Conditions, v1alpha1.ConditionControlPlaneReady) {
		return err
	}
	return condition.Waiting("WaitingForAPIServer", "The API server does not answer yet")
}

func addonRolledOut(object client.Object, readyNodes int32) error {
	var ready, want int32
	var current bool
	switch workload := object.(type) {
	case *appsv1.DaemonSet:
		status := workload.Status
		ready, want = min(status.NumberReady, status.UpdatedNumberScheduled), readyNodes
		current = status.ObservedGeneration >= workload.Generation
	case *appsv1.Deployment:
		status := workload.Status
		ready, want = min(status.ReadyReplicas, status.UpdatedReplicas), *workload.Spec.Replicas*min(readyNodes, 1)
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

// dropStaleDNSEndpoints removes the endpoints of a CoreDNS that has moved to the host. Kubernetes leaves them
// behind when a Service loses its selector, and queries would go to pods that are gone.
func (p *pass) dropStaleDNSEndpoints(ctx context.Context) error {
	if !p.plane.DNSOnHost {
		return nil
	}
	tenant := p.connection.Client
	var found discoveryv1.EndpointSliceList
	if err := tenant.List(ctx, &found, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{discoveryv1.LabelServiceName: addons.DNSService}); err != nil {
		return err
	}
	for _, slice := range found.Items {
		if slice.Labels[discoveryv1.LabelManagedBy] == v1alpha1.ManagedBy {
			continue
		}
		// The Endpoints go first, or they would be mirrored into a new slice.
		endpoints := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: slice.Namespace, Name: addons.DNSService}} //nolint:staticcheck // Kubernetes still makes them.
		for _, stale := range []client.Object{endpoints, &slice} {
			if err := client.IgnoreNotFound(tenant.Delete(ctx, stale)); err != nil {
				return err
			}
		}
	}
	return nil
}
