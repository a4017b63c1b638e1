package globalnode

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// pass is what one reconciliation has read and found. observe fills it.
type pass struct {
	*reconciler
	machine *v1alpha1.GlobalNode
	// saved is the status as the host has it.
	saved v1alpha1.GlobalNodeStatus

	// home is the host that the machine belongs to. It is nil only if there is a homeProblem, which stops a move to or from it.
	home        *hosts.Host
	homeProblem error
	// node is the machine's Node there, if it has one. Without home, nil tells nothing.
	node *corev1.Node
	// leafHasName tells that the Node with its name is a leaf, and none of this controller's business.
	leafHasName bool
	// cluster is the VirtualCluster of the claim, if there is a claim and that cluster still exists.
	cluster *v1alpha1.VirtualCluster
	// link is nil when agentProblem is not.
	link         *agents.Link
	agentProblem error
	// ties are what keeps the machine in the host.
	ties ties
	// draining tells that this pass has been emptying a Node, from evict.
	draining bool
	// retry is when to look again although nothing happens.
	retry time.Duration
}

func (p *pass) observe(ctx context.Context) error {
	if err := p.findNode(ctx); err != nil {
		return err
	}
	if err := errors.Join(p.findCluster(ctx), p.findTies(ctx), p.followNode(ctx)); err != nil {
		return err
	}
	p.link, p.agentProblem = p.reachAgent()
	p.followAddresses()
	return nil
}

func (p *pass) findNode(ctx context.Context) error {
	name := p.machine.Spec.HomeCluster
	if p.home, p.homeProblem = p.Hosts.Get(ctx, name); p.homeProblem != nil {
		return nil //nolint:nilerr // Only the steps that need the home report it.
	}
	if name != hosts.Root && !p.home.Member.Cluster.Spec.HostOptions.Machines {
		p.homeProblem = condition.Stalled("NotAHost", "Cluster %s lends no machines; set its spec.hostOptions.machines", name)
	}
	node := &corev1.Node{}
	err := p.home.Client.Get(ctx, client.ObjectKey{Name: p.machine.NodeName()}, node)
	if p.leafHasName = hostnode.Leaf(node); err == nil && !p.leafHasName {
		p.node = node
	}
	return client.IgnoreNotFound(err)
}

// homeName is for messages.
func (p *pass) homeName() string {
	if name := p.machine.Spec.HomeCluster; name != hosts.Root {
		return "Cluster " + name
	}
	return "the host"
}

// homeDown tells that the home is known to be out of reach, and not just yet to be heard from.
func (p *pass) homeDown() bool {
	return p.homeProblem != nil && !errors.Is(p.homeProblem, observe.ErrPending)
}

func (p *pass) findCluster(ctx context.Context) error {
	claim := p.machine.Spec.ClaimRef
	if claim == nil {
		return nil
	}
	// A missing cluster ends the claim, which is too grave to conclude from a cache.
	for _, reader := range []client.Reader{p.root, p.live} {
		cluster := &v1alpha1.VirtualCluster{}
		err := reader.Get(ctx, claim.Key(), cluster)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && cluster.UID == claim.UID {
			p.cluster = cluster
			break
		}
	}
	return nil
}

func (p *pass) simplyAHostNode() bool {
	return p.node != nil && p.machine.Spec.ClaimRef == nil && p.machine.Status.Departure == nil
}

// followNode copies what is known of the machine from its Node, for as long as it is simply a node of the host.
func (p *pass) followNode(ctx context.Context) error {
	if !p.simplyAHostNode() {
		return p.editSpec(ctx, func() { setLabels(p.machine, p.machine.Spec.Labels) })
	}
	if err := p.editSpec(ctx, func() { p.describe(p.machine, p.node) }); err != nil {
		return err
	}
	status := &p.machine.Status
	status.Allocatable, status.KubeletVersion = p.node.Status.Allocatable, p.node.Status.NodeInfo.KubeletVersion
	return nil
}

