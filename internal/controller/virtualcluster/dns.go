package virtualcluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/addons"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// handOverDNS keeps queries going to the built-in CoreDNS that the spec has moved, until the new one is ready.
func (p *pass) handOverDNS(ctx context.Context) error {
	t := p.plane.Tenant
	if t.Supplied.TenantDNS || t.Supplied.HostDNS || t.Supplied.HostDNSService || tenant.MachinesWanted(p.cluster.Spec) == 0 {
		return nil
	}
	var onHost, inTenant appsv1.Deployment
	if err := p.host.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: t.Workload(tenant.PartDNS)}, &onHost); client.IgnoreNotFound(err) != nil {
		return err
	}
	if connection, err := p.tenants.Get(p.key, p.cluster.UID); err == nil {
		if err := connection.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: addons.DNSWorkload}, &inTenant); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	old, next := &onHost, &inTenant
	if t.DNSOnHost {
		old, next = next, old
	}
	if old.UID != "" && next.Status.ReadyReplicas == 0 {
		t.DNSOnHost, t.DNSMoving = !t.DNSOnHost, true
	}
	return nil
}

// dropStaleDNSEndpoints removes the endpoints of a CoreDNS that has moved to the host. Kubernetes leaves them
// behind when a Service loses its selector, and queries would go to pods that are gone.
func (p *pass) dropStaleDNSEndpoints(ctx context.Context) error {
	if !p.plane.DNSOnHost || p.plane.Supplied.HostDNSService {
		return nil
	}
	tenant := p.connection.Client
	var found discoveryv1.EndpointSliceList
	if err := tenant.List(ctx, &found, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{discoveryv1.LabelServiceName: addons.DNSService}); err != nil {
		return err
	}
	for _, slice := range found.Items {
		if slice.Labels[discoveryv1.LabelManagedBy] != v1alpha1.ManagedBy {
			if err := client.IgnoreNotFound(tenant.Delete(ctx, &slice)); err != nil {
				return err
			}
		}
	}
	return nil
}
