package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type scaleFlags struct {
	waitFlags
	nodes       int32
	policy      int
	policyGiven bool
}

func (a *app) scaleCommand() *cobra.Command {
	var f scaleFlags
	cmd := &cobra.Command{
		Use:     "vc NAME --nodes N",
		Aliases: clusterAliases,
		Short:   "Change how many machines a cluster has",
		Example: `  kosmosctl scale vc demo --nodes 3

  # The second of several promote policies
  kosmosctl scale vc training -n team-a --policy 1 --nodes 0`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("nodes") {
				return usagef("--nodes is required")
			}
			f.policyGiven = cmd.Flags().Changed("policy")
			return a.scale(cmd.Context(), args[0], f)
		},
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the machines have moved")
	cmd.Flags().Int32Var(&f.nodes, "nodes", 0, "How many machines the policy asks for.")
	cmd.Flags().IntVar(&f.policy, "policy", 0, "Which of spec.promotePolicies to change, counting from 0; needed if there are several.")
	return group("scale", cmd.Short, cmd.Example, cmd)
}

func (a *app) scale(ctx context.Context, name string, f scaleFlags) error {
	if err := checkNodeCount(f.nodes); err != nil {
		return err
	}
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		vc, err := c.getLiving(ctx)
		if err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(vc.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if err := f.change(&vc.Spec); err != nil {
			return err
		}
		return c.host.Patch(ctx, vc, patch)
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s scaled\n", name)
	if !f.wait {
		return nil
	}
	return c.awaitReady(ctx, f.timeout)
}

func (f scaleFlags) change(spec *v1alpha1.VirtualClusterSpec) error {
	if len(spec.PromotePolicies) == 0 {
		spec.PromotePolicies = []v1alpha1.PromotePolicy{{}}
	}
	policies := spec.PromotePolicies
	if f.policy >= 0 && f.policy < len(policies) && (f.policyGiven || len(policies) == 1) {
		policies[f.policy].NodeCount = f.nodes
		return nil
	}
	var choices strings.Builder
	for i, policy := range policies {
		fmt.Fprintf(&choices, "\n  --policy %d  (nodeCount %d, selector %s)", i, policy.NodeCount, metav1.FormatLabelSelector(policy.LabelSelector))
	}
	return usagef("say which promote policy to change:%s", &choices)
}
