package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) unjoinClusterCommand() *cobra.Command {
	var f memberFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "cluster --name NAME [--kubeconfig FILE]",
		Short: "Delete a Cluster, and remove from its member what joining put there",
		Long: `Undo a join. Refuses while machines of the member are away, control planes run in it,
or pods or volumes of the root would be stranded there. Without --kubeconfig the root's
account removes itself, and its empty namespace and any CRDs stay. Repeating it is safe.`,
		Example: `  kosmosctl unjoin cluster --name east --kubeconfig east.kubeconfig

  # A member that is gone for good
  kosmosctl unjoin cluster --name east --force`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			if f.waitSeconds == 0 {
				return usagef("--wait-time must be positive: the root needs its account until it has cleaned up")
			}
			m, err := a.connectBoth(cmd.Context(), f)
			if err != nil && m != nil {
				return fmt.Errorf("%w\nFor a member that is gone, leave out --kubeconfig and --context, and pass --force", err)
			} else if err != nil {
				return err
			}
			if err := m.Unjoin(cmd.Context(), force); err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.Out, f.name, "is not joined")
			return err
		},
	}
	a.addMemberFlags(cmd, &f, "")
	cmd.Flags().BoolVar(&force, "force", false, "Go on although something depends on the member, or it does not answer. What the root has there stays.")
	return cmd
}
