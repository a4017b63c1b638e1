package virtualcluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// leaveTreeToSource keeps a tree from starting on a copy's data. The members could not tell it from its source's, and
// each would delete the other's pods.
func (p *pass) leaveTreeToSource(ctx context.Context) error {
	status := &p.cluster.Status
	if record := status.Restore; !p.plane.Tree || record == nil || record.As != v1alpha1.RestoreAsCopy || record.Stage != v1alpha1.RestoreStarting {
		return nil
	}
	status.Pinned.ClusterTree, p.plane.Tree = false, false
	return p.save(ctx)
}

// runTree runs the tenant's own ClusterTree, if it has one. Sleep and deletion end it with the other Deployments.
func (p *pass) runTree(ctx context.Context) error {
	apiServer := p.templates[p.names.Workload(tenant.PartAPIServer)]
	switch {
	case !p.plane.Tree:
		return nil
	case p.TreeImage == "":
		return condition.Stalled("NoClusterTreeImage", "The operator runs without --clustertree-image; an admin can install it again from the chart")
	case p.connection == nil || apiServer == nil:
		return p.disconnected()
	}
	var account corev1.ServiceAccount
	missing := p.connection.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: tenant.TunnelAgent}, &account)
	if client.IgnoreNotFound(missing) != nil {
		return missing
	}
	running, err := p.hasWorkload(ctx, tenant.PartTree)
	if err != nil {
		return err
	}
	if apierrors.IsNotFound(missing) || !running && !p.addonsApplied {
		return condition.Waiting("WaitingForAddons", "%s starts when the add-ons, which hold its rights, are applied", p.names.Workload(tenant.PartTree))
	}
	token, desired, err := p.plane.TreeObjects(controlplane.Tree{Image: p.site.Image(p.TreeImage), TunnelAccount: account.UID, APIServer: apiServer})
	if err != nil {
		return err
	}
	if err := apply.All(ctx, p.objects, token); err != nil {
		return err
	}
	deployment, err := apply.Apply[*appsv1.Deployment](ctx, p.objects, desired)
	if err != nil {
		return err
	}
	return deploymentRolledOut(deployment, p.podsOf(tenant.PartTree))
}
