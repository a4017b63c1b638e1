package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/internal/cli/internal/parts"
)

func (a *app) describeCommand() *cobra.Command {
	var output listing.Format
	cmd := &cobra.Command{
		Use:     "vc NAME",
		Aliases: clusterAliases,
		Short:   "Show a cluster's parts as a tree, and what each is waiting for",
		Long: `Show a cluster's parts as a tree, down to pods, machines and plugins, and what each is waiting for.
It goes by what the host knows, and never calls the cluster; "kosmosctl doctor" does that.
The table leaves out pods that are ready, and the other formats have all.`,
		Example: `  kosmosctl describe vc demo
  kosmosctl describe vc training -n team-a -o wide`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, err := a.cluster(ctx, args[0])
			if err != nil {
				return err
			}
			vc, err := c.get(ctx)
			if err != nil {
				return err
			}
			tree := parts.Read(ctx, membership.NewHosts(c.host), vc).Tree()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			for _, gap := range tree.Unread {
				a.report.Warnf("%s", gap)
			}
			return output.Write(a.Out, tree)
		},
	}
	a.addNamespaceFlag(cmd)
	addOutputFlag(cmd, &output)
	return group("describe", "Show a cluster's parts", cmd.Example, cmd)
}
