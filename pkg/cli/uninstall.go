package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/pkg/cli/internal/await"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/host"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/installer"
)

const agentRemoval = `The node-agents stay on the machines. To remove one, run there as root:

  node-agent uninstall`

type uninstallFlags struct {
	namespace, module string
	timeout           time.Duration
	dryRun            bool
}

func (a *app) uninstallCommand() *cobra.Command {
	var f uninstallFlags
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Kubenest from the host",
		Long: `Remove the operator, its CRDs and all that it made. Refuses while a VirtualCluster
exists or a machine is away from the host. Repeating it is safe. The node-agents
stay, unless "kosmosctl unjoin node" has removed them before.`,
		Example: `  kosmosctl uninstall --dry-run
  kosmosctl uninstall`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.uninstall(cmd.Context(), f) },
	}
	a.addSystemNamespaceFlag(cmd, &f.namespace)
	addModuleFlag(cmd, &f.module)
	addTimeoutFlag(cmd, &f.timeout, 5*time.Minute)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "List what would be removed and change nothing.")
	return cmd
}

func (a *app) uninstall(ctx context.Context, f uninstallFlags) error {
	if err := errors.Join(checkModule(f.module), checkNamespace(f.namespace)); err != nil {
		return err
	}
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return err
	}
	removal, err := installer.PlanRemoval(ctx, h, a.report, f.namespace)
	switch {
	case err != nil:
		return err
	case removal.Empty():
		a.report.Printf("Kubenest is not installed; there is nothing to remove.")
		return nil
	case f.dryRun:
		removal.Print(a.Out)
		return nil
	}
	ctx, cancel := await.WithTimeout(ctx, f.timeout)
	defer cancel()
	if err := removal.Run(ctx); err != nil {
		return fmt.Errorf("%w\nRepeating `kosmosctl uninstall` goes on from here", err)
	}
	a.report.Printf("\nKubenest is removed. %s", agentRemoval)
	return nil
}
