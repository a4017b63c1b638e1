package virtualcluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// makeDo notes that the tenant goes on without something that it asks for.
func (p *pass) makeDo(obstacle error) { p.misexposed = p.firstOf(p.misexposed, obstacle) }

// chooseOrStay keeps a running tenant in its mode and its place while those in the spec cannot be had.
func (p *pass) chooseOrStay(ctx context.Context) (chosen tenant.Access, err error) {
	// These may wait for a member.
	err = inOrder(ctx, p.checkServiceFamily, p.checkTolerations, p.checkPodSecurity)
	p.addresses.Lock()
	defer p.addresses.Unlock()
	if err == nil {
		chosen, err = p.choose(ctx)
	}
	status := p.cluster.Status
	if _, expected := condition.Of(err); !expected || status.Exposure == "" {
		return chosen, err
	}
	p.misexposed, p.plane.Exposure, p.plane.Settings.Placement = err, status.Exposure, status.Placement
	return p.choose(ctx)
}

// checkServiceFamily learns the host's families from the API server's Service, once there is one. Without the
// tenant's, CoreDNS can only be in the tenant.
func (p *pass) checkServiceFamily(ctx context.Context) error {
	var service corev1.Service
	err := p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.Workload(tenant.PartAPIServer)}, &service)
	if err != nil || p.plane.Exposure == v1alpha1.ExposureHostNetwork && !p.plane.RunsHostDNS() {
		return client.IgnoreNotFound(err)
	}
	if err = p.checkFamily(&service); err != nil {
		p.plane.DNSOnHost, p.plane.DNSMoving = false, false
	}
	return err
}

func (p *pass) checkFamily(service *corev1.Service) error {
	families, first := service.Spec.IPFamilies, p.plane.Network.Services[0]
	if len(families) == 1 && (families[0] == corev1.IPv4Protocol) != first.Addr().Is4() {
		return condition.Stalled("NoServiceFamily", "The host's Services are %s only, so no node port answers in the family of %s; use hostNetwork with useTenantDNS, or a dual-stack host",
			families[0], first)
	}
	return nil
}

func (p *pass) checkTolerations(context.Context) error {
	for _, toleration := range p.plane.Settings.Placement.Tolerations {
		if !slices.Contains(p.AllowedTaints, toleration.Key) {
			return condition.Stalled("TolerationNotAllowed",
				"spec.controlPlane.placement.tolerations: %s is not allowed; an admin can add it to placement.allowedTaints in the operator's configuration", toleration.Key)
		}
	}
	return nil
}

const enforcedLevel = "pod-security.kubernetes.io/enforce"

// checkPodSecurity refuses a move to the host's network before the old pods are stopped for new ones that cannot start.
func (p *pass) checkPodSecurity(ctx context.Context) error {
	if current := p.cluster.Status.Exposure; p.plane.Exposure != v1alpha1.ExposureHostNetwork || current == "" || current == p.plane.Exposure {
		return nil
	}
	namespace, err := p.site.Namespace(ctx, p.names.Namespace)
	if namespace == nil {
		return err
	}
	if level := namespace.Labels[enforcedLevel]; level != "" && level != "privileged" {
		return condition.Stalled("HostNetworkForbidden", "The namespace's Pod Security level %s forbids hostNetwork; label it %s=privileged, or stay with %s",
			level, enforcedLevel, p.cluster.Status.Exposure).RetryIn(poolRetry)
	}
	return nil
}

// choose returns the part of the Access that tenants compete for, once the status holds it.
func (p *pass) choose(ctx context.Context) (chosen tenant.Access, err error) {
	if chosen.Entries, err = p.chooseEntries(ctx); err != nil {
		return chosen, err
	}
	onHostNetwork := p.plane.Exposure == v1alpha1.ExposureHostNetwork
	if onHostNetwork {
		if chosen.Ports, err = p.choosePorts(ctx, chosen.Nodes()); err != nil {
			return chosen, err
		}
	}
	if chosen.VIP, err = p.chooseVIP(ctx); err != nil {
		return chosen, err
	}
	status := &p.cluster.Status
	status.EntryNodes, status.Placement, status.VIPMap = chosen.Nodes(), p.plane.Settings.Placement, nil
	if chosen.VIP.IsValid() {
		status.VIPMap = map[string]string{v1alpha1.VIPKey: chosen.VIP.String()}
	}
	if onHostNetwork {
		status.Exposure, status.PortMap = p.plane.Exposure, chosen.Ports.Map()
	}
	return chosen, p.save(ctx)
}
