package cli

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/console"
)

const accessNeeds = "\n\nThe machine must have admin access enabled, and you need the right to "

func (a *app) nodeShellCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "shell NAME",
		Short: "Open a root shell on a machine",
		Long:  "Open a root shell on a machine, and exit with its exit code." + accessNeeds + "create globalnodes/exec.",
		Example: `  kosmosctl node shell n2
  kosmosctl node shell n2 < script.sh`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeMachines),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runOn(cmd.Context(), args[0], nil, console.Streams{In: a.In, Terminal: console.IsTerminal(a.In)})
		},
	}
}

func (a *app) nodeExecCommand() *cobra.Command {
	var stdin, terminal bool
	cmd := &cobra.Command{
		Use:   "exec NAME -- PROGRAM [ARG...]",
		Short: "Run a program on a machine",
		Long:  "Run a program on a machine, as root and without a shell, and exit with its exit code." + accessNeeds + "create globalnodes/exec.",
		Example: `  kosmosctl node exec n2 -- df -h /
  kosmosctl node exec n2 -- sh -c 'dmesg | tail'
  kosmosctl node exec n2 -it -- top`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usagef("`%s` takes one NAME, then --, then the program", cmd.CommandPath())
			}
			return oneName(cmd, args[:1])
		},
		ValidArgsFunction: firstArgument(a.completeMachines),
		RunE: func(cmd *cobra.Command, args []string) error {
			if terminal && !console.IsTerminal(a.In) {
				return usagef("--tty needs a terminal as standard input")
			}
			streams := console.Streams{Terminal: terminal}
			if stdin || terminal {
				streams.In = a.In
			}
			return a.runOn(cmd.Context(), args[0], args[1:], streams)
		},
	}
	cmd.Flags().BoolVarP(&stdin, "stdin", "i", false, "Pass standard input to the program.")
	cmd.Flags().BoolVarP(&terminal, "tty", "t", false, "Give the program a terminal. Implies --stdin.")
	return cmd
}

func (a *app) runOn(ctx context.Context, name string, args []string, streams console.Streams) error {
	agent, err := a.reach(ctx, name, agentapi.CanExec)
	if err != nil {
		return err
	}
	streams.Out, streams.ErrOut = a.Out, a.ErrOut
	return console.Run(ctx, agent, args, streams)
}

func (a *app) nodeLogsCommand() *cobra.Command {
	sources := []string{string(agentapi.KubeletLog), string(agentapi.RuntimeLog), string(agentapi.AgentLog)}
	var (
		request agentapi.LogsRequest
		since   time.Duration
		tail    int32
	)
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the journal of a machine's kubelet, container runtime or agent",
		Long:  "Print the journal of a machine's kubelet, container runtime or agent." + accessNeeds + "get globalnodes/log.",
		Example: `  kosmosctl node logs n2 --tail 50
  kosmosctl node logs n2 --source agent --since 10m -f`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeMachines),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains(sources, string(request.Source)) {
				return usagef("--source is kubelet, runtime or agent")
			}
			request.SinceSeconds = uint32(min(math.Ceil(since.Seconds()), math.MaxUint32))
			if tail >= 0 {
				request.Tail = new(uint32(tail))
			}
			agent, err := a.reach(cmd.Context(), args[0], agentapi.CanReadLogs)
			if err != nil {
				return err
			}
			return console.Outcome(agent.Logs(cmd.Context(), &request, a.Out, a.ErrOut))
		},
	}
	cmd.Flags().StringVar((*string)(&request.Source), "source", sources[0], "Whose journal: kubelet, runtime or agent.")
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "Keep printing new entries.")
	cmd.Flags().Var((*positiveDuration)(&since), "since", "Leave out entries older than this, such as 10m.")
	cmd.Flags().Int32Var(&tail, "tail", -1, "Print only so many of the latest entries; -1 prints all.")
	completeWith(cmd, "source", sources...)
	return cmd
}

// reach returns a client that may use one capability on one machine.
func (a *app) reach(ctx context.Context, name string, capability agentapi.Capability) (*agentapi.AdminClient, error) {
	h, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	_, doors, err := requestPass(ctx, h, agentapi.Scope{Capability: capability, Machines: []agentapi.Machine{{Name: name}}})
	if err != nil {
		return nil, err
	}
	return doors[0].AdminClient, nil
}
