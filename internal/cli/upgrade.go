package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/upgradeplan"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var fullVersion = regexp.MustCompile(`^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$`)

func (a *app) upgradeCommand() *cobra.Command {
	return group("upgrade", "Move a cluster to a newer Kubernetes version", "  kosmosctl upgrade plan demo v1.34.3\n  kosmosctl upgrade apply demo v1.34.3",
		a.upgradePlanCommand(), a.upgradeApplyCommand())
}

// upgradeVerb completes a command that takes NAME [VERSION].
func (a *app) upgradeVerb(cmd *cobra.Command, run func(ctx context.Context, c *cluster, version string) error) *cobra.Command {
	cmd.ValidArgsFunction = firstArgument(a.completeClusters)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 2 || len(args) == 2 && !fullVersion.MatchString(args[1]) {
			return usagef("`%s` takes a cluster's NAME and a full VERSION, such as v1.34.3", cmd.CommandPath())
		}
		return oneName(cmd, args[:1])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.cluster(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if len(args) == 1 {
			return run(cmd.Context(), c, "")
		}
		return run(cmd.Context(), c, "v"+strings.TrimPrefix(args[1], "v"))
	}
	a.addNamespaceFlag(cmd)
	return cmd
}

func (a *app) upgradePlanCommand() *cobra.Command {
	var output listing.Format
	cmd := a.upgradeVerb(&cobra.Command{
		Use:   "plan NAME [VERSION]",
		Short: "Show what an upgrade would do, and what is in its way",
		Long: "Show what an upgrade would do, and what is in its way. It changes nothing, and fails if there is a blocker.\n\n" +
			"Without VERSION it shows the upgrade that the spec asks for.",
		Example: "  kosmosctl upgrade plan demo v1.34.3\n  kosmosctl upgrade plan demo -o json",
	}, func(ctx context.Context, c *cluster, version string) error {
		vc, err := c.getLiving(ctx)
		if err != nil {
			return err
		}
		plan, err := c.planUpgrade(ctx, vc, version)
		if err != nil {
			return err
		}
		if err := output.Write(a.Out, plan); err != nil || len(plan.Blockers) == 0 {
			return err
		}
		return fmt.Errorf("the upgrade of %s to %s is blocked", c.key, plan.To)
	})
	addOutputFlag(cmd, &output)
	return cmd
}

// planUpgrade makes do with what the user may read, and with a cluster that cannot be reached from here.
func (c *cluster) planUpgrade(ctx context.Context, vc *v1alpha1.VirtualCluster, version string) (upgradeplan.Plan, error) {
	if vc.Status.Pinned == nil {
		return upgradeplan.Plan{}, fmt.Errorf("the cluster %s has not started yet\nFollow it with `kosmosctl get vc %s -o wide`", c.key, c.args())
	}
	t, err := tenant.New(vc)
	if err != nil {
		return upgradeplan.Plan{}, fmt.Errorf("the spec of %s is invalid: %w", c.key, err)
	}
	facts := upgradeplan.Facts{Cluster: vc, Tenant: t}
	var machines v1alpha1.GlobalNodeList
	if err := c.host.List(ctx, &machines); err != nil && len(vc.Status.Nodes) > 0 {
		facts.Unknown = append(facts.Unknown, "The lent machines are not shown: "+firstLine(err))
	}
	facts.Machines = slices.DeleteFunc(machines.Items, func(machine v1alpha1.GlobalNode) bool { return !machine.ClaimedBy(vc) })
	if vc.Spec.Sleep {
		facts.Unknown = append(facts.Unknown, "Nodes and deprecated APIs are not checked while the cluster sleeps")
	} else if err := c.askTenant(ctx, &facts); err != nil {
		facts.Unknown = append(facts.Unknown, "Nodes and deprecated APIs are not checked: "+firstLine(err))
	}
	return upgradeplan.New(facts, cmp.Or(version, vc.Spec.KubernetesVersion, t.Version)), ctx.Err()
}

func (c *cluster) askTenant(ctx context.Context, facts *upgradeplan.Facts) error {
	access, err := c.admin(ctx)
	if err != nil {
		return err
	}
	api, err := access.Client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tenantTimeout)
	defer cancel()
	nodes, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return access.Failed(err)
	}
	facts.Kubelets = map[string]string{}
	for _, node := range hostnode.WithoutLeaves(nodes.Items) {
		facts.Kubelets[node.Name] = node.Status.NodeInfo.KubeletVersion
	}
	metrics, err := api.RESTClient().Get().AbsPath("/metrics").Stream(ctx)
	if err != nil {
		return access.Failed(err)
	}
	defer metrics.Close()
	facts.Deprecated, err = upgradeplan.ReadDeprecated(metrics)
	return err
}
