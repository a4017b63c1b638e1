//go:build linux

// Command lab runs a Kubernetes cluster of several machines on one Linux host. See docs/lab.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/test/lab"
)

// exitCodeError passes on the exit code of a program that has already spoken for itself.
type exitCodeError int

func (e exitCodeError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if code, ok := errors.AsType[exitCodeError](err); ok {
		os.Exit(int(code))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

// cli holds the flags, which the commands share.
type cli struct {
	options lab.Options
}

func newRoot() *cobra.Command {
	c := &cli{options: lab.Options{Progress: os.Stderr}}
	root := &cobra.Command{
		Use:               "lab",
		Short:             "Run a Kubernetes cluster of several machines on this Linux host",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.options.Name, "name", "", "the lab's name (default $"+lab.EnvName+", or kubenest)")
	flags.StringVar(&c.options.BinDir, "bin", "", "directory with Kubenest's programs (default: beside this program)")
	root.AddCommand(c.up(), c.down(), c.install(), c.with(), c.demo(), c.run(), c.exec(), c.reboot(), c.collect(),
		programs("tools", "the programs of a control plane, etcdutl and kubectl", lab.Tools), programs("prometheus", "prometheus and promtool", lab.Prometheus))
	return root
}

func (c *cli) open() (*lab.Lab, error) {
	l, err := lab.Open(c.options.Name)
	if err == nil && c.options.BinDir != "" {
		l.BinDir, err = filepath.Abs(c.options.BinDir)
	}
	return l, err
}

// inLab adapts an action that needs a running lab.
func (c *cli) inLab(action func(ctx context.Context, l *lab.Lab, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		l, err := c.open()
		if err != nil {
			return err
		}
		return action(cmd.Context(), l, args)
	}
}

// commandAfterDash accepts a number of arguments, then "--" and a command.
func commandAfterDash(before int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != before || len(args) == before {
			return fmt.Errorf("usage: lab %s", cmd.Use)
		}
		return nil
	}
}

func (c *cli) run() *cobra.Command {
	return &cobra.Command{
		Use:     "run -- COMMAND...",
		Short:   "Run a command in the lab's network, with the host cluster's KUBECONFIG",
		Example: "  bin/lab run -- kubectl get nodes",
		Args:    commandAfterDash(0),
		RunE:    c.inLab(func(ctx context.Context, l *lab.Lab, args []string) error { return become(l.Command(ctx, args...)) }),
	}
}

func (c *cli) exec() *cobra.Command {
	return &cobra.Command{
		Use:     "exec MACHINE -- COMMAND...",
		Short:   "Run a command on a machine",
		Example: "  bin/lab exec n2 -- journalctl -u kubelet",
		Args:    commandAfterDash(1),
		RunE: c.inLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			m, err := l.Machine(args[0])
			if err != nil {
				return err
			}
			return become(m.Command(ctx, args[1:]...))
		}),
	}
}

// become replaces this process with cmd, which so inherits its streams and signals.
func become(cmd *exec.Cmd) error { return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ()) }

func (c *cli) reboot() *cobra.Command {
	return &cobra.Command{
		Use:   "reboot MACHINE",
		Short: "Cut a machine's power and start it again, with the same disk",
		Args:  cobra.ExactArgs(1),
		RunE: c.inLab(func(ctx context.Context, l *lab.Lab, args []string) error {
			m, err := l.Machine(args[0])
			if err != nil {
				return err
			}
			return m.Reboot(ctx)
		}),
	}
}

func (c *cli) collect() *cobra.Command {
	return &cobra.Command{
		Use:   "collect DIRECTORY",
		Short: "Save pod logs, journals, events and an overview of objects",
		Args:  cobra.ExactArgs(1),
		RunE:  c.inLab(func(ctx context.Context, l *lab.Lab, args []string) error { return l.Collect(ctx, args[0]) }),
	}
}

func programs(name, which string, fetch func(context.Context, io.Writer) (string, error)) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: "Print a directory that holds " + which,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := fetch(cmd.Context(), cmd.ErrOrStderr())
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return err
		},
	}
}
