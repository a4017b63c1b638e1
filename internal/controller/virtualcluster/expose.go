package virtualcluster

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// poolRetry is how often a tenant that lacks something from a pool looks again, since nothing that it watches will say.
const poolRetry = 5 * time.Second

// expose settles the tenant's addresses and ports, and makes its Services. Where the spec asks for something that
// cannot be had, a tenant that can do without it goes on with what it has.
func (p *pass) expose(ctx context.Context) error {
	// The choices come first, so that a change of mode that cannot be made leaves the Services as they are.
	asked := p.plane.Exposure
	chosen, err := p.chooseOrStay(ctx)
	if err != nil {
		return err
	}
	services, err := p.applyServices(ctx, p.plane.Exposure != asked)
	if err != nil {
		return err
	}
	apiServer := slices.IndexFunc(services, func(service *corev1.Service) bool { return service.Name == p.names.Workload(tenant.PartAPIServer) })
	if err := p.balanceInCloud(ctx, services[apiServer], chosen.Nodes(), p.plane.Exposure != asked); err != nil {
		return err
	}
	access, err := controlplane.AccessFrom(p.plane.Tenant, services)
	if err != nil {
		return err
	}
	access.Entries, access.VIP, access.Public = chosen.Entries, chosen.VIP, p.plane.Public
	if p.plane.Exposure == v1alpha1.ExposureHostNetwork {
		access.Ports = chosen.Ports
		if err := p.markSilentEntries(ctx, access.Entries); err != nil {
			return err
		}
	}
	if err := p.fitToNodePorts(access.Entries, services); err != nil {
		return err
	}
	status := &p.cluster.Status
	if p.plane.Exposure == v1alpha1.ExposureLoadBalancer && len(access.Balancer) == 0 {
		// A controller may clear the status for a moment. That is no reason to move every machine.
		access.Balancer = status.LoadBalancerAddresses
		p.makeDo(p.noBalancerYet())
	}
	p.makeDo(checkEntries(access))
	status.Exposure, status.PortMap, status.Endpoint = p.plane.Exposure, access.Ports.Map(), access.URL()
	status.MachineEndpoints, status.LoadBalancerAddresses = access.APIServerRoute().Endpoints(), access.Balancer
	p.plane.Access = access
	return p.save(ctx)
}

func (p *pass) noBalancerYet() error {
	if p.plane.BalancedInCloud() {
		return condition.Waiting("WaitingForLoadBalancer", "Waiting for a load balancer in CloudAccount %s", p.plane.Cloud.Account)
	}
	return condition.Waiting("WaitingForLoadBalancer", "Service %s has no address yet; if that lasts, see its events, and whether the host has a load balancer controller",
		p.names.Workload(tenant.PartAPIServer))
}

// applyServices leaves the API server's Service as it is if its mode is a former one, whose settings the spec lacks:
// without its annotations, an internal load balancer might become public.
func (p *pass) applyServices(ctx context.Context, formerMode bool) ([]*corev1.Service, error) {
	wanted := p.plane.Tenant
	var live corev1.Service
	if err := p.host.Get(ctx, client.ObjectKey{Namespace: p.names.Namespace, Name: p.names.Workload(tenant.PartAPIServer)}, &live); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if !formerMode && wanted.Exposure == v1alpha1.ExposureLoadBalancer && controlplane.ChangesClass(wanted, &live) {
		// The change to the Service brings the next pass, which makes it a load balancer again.
		between := *wanted
		between.Exposure, wanted = v1alpha1.ExposureNodePort, &between
		p.cluster.Status.LoadBalancerAddresses = nil
	}
	if formerMode && live.UID == "" && wanted.Exposure == v1alpha1.ExposureLoadBalancer {
		return nil, p.misexposed
	}
	if live.UID == "" && len(wanted.Network.Services) > 1 {
		// The order of a Service's families is settled when it is made. A single-stack host refuses them, and chooses itself.
		if err := apply.All(ctx, p.objects, controlplane.DualStackAPIServerService(wanted)); err != nil && !apierrors.IsInvalid(err) {
			return nil, err
		}
	}
	if live.UID == "" {
		if err := p.askForFormerNodePort(ctx, wanted); err != nil {
			return nil, err
		}
	}
	var services []*corev1.Service
	for _, desired := range controlplane.Services(wanted) {
		if formerMode && *desired.Name == live.Name {
			services = append(services, &live)
			continue
		}
		service, err := apply.Apply[*corev1.Service](ctx, p.objects, desired)
		if err != nil {
			return nil, err
		}
		services = append(services, service)
	}
	return services, nil
}

// askForFormerNodePort comes before the other Services, which could be given that port. A Service keeps its node port
// when it is next applied without one.
func (p *pass) askForFormerNodePort(ctx context.Context, wanted *tenant.Tenant) error {
	port := p.heritage.address.Port(wanted.Exposure)
	if port == 0 || wanted.Exposure == v1alpha1.ExposureHostNetwork {
		return nil
	}
	services := controlplane.Services(wanted)
	apiServer := services[slices.IndexFunc(services, func(s *coreac.ServiceApplyConfiguration) bool {
		return *s.Name == p.names.Workload(tenant.PartAPIServer)
	})]
	apiServer.Spec.Ports[0].WithNodePort(port)
	// The host refuses a port that is taken or out of its range.
	if err := apply.All(ctx, p.objects, apiServer); !apierrors.IsInvalid(err) {
		return err
	}
	return nil
}

// fitToNodePorts takes from the entries the addresses at which the host's node ports do not answer.
func (p *pass) fitToNodePorts(entries []tenant.Entry, services []*corev1.Service) error {
	for _, service := range services {
		if service.Spec.Type == corev1.ServiceTypeClusterIP || len(service.Spec.IPFamilies) > 1 {
			continue
		}
		if err := p.checkFamily(service); err != nil {
			return err
		}
		for i := range entries {
			if service.Name == p.names.Workload(tenant.PartAPIServer) {
				entries[i].Second = netip.Addr{}
			}
		}
	}
	return nil
}

// markSilentEntries notes the entries on which the host's Services have no ready endpoint.
func (p *pass) markSilentEntries(ctx context.Context, entries []tenant.Entry) error {
	var found discoveryv1.EndpointSliceList
	if err := p.listOwn(ctx, &found); err != nil {
		return err
	}
	silent := func(service, node string) bool {
		return !slices.ContainsFunc(found.Items, func(slice discoveryv1.EndpointSlice) bool {
			return slice.Labels[discoveryv1.LabelServiceName] == service && slices.ContainsFunc(slice.Endpoints, func(endpoint discoveryv1.Endpoint) bool {
				return ptr.Deref(endpoint.NodeName, "") == node && ptr.Deref(endpoint.Conditions.Ready, true)
			})
		})
	}
	for i, entry := range entries {
		entries[i].NoAPIServer = silent(p.names.Workload(tenant.PartAPIServer), entry.Node)
		entries[i].NoTunnel = silent(p.names.TunnelEndpointsService(), entry.Node)
	}
	return nil
}
