package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/cmd/logs"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
)

func (a *app) logsCommand() *cobra.Command {
	opts := logs.NewLogsOptions(a.IOStreams)
	var target string
	cmd := &cobra.Command{
		Use:   "logs (POD | TYPE/NAME) [CONTAINER]",
		Short: "Print the logs of a pod in the host, a member or a tenant",
		Example: `  kosmosctl logs web-0 --cluster east -n shop
  kosmosctl logs -l app=web --cluster team-a/demo --follow`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 2 || (len(args) == 0) == (opts.Selector == "") {
				return usagef("`kosmosctl logs` needs either a POD, with at most a CONTAINER, or --selector")
			}
			return nil
		},
		ValidArgsFunction: a.completeLogs,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.logs(cmd, opts, target, args) },
	}
	opts.AddFlags(cmd)
	a.addNamespaceFlag(cmd)
	a.addClusterFlag(cmd, &target)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("container", a.completeContainers))
	return cmd
}

func (a *app) logs(cmd *cobra.Command, opts *logs.LogsOptions, target string, args []string) (err error) {
	ctx := cmd.Context()
	if opts.Options, err = opts.ToLogOptions(); err != nil {
		return usagef("--since-time: %w", err)
	}
	if err := opts.Validate(); err != nil {
		return usageError{err}
	}
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return err
	}
	err = a.asKubectl(ctx, h, target, func(factory cmdutil.Factory) error {
		if err := opts.Complete(factory, cmd, args); err != nil {
			return err
		}
		if err := opts.Validate(); err != nil {
			return usageError{err}
		}
		return opts.RunLogsContext(ctx)
	})
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return err
}
