package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/node-agent/internal/install"
)

func newUninstall() *cobra.Command {
	removal := install.Removal{Store: store, JournalPath: journalPath}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the agent, its service and its keys, unless the machine is lent or away",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return removal.Run(cmd.Context(), cmd.ErrOrStderr()) },
	}
	cmd.Flags().StringVar(&removal.GlobalNode, "name", "", "refuse unless this machine is that GlobalNode")
	return cmd
}
