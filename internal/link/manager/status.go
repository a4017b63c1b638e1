package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// setStatus is a compare-and-swap, since other programs write the other conditions.
func (p *planner) setStatus(ctx context.Context, m, root *member, planned plan.Plan, configs map[string]*v1alpha1.NodeConfig) error {
	before, status := m.DeepCopy(), &m.Status
	outcome, computed := planned.Clusters[m.Name]
	// The term goes on, so that no old report can count in a later election.
	if status.ClusterLinkStatus = outcome.Status; !computed && !m.gone() {
		status.ClusterLinkStatus.Term = before.Status.ClusterLinkStatus.Term
	}
	set := func(kind string, obstacle error, well string) {
		said := &condition.Obstacle{Reason: "Ready", Message: well}
		if obstacle != nil {
			said, _ = condition.Of(obstacle)
		}
		condition.Set(&status.Conditions, m.Generation, kind, obstacle == nil, said.Reason, said.Message)
	}
	switch {
	case m.gone():
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionLinkReady)
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDNSReady)
	case errors.Is(m.failure, observe.ErrPending): // So that a restart writes nothing.
	case !m.StaysLinked():
		set(v1alpha1.ConditionLinkReady, condition.Waiting("Leaving", "%s. If the cluster is gone for good, run `kubectl annotate cluster %s %s=true`",
			condition.Clip(cmp.Or[error](m.failure, m.report.obstacle, condition.Waiting("Leaving", "It is being unlinked")).Error(), 700), m.Name, v1alpha1.AnnotationAbandon), "")
	case m.failure != nil:
		set(v1alpha1.ConditionLinkReady, condition.Waiting("Unreachable", "Its tunnels stay as they are, since the cluster cannot be used: %v", m.failure), "")
	default:
		set(v1alpha1.ConditionLinkReady, cmp.Or(m.report.obstacle, m.obstacle(outcome, planned, configs), m.alone(outcome, root)), describe(outcome))
		if m.report.resolves {
			set(v1alpha1.ConditionDNSReady, m.report.dns, "Its CoreDNS has the zone "+clusterSetZone)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDNSReady)
		}
	}
	if equality.Semantic.DeepEqual(before.Status, m.Status) {
		return nil
	}
	return p.client.Status().Patch(ctx, m.Cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// obstacle does not wait for a node that is down.
func (m *member) obstacle(outcome plan.Outcome, planned plan.Plan, configs map[string]*v1alpha1.NodeConfig) error {
	if outcome.Refusal != nil {
		return outcome.Refusal
	}
	var failed, late []string
	for _, node := range m.nodes {
		switch config, wanted := configs[node.Name], planned.Configs[node.Name]; {
		case !node.Status.Ready:
		case config == nil || config.Status.ObservedGeneration != config.Generation || !config.Spec.Equal(&wanted):
			late = append(late, node.Spec.NodeName)
		case config.Status.Problem != "":
			failed = append(failed, node.Spec.NodeName+": "+condition.Clip(config.Status.Problem, 200))
		}
	}
	slices.Sort(failed)
	slices.Sort(late)
	switch {
	case len(failed) > 0:
		return condition.Stalled("AgentFailed", "On %s", condition.Some(failed, "; on "))
	case len(late) > 0:
		return condition.Waiting("Applying", "Waiting for the agent on %s. If that lasts, see the DaemonSet %s there; its namespace must allow privileged pods, and have any pull secrets", condition.Some(late, ", "), names.Agent)
	case len(outcome.LeftOut) > 0:
		return condition.Stalled("NodesLeftOut", "%s. Change the Node's address or the ranges of the tunnels, or label it %s=true", condition.Some(outcome.LeftOut, "; "), v1alpha1.LabelExclude)
	}
	return nil
}

// alone keeps a member from passing for linked while the root, which is meant to be its peer, is not.
func (m *member) alone(outcome plan.Outcome, root *member) error {
	if root == nil || root == m || !root.StaysLinked() || slices.Contains(outcome.Peers, root.Name) {
		return nil
	}
	return condition.Waiting("RootNotLinked", "The root is not linked in %s; see the condition LinkReady of Cluster %s", strings.Join(outcome.Families, " or "), root.Name)
}

func describe(outcome plan.Outcome) string {
	if len(outcome.Peers) == 0 {
		return "No other cluster is linked in " + strings.Join(outcome.Families, " or ")
	}
	return fmt.Sprintf("Linked with %s; it has %s", condition.Some(outcome.Peers, ", "), strings.Join(outcome.Families, " and "))
}