func (p *pass) reachAgent() (*agents.Link, error) {
	spec, name := p.machine.Spec, p.machine.Name
	target := agents.Target{GlobalNode: name, Address: spec.NodeIP}
	if spec.Enrolment != nil {
		target.Voucher, _ = x509.ParseCertificate(spec.Enrolment.Voucher) // A damaged one enrols nobody.
	}
	enrolled := p.machine.Status.AgentVersion != ""
	notEnrolled := condition.Stalled(v1alpha1.ReasonNotEnrolled, "It has no node-agent; `kosmosctl join token %s` says what to run on it", name)
	switch {
	case !enrolled && spec.Enrolment == nil && spec.State == v1alpha1.NodeReserved:
		// Most of a large host's nodes never get an agent, and are not bothered.
		p.agents.Forget(name)
		return nil, notEnrolled
	case spec.NodeIP == "":
		p.agents.Forget(name)
		return nil, condition.Stalled("NoAddress", "Its Node has no %s at which to reach the node-agent", p.AddressType)
	}
	link, err := p.agents.Link(target)
	switch {
	case errors.Is(err, observe.ErrPending):
		return nil, err
	case err != nil && !enrolled && spec.Enrolment == nil:
		return nil, notEnrolled
	case err != nil && !enrolled:
		return nil, condition.Waiting("Enrolling", "Waiting for `kosmosctl join node` to be run on it: %v", err)
	case err != nil:
		return nil, condition.Stalled("Unreachable", "Its node-agent does not answer; check `systemctl status node-agent` on it: %v", err)
	case link.Status.NodeName != p.machine.NodeName():
		return nil, condition.Stalled("WrongMachine", "The node-agent at %s is on the node %.253q; join that machine under its own name", spec.NodeIP, link.Status.NodeName)
	case link.Status.Cluster == agentapi.Home && p.exposed():
		return nil, condition.Stalled("Untrusted", "It says that it is in the host, where it was never sent back to; if it was reinstalled, delete this GlobalNode")
	}
	return link, nil
}

// exposed tells that a tenant may have had root on the machine, and that it has not been let back since.
func (p *pass) exposed() bool {
	departure := p.machine.Status.Departure
	return departure != nil && departure.Admitted && !departure.Recalled
}

// advance records a step of the departure, before that step is taken.
func (p *pass) advance(ctx context.Context, step func(*v1alpha1.Departure)) error {
	if p.machine.Status.Departure == nil {
		// A status that was lost, as in a restore of the host from a backup, must not stop the move.
		p.machine.Status.Departure = &v1alpha1.Departure{Epoch: -1}
	}
	step(p.machine.Status.Departure)
	return p.save(ctx)
}

// spendToken makes a join token single-use.
func (p *pass) spendToken(ctx context.Context) error {
	if p.machine.Spec.Enrolment == nil {
		return nil
	}
	voucher, err := x509.ParseCertificate(p.machine.Spec.Enrolment.Voucher)
	if err == nil && agentapi.VoucherID(voucher) != p.link.Status.EnrolledWith {
		return nil
	}
	// The status must say first that there is an agent, or a reserved machine would not be looked at again.
	if err := p.save(ctx); err != nil {
		return err
	}
	return p.editSpec(ctx, func() { p.machine.Spec.Enrolment = nil })
}

// editSpec patches the GlobalNode, keeping what this pass has put in its status.
func (p *pass) editSpec(ctx context.Context, change func()) error {
	status := p.machine.Status.DeepCopy()
	defer status.DeepCopyInto(&p.machine.Status)
	return apply.Edit(ctx, p.root, p.machine, change)
}

// order sends one request to the agent. If that refuses because the view it was decided on is outdated, the
// agent's news is already on its way.
func order[Request, Answer any](ctx context.Context, what string, call func(context.Context, *Request) (*Answer, error), request Request) (*Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, agents.CallTimeout)
	defer cancel()
	answer, err := call(ctx, &request)
	switch {
	case connect.CodeOf(err) == connect.CodeAborted:
		return nil, observe.ErrPending
	case err != nil:
		return nil, fmt.Errorf("ask the node-agent to %s: %w", what, err)
	}
	return answer, nil
}

func (p *pass) nextOrder() agentapi.Order { return agentapi.Order{Epoch: p.link.Status.Epoch + 1} }
