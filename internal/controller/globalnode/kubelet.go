package globalnode

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/upgrade"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxVersion bounds the versions and architectures that a machine reports.
const maxVersion = 64

// noteKubelet prefers the agent's word to the Node's: the program on the disk is the one that a move starts.
func (p *pass) noteKubelet() {
	agent, status := p.link.Status, &p.machine.Status
	if agent.Cluster == agentapi.Home && agent.KubeletVersion != "" {
		status.KubeletVersion = condition.Clip(agent.KubeletVersion, maxVersion)
	}
	if status.Location != v1alpha1.LocationTenant {
		status.TenantKubelet = nil
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionKubeletUpgrading)
	}
}

// refuseKubelet ends the claim on a machine whose owner has changed its kubelet since, before it leaves the host.
func (p *pass) refuseKubelet(ctx context.Context, guest borrower) error {
	version := p.machine.Status.KubeletVersion
	if guest.AcceptsKubelet(version) {
		return nil
	}
	if err := p.startReturn(ctx); err != nil {
		return err
	}
	return condition.Stalled("KubeletSkew", "It stays in the host: %s", guest.WhyNotKubelet(version))
}

// ensureKubelet gives a lent machine the kubelet that its tenant's upgrade asks for. What holds that up has a condition
// of its own, since the machine goes on working.
func (p *pass) ensureKubelet(ctx context.Context, guest borrower, node *corev1.Node) error {
	agent, status := p.link.Status.Kubelet, &p.machine.Status
	status.TenantKubelet = &v1alpha1.TenantKubelet{Version: condition.Clip(node.Status.NodeInfo.KubeletVersion, maxVersion)}
	if agent != nil {
		if status.TenantKubelet.Architecture = condition.Clip(agent.Architecture, maxVersion); agent.Downloaded {
			status.TenantKubelet.Downloaded = condition.Clip(agent.Next.Version, maxVersion)
		}
	}
	step := p.restKubelet
	if slices.Contains(p.cluster.Status.Upgrade.Machines, p.machine.Name) {
		step = p.upgradeKubelet
	}
	err := step(ctx, guest, node)
	switch {
	case err == nil:
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionKubeletUpgrading)
		return nil
	case errors.Is(err, observe.ErrPending), apierrors.IsConflict(err):
		return err
	}
	obstacle, expected := condition.Of(err)
	condition.Set(&status.Conditions, p.machine.Generation, v1alpha1.ConditionKubeletUpgrading, true, obstacle.Reason, obstacle.Message)
	if p.retry = condition.Soonest(p.retry, obstacle.Retry); !expected {
		return err
	}
	return nil
}

// restKubelet calls off what was begun on a machine whose turn it is not. It keeps a download that will be needed.
func (p *pass) restKubelet(ctx context.Context, guest borrower, node *corev1.Node) error {
	if agent := p.link.Status.Kubelet; agent != nil {
		var next agentapi.Kubelet
		if agent.Downloaded && agent.Next.Version == p.cluster.Status.Upgrade.To {
			next = agent.Next
		}
		if err := p.orderKubelet(ctx, next, false); err != nil {
			return err
		}
	}
	return uncordon(ctx, guest, node)
}

// upgradeKubelet downloads first, so that a source that is at fault costs no pod its place.
func (p *pass) upgradeKubelet(ctx context.Context, guest borrower, node *corev1.Node) error {
	plan, agent, reported := p.cluster.Status.Upgrade, p.link.Status.Kubelet, p.machine.Status.TenantKubelet.Version
	switch {
	case agent == nil:
		return kubeletFailed("Its node-agent %s", upgrade.OldAgentCure)
	case agent.Next.Version == plan.To && agent.Downloaded && agent.Problem != "":
		// This comes first, since the Node may have reported the new kubelet before that exited.
		return p.giveUpKubelet(ctx, guest, node)
	case agent.Running == plan.To, !upgrade.Older(reported, plan.To) && !agent.Run:
		return p.awaitKubelet(ctx, guest, node)
	}
	next, err := p.KubeletSource(plan.To, agent.Architecture)
	if err != nil {
		return kubeletFailed("%v", err)
	}
	due := plan.Kubelets == plan.To
	if err := p.orderKubelet(ctx, next, due && agent.Run && agent.Next == next); err != nil {
		return err
	}
	switch {
	case agent.Next == next && agent.Problem != "":
		return kubeletFailed("It keeps the kubelet %s, and goes on trying %s: %s", reported, plan.To, agent.Problem)
	case agent.Next != next || !agent.Downloaded:
		return condition.Waiting("Downloading", "It is downloading the kubelet %s", plan.To)
	case !due:
		return nil
	case !agent.Run:
		if err := p.runKubelet(ctx, guest, node, next); err != nil {
			return err
		}
	}
	return condition.Waiting(upgrade.ReasonRestarting, "It is starting the kubelet %s", plan.To)
}

