package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// agentStateDir is on a machine for as long as its node-agent has keys.
const agentStateDir = "/var/lib/kubenest"

type unjoinFlags struct {
	installerFlags
	local, hostOnly bool
}

func (a *app) unjoinCommand() *cobra.Command {
	var f unjoinFlags
	node := &cobra.Command{
		Use:   "node NAME",
		Short: "Remove a machine's node-agent, and keep the machine in the host",
		Long: `Undo a join: reserve the machine, and remove its node-agent with the service and keys,
through a privileged pod on it. Refuses while the machine is lent or away. Its Node stays
in the host. Repeating it is safe.`,
		Example: `  kosmosctl unjoin node n2

  # Without a pod: first on the machine as root, then with the host's kubeconfig
  kosmosctl unjoin node n2 --local
  kosmosctl unjoin node n2 --host-only`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeMachines),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.unjoinNode(cmd.Context(), args[0], f) },
	}
	a.addInstallerFlags(node, &f.installerFlags)
	node.Flags().BoolVar(&f.local, "local", false, "Only remove the agent of the machine that this runs on. Needs root, and no kubeconfig.")
	node.Flags().BoolVar(&f.hostOnly, "host-only", false, "Only make the host forget the agent, as for a machine that is dead.")
	return group("unjoin", "Take out a machine or a cluster", `  kosmosctl unjoin node n2
  kosmosctl unjoin cluster --name east --kubeconfig east.kubeconfig`, node, a.unjoinClusterCommand())
}

func (a *app) unjoinNode(ctx context.Context, name string, f unjoinFlags) error {
	if f.local && f.hostOnly {
		return usagef("--local and --host-only exclude each other")
	}
	if err := f.check(); err != nil {
		return err
	}
	if f.local {
		return a.unjoinHere(ctx, name)
	}
	h, err := a.connect(ctx)
	if err != nil {
		return err
	}
	installer, err := a.installer(ctx, h, f.installerFlags)
	if err != nil {
		return err
	}
	// Once it is reserved, no cluster can claim it.
	if err := a.report.Step("Reserving "+name, func() error { return editMachine(ctx, h, name, f.timeout, retire) }); err != nil {
		return err
	}
	if !f.hostOnly {
		if err := installer.Uninstall(ctx, name); err != nil {
			return fmt.Errorf("%w\nIt stays reserved. If no pod can run on it, run `node-agent uninstall` there, and repeat this with --host-only", err)
		}
	}
	if err := a.report.Step("Forgetting its agent", func() error { return forgetAgent(ctx, h, name, f.timeout) }); err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.Out, name, "is not enrolled")
	return err
}

func (a *app) unjoinHere(ctx context.Context, name string) error {
	path, err := findAgent("")
	if err == nil {
		err = a.runAgent(ctx, path, "", "uninstall", "--name", name)
	} else if _, stateErr := os.Stat(agentStateDir); errors.Is(stateErr, fs.ErrNotExist) {
		err = nil // An earlier run has removed the program too.
	}
	if err == nil {
		a.report.Printf("\nThis machine has no node-agent. To finish, run this with the host's kubeconfig:\n\n  kosmosctl unjoin node %s --host-only", name)
	}
	return err
}

func retire(machine *v1alpha1.GlobalNode) error {
	if err := setState(v1alpha1.NodeReserved)(machine); err != nil {
		return err
	}
	if machine.Away() {
		return fmt.Errorf("%s is away from the host, and needs its agent to come back\n`kosmosctl node list -o wide` says what keeps it", machine.Name)
	}
	machine.Spec.Enrolment = nil
	return nil
}

// forgetAgent clears the mark of an enrolled machine, after which the operator leaves a reserved one alone.
func forgetAgent(ctx context.Context, h *host.Host, name string, timeout time.Duration) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	key := client.ObjectKey{Name: name}
	return await.Wait{
		For:     "the operator to say that " + name + " is not enrolled",
		Sources: []await.Source{await.Named(&v1alpha1.GlobalNodeList{}, key)},
		Look: func(ctx context.Context) (await.State, error) {
			var machine v1alpha1.GlobalNode
			if err := h.Get(ctx, key, &machine); err != nil {
				return await.State{}, err
			}
			if machine.Away() || machine.Spec.State != v1alpha1.NodeReserved {
				return await.State{}, fmt.Errorf("someone has freed %s meanwhile; repeat this command", name)
			}
			if machine.Status.AgentVersion != "" {
				return await.State{}, h.Status().Patch(ctx, &machine, client.RawPatch(types.MergePatchType, []byte(`{"status":{"agentVersion":null,"location":null}}`)))
			}
			agent := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.ConditionAgentReady)
			return await.State{Done: agent != nil && agent.Reason == v1alpha1.ReasonNotEnrolled, Obstacle: "check that it is running"}, nil
		},
	}.Run(ctx, h)
}
