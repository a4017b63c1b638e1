package globalnode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// borrower is the tenant of the claim, with a connection to it.
type borrower struct {
	*tenant.Tenant
	*remote.Connection
}

func (p *pass) reachTenant() (borrower, error) {
	key := client.ObjectKeyFromObject(p.cluster)
	t, err := tenant.New(p.cluster)
	if err != nil {
		return borrower{}, condition.Stalled("InvalidTenant", "The spec of %s is invalid: %v", key, err)
	}
	connection, err := p.tenants.Get(key, p.cluster.UID)
	// After a restart of the operator, a tenant that was well is given the time to say so again.
	if err != nil && (!errors.Is(err, remote.ErrPending) || !condition.Holds(p.cluster.Status.Conditions, p.cluster.Generation, v1alpha1.ConditionControlPlaneReady)) {
		err = condition.Waiting("WaitingForTenant", "Waiting for the API server of %s", key)
	}
	return borrower{t, connection}, err
}

// serveTenant brings the machine into the tenant, and then keeps its credentials, settings and routes current.
func (p *pass) serveTenant(ctx context.Context) error {
	agent := p.link.Status
	guest, err := p.reachTenant()
	if err != nil {
		return err
	}
	node, err := p.ensureTenantNode(ctx, guest)
	if err != nil {
		return err
	}
	// Only a kubelet fills this in.
	if node.Status.NodeInfo.KubeletVersion != "" && agent.Cluster == agentapi.ClusterID(guest.UID) {
		if err := p.advance(ctx, func(d *v1alpha1.Departure) { d.Admitted, d.Joined = true, true }); err != nil {
			return err
		}
	}
	due, err := p.ensureMembership(ctx, guest, node)
	if err != nil {
		return err
	}
	p.retry = min(time.Until(due)+time.Second, 24*time.Hour)
	if agent.Phase == agentapi.Joining {
		return p.working(reasonJoining, p.joining())
	}
	if err := p.ensureRoutes(ctx, guest, node); err != nil {
		return err
	}
	if err := p.ensureKubelet(ctx, guest, node); err != nil {
		return err
	}
	if agent.Problem != "" {
		return condition.Waiting("AgentRetrying", "Its node-agent reports: %s", agent.Problem)
	}
	if err := readyInCloud(guest, node); err != nil {
		return err
	}
	if !guest.Network.Routed {
		return nodeReady(node, "the cluster, whose podNetwork is none and needs a CNI plugin from you,")
	}
	return nodeReady(node, "the cluster")
}

// nameInTenant is empty if the machine keeps the name that it has at home.
func (p *pass) nameInTenant() string {
	if p.machine.Name == p.machine.NodeName() {
		return ""
	}
	return p.machine.Name
}

func (p *pass) tenantNode() *coreac.NodeApplyConfiguration {
	node := coreac.Node(p.machine.Name).WithLabels(p.machine.Spec.Labels).
		WithLabels(map[string]string{v1alpha1.LabelNodeState: string(v1alpha1.NodeOccupied)}).
		WithAnnotations(map[string]string{v1alpha1.AnnotationGlobalNode: p.machine.Name})
	if name := p.nameInTenant(); name != "" {
		// The kubelet will say the same.
		node.WithLabels(map[string]string{corev1.LabelHostname: name})
	}
	return node
}

// ensureTenantNode makes the Node before the kubelet can. That gives it labels that a kubelet may not set, and a pod
// range before the kubelet starts, so that it is Ready from its first report.
func (p *pass) ensureTenantNode(ctx context.Context, guest borrower) (*corev1.Node, error) {
	if err := p.createForCloud(ctx, guest); err != nil {
		return nil, err
	}
	node, err := apply.Apply[*corev1.Node](ctx, &apply.Applier{Client: guest.Client}, p.tenantNode())
	if err == nil && guest.Network.Routed && len(podRanges(node, guest.Network)) < len(guest.Network.Pods) {
		err = condition.Waiting("WaitingForPodRange", "Waiting for the cluster's controller manager to give it a part of %s; if that lasts, the range is used up",
			tenant.JoinRanges(guest.Network.Pods))
	}
	return node, err
}

