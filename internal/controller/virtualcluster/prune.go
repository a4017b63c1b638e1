package virtualcluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// prune names what it removes. Going by what this pass applied would remove all that comes after a failure.
func (p *pass) prune(ctx context.Context) error {
	var unwanted []client.Object
	if p.plane.Exposure == v1alpha1.ExposureHostNetwork {
		unwanted = append(unwanted, &corev1.Service{ObjectMeta: p.meta(p.names.TunnelService())})
	}
	// Until the add-ons are applied, kube-dns may still lead there.
	if dns := p.meta(p.names.Workload(tenant.PartDNS)); !p.plane.RunsHostDNS() && p.addonsApplied {
		unwanted = append(unwanted, &appsv1.Deployment{ObjectMeta: dns}, &corev1.Service{ObjectMeta: dns}, &corev1.ConfigMap{ObjectMeta: dns})
	}
	return p.objects.Remove(ctx, unwanted...)
}