func (p *pass) runKubelet(ctx context.Context, guest borrower, node *corev1.Node, next agentapi.Kubelet) error {
	if !guest.AcceptsKubelet(next.Version) {
		return kubeletFailed("It waits for the API servers: %s", guest.WhyNotKubelet(next.Version))
	}
	// The status tells the tenant that this machine may go down for the upgrade's sake.
	if err := p.save(ctx); err != nil {
		return err
	}
	if !guest.Machines.SkipDrain && !upgrade.SameMinor(node.Status.NodeInfo.KubeletVersion, next.Version) {
		if err := cordon(ctx, guest, node); err != nil {
			return err
		}
		// The machine stays, and so do the volumes of its DaemonSets' pods.
		if err := p.evict(ctx, guest.Clientset, node.Name, nil); err != nil {
			return err
		}
	}
	return p.orderKubelet(ctx, next, true)
}

// giveUpKubelet lets pods back onto a machine whose new kubelet did not start. Each attempt would cost them their place
// again, so the next is left to a person: the agent remembers the failure until it restarts or is told another kubelet.
func (p *pass) giveUpKubelet(ctx context.Context, guest borrower, node *corev1.Node) error {
	agent := p.link.Status.Kubelet
	if err := p.orderKubelet(ctx, agent.Next, false); err != nil {
		return err
	}
	if err := uncordon(ctx, guest, node); err != nil {
		return err
	}
	return kubeletFailed("The kubelet %s did not start; see `journalctl -u kubelet` on it, and `systemctl restart node-agent` there to try again: %s", agent.Next.Version, agent.Problem)
}

func (p *pass) awaitKubelet(ctx context.Context, guest borrower, node *corev1.Node) error {
	to := p.cluster.Status.Upgrade.To
	if upgrade.Older(node.Status.NodeInfo.KubeletVersion, to) {
		return condition.Waiting(upgrade.ReasonRestarting, "Waiting for its Node to report the kubelet %s; if that lasts, see `journalctl -u kubelet` on it", to)
	}
	if err := nodeReady(node, "the cluster"); err != nil {
		return condition.Waiting(upgrade.ReasonRestarting, "%v", err)
	}
	return uncordon(ctx, guest, node)
}

func (p *pass) orderKubelet(ctx context.Context, next agentapi.Kubelet, run bool) error {
	if agent := p.link.Status.Kubelet; agent.Next == next && agent.Run == run {
		return nil
	}
	_, err := order(ctx, "see to its kubelet", p.link.SetKubelet, agentapi.KubeletRequest{Epoch: p.link.Status.Epoch, Next: next, Run: run})
	return err
}

func kubeletFailed(format string, args ...any) error {
	return condition.Stalled(v1alpha1.ReasonKubeletFailed, format, args...)
}

// cordon marks the Node in the same write, so that no crash leaves a cordon whose owner is unknown.
func cordon(ctx context.Context, guest borrower, node *corev1.Node) error {
	return apply.Edit(ctx, guest.Client, node, func() {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationCordonedForUpgrade, "true")
		}
	})
}

func uncordon(ctx context.Context, guest borrower, node *corev1.Node) error {
	if !metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationCordonedForUpgrade) {
		return nil
	}
	return apply.Edit(ctx, guest.Client, node, func() {
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.AnnotationCordonedForUpgrade)
	})
}
