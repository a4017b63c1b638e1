//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/test/lab"
	"github.com/kubenest-io/kubenest/test/lab/internal/process"
	"github.com/kubenest-io/kubenest/test/lab/internal/progress"
)

const demoTenant = "demo"

const nextSteps = `
The tenant cluster "demo" is running, with a machine of its own. Try:
  %[1]s run -- kubectl --kubeconfig %[2]s get nodes,pods -A
  %[1]s run -- kubectl get virtualclusters,globalnodes
  %[1]s run -- kosmosctl scale vc demo --nodes 2
  %[1]s run -- kosmosctl delete vc demo
  %[1]s down
`

func (c *cli) demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Start the lab, create a tenant cluster with one machine, and run a pod in it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, steps := cmd.Context(), progress.New(os.Stderr)
			l, err := c.start(ctx)
			if err != nil {
				return err
			}
			kubeconfig := filepath.Join(l.BinDir, demoTenant+".kubeconfig")
			if err := steps.Step("Creating a tenant cluster", func() error { return createTenant(ctx, l, kubeconfig) }); err != nil {
				return err
			}
			var log []byte
			if err := steps.Step("Running a pod in it", func() (err error) { log, err = greet(ctx, l, kubeconfig); return err }); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "\n%s", log)
			fmt.Fprintf(cmd.OutOrStdout(), nextSteps, c.invocation(), shortest(kubeconfig))
			return nil
		},
	}
}

func createTenant(ctx context.Context, l *lab.Lab, kubeconfig string) error {
	existing, err := process.Output(l.Command(ctx, "kubectl", "get", "virtualclusters.kosmos.io", demoTenant, "--ignore-not-found", "--output=name"))
	if err != nil {
		return err
	}
	create := l.Command(ctx, "kosmosctl", "create", "vc", demoTenant, "--nodes", "1")
	if len(existing) > 0 {
		// An earlier demo may have been interrupted while it waited.
		create = l.Command(ctx, "kubectl", "wait", "virtualclusters.kosmos.io", demoTenant, "--for=condition=Ready", "--timeout=5m")
	}
	create.Stdout, create.Stderr = os.Stderr, os.Stderr
	if err := create.Run(); err != nil {
		return err
	}
	content, err := process.Output(l.Command(ctx, "kosmosctl", "get", "kubeconfig", demoTenant))
	if err != nil {
		return err
	}
	return os.WriteFile(kubeconfig, content, 0o600)
}

// greet runs a pod in the tenant and returns its log.
func greet(ctx context.Context, l *lab.Lab, kubeconfig string) (log []byte, err error) {
	for _, args := range [][]string{
		{"wait", "serviceaccount/default", "--for=create", "--timeout=2m"},
		{"delete", "pod/hello", "--ignore-not-found"},
		{"run", "hello", "--image=lab.test/busybox:latest", "--restart=Never", "--",
			"sh", "-c", `echo "Hello from pod $(hostname) at $(hostname -i), in a cluster of its own."`},
		{"wait", "pod/hello", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m"},
		{"logs", "pod/hello"},
	} {
		if log, err = process.Output(l.Command(ctx, append([]string{"kubectl", "--kubeconfig", kubeconfig}, args...)...)); err != nil {
			return nil, fmt.Errorf("kubectl %s: %w", args[0], err)
		}
	}
	return log, nil
}

// shortest spells a path from the working directory, if it lies below it.
func shortest(path string) string {
	if dir, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}
