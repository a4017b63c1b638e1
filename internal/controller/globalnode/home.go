package globalnode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (p *pass) labelHostNode(ctx context.Context) error {
	return p.editHostNode(ctx, func() { metav1.SetMetaDataLabel(&p.node.ObjectMeta, v1alpha1.LabelNodeState, p.stateLabel()) })
}

func (p *pass) editHostNode(ctx context.Context, change func()) error {
	if p.node == nil {
		return nil
	}
	return client.IgnoreNotFound(apply.Edit(ctx, p.home.Client, p.node, change))
}

func (p *pass) hostNodeReady() error {
	if p.homeProblem != nil {
		return p.homeProblem
	}
	if p.node == nil {
		return condition.Stalled("NoNode", "There is no Node %s in %s; if the machine is gone for good, delete this GlobalNode", p.machine.NodeName(), p.homeName())
	}
	return nodeReady(p.node, p.homeName())
}

func nodeReady(node *corev1.Node, cluster string) error {
	if hostnode.Ready(node) {
		return nil
	}
	ready := condition.NodeReady(node)
	why := ready.Message
	// After a minute of silence the controller manager says the same, in words of its own.
	if why == "" || ready.Reason == "NodeStatusNeverUpdated" {
		why = "its kubelet has not reported yet"
	}
	return condition.Waiting("NodeNotReady", "Its Node in %s is not Ready: %s", cluster, why)
}

// emptyHostNode returns nil when the machine may be ordered out of the host.
func (p *pass) emptyHostNode(ctx context.Context) error {
	if p.homeProblem != nil {
		return p.homeProblem
	}
	// Something may have landed on the machine between the claim and the cordon.
	if obstacle := p.mustStay(); obstacle != nil {
		if err := p.startReturn(ctx); err != nil {
			return err
		}
		return obstacle
	}
	// The host keeps the use of the machine until the tenant answers and has a pod range for it.
	guest, err := p.reachTenant()
	if err != nil {
		return err
	}
	if err := p.refuseKubelet(ctx, guest); err != nil {
		return err
	}
	if _, err := p.ensureTenantNode(ctx, guest); err != nil {
		return err
	}
	if err := p.takeSlot(); err != nil {
		return err
	}
	if err := p.recordDeparture(ctx); err != nil {
		return err
	}
	if err := p.editHostNode(ctx, func() { p.node.Spec.Unschedulable = true }); err != nil {
		return err
	}
	if guest.Machines.SkipDrain && !p.AlwaysDrainHost {
		return nil
	}
	return p.evict(ctx, p.home.Clientset, p.machine.NodeName(), p.node)
}

// recordDeparture notes the Node as it is on every pass up to the order, since a drain can take days.
func (p *pass) recordDeparture(ctx context.Context) error {
	status := &p.machine.Status
	if status.Departure == nil {
		status.Departure = &v1alpha1.Departure{
			Epoch: p.link.Status.Epoch, Namespace: p.machine.Spec.ClaimRef.Namespace, Unschedulable: p.node != nil && p.node.Spec.Unschedulable,
		}
	}
	if p.node == nil {
		return p.save(ctx)
	}
	node, departure := p.node.DeepCopy(), status.Departure
	departure.Annotations, departure.ProviderID, departure.PodCIDRs = node.Annotations, node.Spec.ProviderID, node.Spec.PodCIDRs
	departure.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return !ownTaint(taint) })
	// A policy may have selected the machine by the state that it had then.
	if state, ok := p.machine.Spec.Labels[v1alpha1.LabelNodeState]; ok {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelNodeState, state)
	}
	if err := p.editSpec(ctx, func() { setLabels(p.machine, node.Labels) }); err != nil {
		return err
	}
	return p.save(ctx)
}

func (p *pass) deleteHostNode(ctx context.Context) error {
	if p.node == nil || p.nameReused() {
		return nil
	}
	if err := p.home.Client.Delete(ctx, p.node, client.Preconditions{UID: &p.node.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the host's Node: %w", err)
	}
	p.node = nil
	return nil
}

// nameReused tells that another machine has joined the host under this one's name.
func (p *pass) nameReused() bool {
	addresses := hostnode.IPs(p.node.Status.Addresses)
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(address netip.Addr) bool {
		return address.String() == p.machine.Spec.NodeIP || slices.Contains(hostnode.IPs(p.machine.Status.Addresses), address)
	})
}