// ensureMembership orders a join unless the agent has this tenant's current settings and certificates that are not
// due. It returns when they will be.
func (p *pass) ensureMembership(ctx context.Context, guest borrower, node *corev1.Node) (time.Time, error) {
	var none time.Time
	roots, err := p.tenantRoots(ctx, guest)
	if err != nil {
		return none, err
	}
	settings := &agentapi.Tenant{
		CA: roots.Trusted(pki.ClusterCA), ClusterDNS: guest.Nameservers(), ClusterDomain: guest.Network.DNSDomain, VirtualIP: tenant.VIPOf(p.cluster),
		ExternalCloudProvider: guest.Cloud.Used(), NodeName: p.nameInTenant(),
	}
	if settings.Server, settings.Fallbacks, err = apiServers(p.cluster); err != nil {
		return none, err
	}
	if guest.NodeLocalDNS {
		settings.LocalDNS = guest.Network.LocalDNSIP()
	}
	if guest.Network.Routed {
		settings.Network = &agentapi.PodNetwork{NodeCIDRs: podRanges(node, guest.Network), ClusterCIDRs: guest.Network.Pods}
	}
	if settings.NodeIPs, err = nodeIPs(p.machine.Status.Addresses, guest.Network); err != nil {
		return none, err
	}
	content, err := json.Marshal(needingJoin(*settings))
	if err != nil {
		return none, err
	}
	digest, id, held := checksum.Of(content), agentapi.ClusterID(guest.UID), parseReceipt(p.link.Status.Settings)
	member, fresh := p.link.Status.Cluster == id, held.reissues == roots.Reissues && time.Now().Before(held.due)
	if member && held.settings == digest && fresh {
		p.reportCredentials(roots, held)
		return held.due, p.ensureServers(ctx, settings)
	}
	// Other new settings, such as an address, cannot wait.
	if member && hostnode.Ready(node) && (held.settings == digest || roots.Rotation != nil) {
		if wait := p.restarts.wait(guest.UID, gapBetweenRestarts(len(p.cluster.Status.Nodes), guest.CertificateValidity), time.Now()); wait > 0 {
			return time.Now().Add(wait), nil
		}
	}
	return none, p.orderJoin(ctx, guest, roots, settings, receipt{settings: digest, reissues: roots.Reissues})
}

// orderJoin restarts the kubelet of a machine that is a member already. Its pods keep running, and get new tokens.
func (p *pass) orderJoin(ctx context.Context, guest borrower, roots *pki.Roots, settings *agentapi.Tenant, given receipt) error {
	if settings.NodeName != "" && !p.link.Status.Renames {
		return p.agentTooOld()
	}
	if err := p.advance(ctx, func(d *v1alpha1.Departure) { d.Admitted, d.Recalled = true, false }); err != nil {
		return err
	}
	requests, err := order(ctx, "make the kubelet's keys", p.link.Prepare, p.nextOrder())
	if err != nil {
		return err
	}
	kubelet := pki.Kubelet{Node: p.machine.Name, Addresses: []string{p.machine.Spec.NodeIP}, Validity: guest.CertificateValidity}
	for _, address := range hostnode.IPs(p.machine.Status.Addresses) {
		kubelet.Addresses = append(kubelet.Addresses, address.String())
	}
	signed, err := roots.Authorities[pki.ClusterCA].SignKubelet(kubelet, requests.Client, requests.Serving, time.Now())
	if err != nil {
		return err
	}
	settings.ServingCertificate, given.due, given.expiry = signed.Serving, signed.Due, signed.Expiry
	if _, err := order(ctx, "join the cluster", p.link.Join, agentapi.JoinRequest{
		Order: p.nextOrder(), Cluster: agentapi.ClusterID(guest.UID), Settings: given.String(), ClientCertificate: signed.Client, Tenant: settings,
	}); err != nil {
		return err
	}
	return condition.Waiting(reasonJoining, "%s", p.joining())
}

func (p *pass) joining() string {
	if departure := p.machine.Status.Departure; departure != nil && departure.Joined {
		return "Its kubelet restarts with new certificates or settings"
	}
	return "It is joining the cluster"
}

// apiServers returns the URL at which a machine reaches the tenant, and the addresses to use when that fails.
func apiServers(cluster *v1alpha1.VirtualCluster) (server string, fallbacks []netip.AddrPort, err error) {
	endpoints := cluster.Status.MachineEndpoints
	if len(endpoints) == 0 {
		return "", nil, condition.Waiting("WaitingForTenant", "Waiting for the addresses of %s", client.ObjectKeyFromObject(cluster))
	}
	for _, text := range endpoints[1:] {
		fallback, err := netip.ParseAddrPort(text)
		if err != nil {
			return "", nil, fmt.Errorf("status.machineEndpoints: %w", err)
		}
		fallbacks = append(fallbacks, fallback)
	}
	return "https://" + endpoints[0], fallbacks, nil
}

// emptyTenantNode returns nil when the machine may be ordered out of the tenant. Pods of a tenant that is being
// deleted have nowhere to go, and those of a machine that never joined do not exist.
func (p *pass) emptyTenantNode(ctx context.Context) error {
	departure := p.machine.Status.Departure
	if p.cluster == nil || p.cluster.DeletionTimestamp != nil || p.link.Status.Cluster != agentapi.ClusterID(p.cluster.UID) || departure != nil && !departure.Joined {
		return nil
	}
	guest, err := p.reachTenant()
	if guest.Tenant != nil && guest.Machines.SkipDrain || condition.Holds(p.cluster.Status.Conditions, p.cluster.Generation, v1alpha1.ConditionAsleep) {
		return nil
	}
	if err != nil {
		return err
	}
	// This takes no slot: a tenant's pods could keep one for as long as they liked.
	node, err := apply.Apply[*corev1.Node](ctx, &apply.Applier{Client: guest.Client}, p.tenantNode().WithSpec(coreac.NodeSpec().WithUnschedulable(true)))
	if err != nil {
		return err
	}
	return p.evict(ctx, guest.Clientset, node.Name, node)
}
