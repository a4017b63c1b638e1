// Package cli is the node-agent's command line.
package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/version"
	"github.com/kubenest-io/kubenest/node-agent/internal/enrolment"
	"github.com/kubenest-io/kubenest/node-agent/internal/machine"
)

var (
	store       = enrolment.Store{Dir: machine.StateDir}
	journalPath = filepath.Join(machine.StateDir, "journal.json")
)

// New returns the node-agent command. It leaves printing errors to its caller.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:           "node-agent",
		Short:         "Move this machine between Kubernetes clusters, on the orders of Kubenest's operator",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newServe(), newBalance(), newInstall(), newUninstall(), newPod(), newClient(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), version.String()) },
	})
	return root
}
