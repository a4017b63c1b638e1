package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cloud"
	"github.com/kubenest-io/kubenest/internal/cloudjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=services/status,verbs=patch

// balanceInCloud makes or removes the API server's balancer in the tenant's account, and puts its address in the
// status of service, where a controller of the host would.
func (p *pass) balanceInCloud(ctx context.Context, service *corev1.Service, entries []string, formerMode bool) error {
	if !p.grant.Used() {
		return nil
	}
	account, wanted := p.grant.account.Spec, p.plane.BalancedInCloud()
	cluster := cloud.Cluster{ID: p.grant.APIServerID(), Allowance: p.grant.allowance}
	// In a former mode the spec lacks the balancer's settings, and between two classes the Service is no load balancer.
	if formerMode || p.grant.refusal != nil || !p.grant.recorded() || wanted && service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		p.cloudJobs.Stop(p.key)
		p.balancerComing = wanted && p.grant.refusal == nil && !p.grant.recorded()
		return nil
	}
	if !wanted {
		// Nothing records that there was one, so each run of the operator looks once.
		if _, err := p.runCloudJob(p.Clouds.Unbalance(account, cluster)); !errors.Is(err, observe.ErrPending) {
			p.makeDo(balancerObstacle(err))
		}
		return nil
	}

	nodes, err := p.apiServerNodes(ctx, entries)
	if err != nil {
		return err
	}
	cluster.APIServer = &cloud.APIServer{Internal: p.plane.LoadBalancer.Internal, Existing: p.plane.LoadBalancer.Existing}
	ingress, err := p.runCloudJob(p.Clouds.Balance(account, cluster, p.forCloud(service), nodes))
	p.makeDo(balancerObstacle(err))
	p.balancerComing = errors.Is(err, observe.ErrPending) && len(service.Status.LoadBalancer.Ingress) == 0
	if len(ingress) == 0 || equality.Semantic.DeepEqual(ingress, service.Status.LoadBalancer.Ingress) {
		return nil
	}
	patch := client.MergeFrom(service.DeepCopy())
	service.Status.LoadBalancer = *(&corev1.LoadBalancerStatus{Ingress: ingress}).DeepCopy()
	return p.host.Status().Patch(ctx, service, patch)
}

func (p *pass) runCloudJob(job cloudjob.Job) ([]corev1.LoadBalancerIngress, error) {
	result, err := p.cloudJobs.Ensure(p.key, job.Identity, job.Session)
	return result.Ingress, cmp.Or(err, result.Err)
}

func balancerObstacle(err error) error {
	if err == nil || errors.Is(err, observe.ErrPending) {
		return err
	}
	if cloud.IsRefused(err) {
		return condition.Stalled("LoadBalancerRefused", "The API server's load balancer: %v", err)
	}
	return condition.Waiting("LoadBalancerFailed", "The API server's load balancer: %v", err)
}

// forCloud returns what the balancer is made from. Its identity is the VirtualCluster's, so that the balancer outlasts
// a Service that is deleted by mistake, and it has no status, so that a balancer that is lost is made again.
func (p *pass) forCloud(service *corev1.Service) *corev1.Service {
	uid := p.cluster.UID
	if balancer := p.plane.LoadBalancer; balancer.Internal && balancer.Existing == "" {
		// A balancer cannot change between public and internal on every cloud, so the two are different ones.
		uid += "-internal"
	}
	// Whoever edits the Service must not get further ports opened.
	ports := slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(port corev1.ServicePort) bool {
		return port.Protocol != corev1.ProtocolTCP || port.Port != tenant.ServicePort && port.Port != tenant.ServiceTunnelPort
	})
	family := corev1.IPv4Protocol
	if p.plane.Network.APIServerIP().Is6() {
		family = corev1.IPv6Protocol
	}
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name, UID: uid, Annotations: maps.Clone(p.plane.LoadBalancer.Annotations)},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Ports: ports, IPFamilies: []corev1.IPFamily{family},
			ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyCluster, LoadBalancerSourceRanges: p.plane.LoadBalancer.SourceRanges,
		},
	}
}

// apiServerNodes returns the host nodes that have an API server, ready or not: their node ports lead to one that is,
// and the cloud's health checks have passed by the time that the old nodes go. Without any it returns the entries.
func (p *pass) apiServerNodes(ctx context.Context, entries []string) ([]cloud.Node, error) {
	var names []string
	for _, pod := range p.pods {
		if pod.Labels[v1alpha1.LabelComponent] == string(tenant.PartAPIServer) && pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodFailed && hostnode.MayStillRun(&pod) {
			names = append(names, pod.Spec.NodeName)
		}
	}
	if len(names) == 0 {
		names = slices.Clone(entries)
	}
	slices.Sort(names)
	var nodes []cloud.Node
	for _, name := range slices.Compact(names) {
		var node corev1.Node
		if err := p.host.Get(ctx, client.ObjectKey{Name: name}, &node); client.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil {
			nodes = append(nodes, cloud.Node{Machine: cloudMachine(name, node.Spec.ProviderID, node.Status.Addresses), Ready: true})
		}
	}
	return nodes, nil
}

func cloudMachine(name, providerID string, addresses []corev1.NodeAddress) cloud.Machine {
	machine := cloud.Machine{Name: name, ProviderID: providerID}
	for _, family := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if address, found := hostnode.OfFamily(hostnode.Addresses(addresses, corev1.NodeInternalIP), family); found {
			machine.Addresses = append(machine.Addresses, address)
		}
	}
	return machine
}
