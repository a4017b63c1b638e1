package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/installer"
)

const agentRemoval = `The node-agents stay on the machines. To remove one, run there as root:

  node-agent uninstall`

type uninstallFlags struct {
	namespace     string
	modules       []string
	timeout       time.Duration
	dryRun, force bool
}

func (a *app) uninstallCommand() *cobra.Command {
	var f uninstallFlags
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Kubenest, or one of its modules, from the host",
		Long: `Remove the operator, its modules, its CRDs and all that it made. Refuses while a VirtualCluster
exists, a machine is away or a cluster is joined. Repeating it is safe. The node-agents
stay, unless "kosmosctl unjoin node" has removed them before.

With -m only that module goes. The tree refuses while pods or volumes are on leaf Nodes,
and first takes its copies out of the members, which stay joined. The link first
removes its tunnels and agents from every cluster.`,
		Example: `  kosmosctl uninstall --dry-run
  kosmosctl uninstall -m clustertree
  kosmosctl uninstall`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.uninstall(cmd.Context(), f) },
	}
	a.addSystemNamespaceFlag(cmd, &f.namespace)
	addModuleFlag(cmd, &f.modules)
	addTimeoutFlag(cmd, &f.timeout, 5*time.Minute, "the removal")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "List what would be removed and change nothing.")
	cmd.Flags().BoolVar(&f.force, "force", false, "Do not wait for the tree and the link to clean up in the members.")
	// Kosmos has it, to build the names of images that it then does not use.
	cmd.Flags().String("version", "", "")
	_ = cmd.Flags().MarkDeprecated("version", "whichever version is installed is removed")
	return cmd
}

// removal is a plan for Kubenest, or for some of its modules.
type removal interface {
	Empty() bool
	Print(io.Writer)
	Run(context.Context) error
}

func (a *app) uninstall(ctx context.Context, f uninstallFlags) error {
	modules, base, err := parseModules(f.modules)
	if err := errors.Join(err, checkNamespace(f.namespace)); err != nil {
		return err
	}
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return err
	}
	var plan removal
	subject, remark := "Kubenest", " "+agentRemoval
	if base {
		plan, err = installer.PlanRemoval(ctx, h, a.report, f.namespace, f.force)
	} else {
		subject, remark = "The module", ""
		plan, err = installer.PlanModuleRemoval(ctx, h, a.report, f.namespace, modules, f.force)
	}
	switch {
	case err != nil:
		return err
	case plan.Empty():
		a.report.Printf("%s is not installed; there is nothing to remove.", subject)
		return nil
	case f.dryRun:
		plan.Print(a.Out)
		return nil
	}
	ctx, cancel := await.WithTimeout(ctx, f.timeout)
	defer cancel()
	if err := plan.Run(ctx); err != nil {
		return fmt.Errorf("%w\nRepeating the command goes on from here", err)
	}
	a.report.Printf("\n%s is removed.%s", subject, remark)
	return nil
}