// comeHome brings the machine into the host, or keeps it there, and then ends the claim.
func (p *pass) comeHome(ctx context.Context) error {
	if p.homeProblem != nil {
		return p.awaitHome(ctx)
	}
	agent, departure := p.link.Status, p.machine.Status.Departure
	if departure != nil {
		if err := p.ensureHostNode(ctx, departure); err != nil {
			return err
		}
	}
	switch {
	case agent.Cluster == agentapi.NoCluster:
		return p.joinHome(ctx)
	case agent.Phase == agentapi.Joining:
		return p.working(reasonJoining, "It is joining "+p.homeName())
	case p.unordered():
		return p.stayHome(ctx)
	case agent.Epoch == departure.Epoch:
		// The move was called off, but an order to leave may still be on its way.
		if _, err := order(ctx, "stay", p.link.Stay, p.nextOrder()); err != nil {
			return err
		}
		return condition.Waiting(reasonJoining, "It stays in %s", p.homeName())
	}
	if departure.Recalled {
		// Until its Node is Ready, the machine is not back.
		if err := p.hostNodeReady(); err != nil {
			return err
		}
	}
	return p.stayHome(ctx)
}

// awaitHome ends the claim of a machine that is in no tenant, so that its home holds nobody else up. The departure
// stays, and brings the machine back when the home answers.
func (p *pass) awaitHome(ctx context.Context) error {
	if p.homeDown() && !p.mayStillComeHome() {
		if err := p.endClaim(ctx, false); err != nil {
			return err
		}
	}
	return p.homeProblem
}

// mayStillComeHome keeps a GlobalNode that is being deleted until its machine is back, or its Cluster is gone.
func (p *pass) mayStillComeHome() bool {
	problem, _ := condition.Of(p.homeProblem)
	return p.machine.DeletionTimestamp != nil && p.machine.Status.Departure != nil && problem.Reason != "NoSuchHost"
}

// stayHome lifts the cordon and ends the claim of a machine that is in the host.
func (p *pass) stayHome(ctx context.Context) error {
	if p.homeProblem != nil {
		return p.awaitHome(ctx)
	}
	if departure := p.machine.Status.Departure; departure != nil {
		if err := p.editHostNode(ctx, func() { p.node.Spec.Unschedulable = departure.Unschedulable }); err != nil {
			return err
		}
	}
	if err := p.endClaim(ctx, false); err != nil {
		return err
	}
	p.machine.Status.Departure = nil
	return p.hostNodeReady()
}

// ensureHostNode makes the Node before the kubelet can, since a kubelet may set few labels, and pods would be
// scheduled before the taints were back.
func (p *pass) ensureHostNode(ctx context.Context, departure *v1alpha1.Departure) error {
	if p.leafHasName || p.node != nil && p.link.Status.Cluster != agentapi.Home && p.nameReused() {
		return condition.Stalled("NameTaken", "Another machine has joined %s as %s; remove that Node to let this one back", p.homeName(), p.machine.NodeName())
	}
	if p.node != nil {
		return nil
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: p.machine.NodeName(), Labels: maps.Clone(p.machine.Spec.Labels), Annotations: maps.Clone(departure.Annotations)},
		Spec:       corev1.NodeSpec{ProviderID: departure.ProviderID, Unschedulable: departure.Unschedulable, Taints: slices.Clone(departure.Taints)},
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelNodeState, p.stateLabel())
	delete(node.Labels, v1alpha1.LabelHomeCluster)
	if p.link.Status.ExternalCloudProvider {
		node.Spec.Taints = append(node.Spec.Taints, uninitialized)
	}
	var others corev1.NodeList
	if err := p.home.Client.List(ctx, &others, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	// The owner's CNI file may have the old range written in it.
	if ranges := departure.PodCIDRs; len(ranges) > 0 && !slices.ContainsFunc(others.Items, func(other corev1.Node) bool {
		return slices.ContainsFunc(other.Spec.PodCIDRs, func(taken string) bool { return slices.Contains(ranges, taken) })
	}) {
		node.Spec.PodCIDR, node.Spec.PodCIDRs = ranges[0], ranges
	}
	if err := p.home.Client.Create(ctx, node); err != nil {
		return fmt.Errorf("create the host's Node: %w", err)
	}
	p.node = node
	return nil
}

func (p *pass) joinHome(ctx context.Context) error {
	err := p.advance(ctx, func(d *v1alpha1.Departure) { d.Recalled, d.OrderTime = true, cmp.Or(d.OrderTime, new(metav1.Now())) })
	if err != nil {
		return err
	}
	requests, err := order(ctx, "make the kubelet's keys", p.link.Prepare, p.nextOrder())
	if err != nil {
		return err
	}
	certificate, err := p.hostCertificate(ctx, requests.Client)
	if err != nil {
		return err
	}
	join := agentapi.JoinRequest{Order: p.nextOrder(), Cluster: agentapi.Home, ClientCertificate: certificate}
	if _, err := order(ctx, "join the host", p.link.Join, join); err != nil {
		return err
	}
	return condition.Waiting(reasonJoining, "It is joining %s", p.homeName())
}
