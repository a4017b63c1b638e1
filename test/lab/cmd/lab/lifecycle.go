//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/test/lab"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
)

func (c *cli) withUpFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.IntVar(&c.options.Machines, "machines", 0, "number of machines, n1 included (default 3)")
	flags.StringVar((*string)(&c.options.IPFamily), "ip-family", "", "IP versions of the host cluster: dual, ipv4 or ipv6 (default dual)")
	flags.BoolVar(&c.options.Member, "member", false, "add a second cluster, of the machines m1 and m2, which is not joined")
	flags.BoolVar(&c.options.SameRanges, "same-ranges", false, "give that cluster the host's pod and Service ranges")
	flags.BoolVar(&c.options.Bare, "bare", false, "do not install Kubenest")
	flags.BoolVar(&c.options.NoCluster, "no-cluster", false, "only boot the machines")
	flags.StringSliceVar(&c.options.ExtraVersions, "extra-versions", nil, "further Kubernetes versions to serve images of, such as 1.33.4,1.32.3")
	flags.BoolVar(&c.options.ExtraImages, "extra-images", false, "also build and serve metrics-server and a webhook for tests, and fetch Prometheus")
	flags.StringVar(&c.options.Artifacts, "artifacts", "", "directory for logs after a failure (default: artifacts, beside this program)")
	return cmd
}

func (c *cli) start(ctx context.Context) (*lab.Lab, error) {
	if c.options.Artifacts == "" {
		executable, err := os.Executable()
		if err != nil {
			return nil, err
		}
		c.options.Artifacts = filepath.Join(filepath.Dir(executable), "artifacts")
	}
	return lab.Up(ctx, c.options)
}

// invocation is how the user would call this program for the same lab.
func (c *cli) invocation() string {
	if c.options.Name != "" {
		return os.Args[0] + " --name " + c.options.Name
	}
	return os.Args[0]
}

func (c *cli) up() *cobra.Command {
	return c.withUpFlags(&cobra.Command{
		Use:   "up",
		Short: "Start the lab, unless it is running, and install Kubenest",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := c.start(cmd.Context())
			if err != nil {
				return err
			}
			cmd.PrintErrf("\nLab %q is up. Try:\n", l.Name)
			if !c.options.NoCluster {
				cmd.PrintErrf("  %s run -- kubectl get nodes\n", c.invocation())
			}
			cmd.PrintErrf("  %[1]s exec n1 -- systemctl status\n  %[1]s down\n", c.invocation())
			return nil
		},
	})
}

func (c *cli) down() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Remove the lab, whatever state it is in; downloads stay cached",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return lab.Down(cmd.Context(), c.options.Name, os.Stderr) },
	}
}

func (c *cli) install() *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Roll the current builds of Kubenest into the running lab",
		Args:  cobra.NoArgs,
		RunE:  c.inLab(func(ctx context.Context, l *lab.Lab, _ []string) error { return l.Install(ctx, os.Stderr) }),
	}
}

func (c *cli) with() *cobra.Command {
	return c.withUpFlags(&cobra.Command{
		Use:   "with -- COMMAND...",
		Short: "Start the lab, run a command in it, save logs if that fails, and remove the lab",
		Args:  commandAfterDash(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			code, err := c.startAndRun(cmd.Context(), args)
			// Down fails as Up did when the cause is the caller, such as a lack of root; once is enough.
			if downErr := lab.Down(context.WithoutCancel(cmd.Context()), c.options.Name, os.Stderr); downErr != nil &&
				(err == nil || err.Error() != downErr.Error()) {
				err = errors.Join(err, downErr)
			}
			if code == 0 {
				return err
			}
			if err != nil {
				cmd.PrintErrln("lab:", err)
			}
			return exitCodeError(code)
		},
	})
}

func (c *cli) startAndRun(ctx context.Context, args []string) (exitCode int, err error) {
	l, err := c.start(ctx)
	if err != nil {
		return 0, err
	}
	// Signals reach the command as they are, not as a cancellation.
	code, err := process.Foreground(l.Command(context.WithoutCancel(ctx), args...))
	if code == 0 || ctx.Err() != nil {
		return code, err
	}
	fmt.Fprintf(os.Stderr, "%s failed; saving logs to %s\n", args[0], c.options.Artifacts)
	return code, l.Collect(ctx, c.options.Artifacts)
}
