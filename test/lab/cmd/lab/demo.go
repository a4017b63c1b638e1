//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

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
%[3]s  %[1]s run -- kosmosctl scale vc demo --nodes 2
  %[1]s run -- kosmosctl delete vc demo
  %[1]s down
`

// demo is one run of the command.
type demo struct {
	lab   *lab.Lab
	steps *progress.Reporter
	out   io.Writer
	// invocation is how the user calls this program.
	invocation string
	// cloud names the simulated cloud and its CloudAccount, if there is one.
	cloud      string
	kubeconfig string
}

func (c *cli) demo() *cobra.Command {
	var cloud string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Start the lab, create a tenant cluster with one machine, and run a pod in it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cloud != "" {
				if cloud, err = lab.ParseCloud(cloud); err != nil {
					return err
				}
			}
			l, err := c.start(cmd.Context())
			if err != nil {
				return err
			}
			d := demo{
				lab: l, steps: progress.New(os.Stderr), out: cmd.OutOrStdout(), invocation: c.invocation(),
				cloud: cloud, kubeconfig: filepath.Join(l.BinDir, demoTenant+".kubeconfig"),
			}
			return d.run(cmd.Context())
		},
	}
	command.Flags().StringVar(&cloud, "cloud", "", "simulate alibaba or azure, and reach the tenant and a Service through its load balancers")
	return command
}

func (d demo) run(ctx context.Context) error {
	if d.cloud != "" {
		if err := d.steps.Step("Simulating the cloud "+d.cloud, func() error { return d.lab.StartCloud(ctx, d.cloud) }); err != nil {
			return err
		}
	}
	if err := d.steps.Step("Creating a tenant cluster", func() error { return d.createTenant(ctx) }); err != nil {
		return err
	}
	var log string
	if err := d.steps.Step("Running a pod in it", func() (err error) { log, err = d.greet(ctx); return err }); err != nil {
		return err
	}
	var cloudSteps string
	if d.cloud != "" {
		shown, err := d.showBalancers(ctx)
		if err != nil {
			return err
		}
		log += shown
		cloudSteps = fmt.Sprintf(cloudNextSteps, d.invocation, shortest(d.kubeconfig), d.lab.CloudLog(d.cloud))
	}
	fmt.Fprintf(d.out, "\n%s", log)
	fmt.Fprintf(d.out, nextSteps, d.invocation, shortest(d.kubeconfig), cloudSteps)
	return nil
}

func (d demo) createTenant(ctx context.Context) error {
	existing, err := process.Output(d.lab.Command(ctx, "kubectl", "get", "virtualclusters.kosmos.io", demoTenant, "--ignore-not-found",
		"--output=jsonpath={.metadata.name}/{.spec.cloud.account}"))
	if err != nil {
		return err
	}
	args := []string{"kosmosctl", "create", "vc", demoTenant, "--nodes", "1"}
	switch _, account, exists := strings.Cut(string(existing), "/"); {
	case exists && d.cloud != "" && account != d.cloud:
		return fmt.Errorf("an earlier demo made the tenant without the cloud %s: run `%s run -- kosmosctl delete vc %s` first",
			d.cloud, d.invocation, demoTenant)
	case exists:
		// An earlier demo may have been interrupted while it waited.
		args = []string{"kubectl", "wait", "virtualclusters.kosmos.io", demoTenant, "--for=condition=Ready", "--timeout=5m"}
	case d.cloud != "":
		args = append(args, "--cloud-account", d.cloud)
	}
	create := d.lab.Command(ctx, args...)
	create.Stdout, create.Stderr = os.Stderr, os.Stderr
	if err := create.Run(); err != nil {
		return err
	}
	content, err := process.Output(d.lab.Command(ctx, "kosmosctl", "get", "kubeconfig", demoTenant))
	if err != nil {
		return err
	}
	return os.WriteFile(d.kubeconfig, content, 0o600)
}

// greet runs a pod in the tenant and returns its log.
func (d demo) greet(ctx context.Context) (string, error) {
	return d.kubectl(ctx, [][]string{
		{"wait", "serviceaccount/default", "--for=create", "--timeout=2m"},
		{"delete", "pod/hello", "--ignore-not-found"},
		{"run", "hello", "--image=lab.test/busybox:latest", "--restart=Never", "--",
			"sh", "-c", `echo "Hello from pod $(hostname) at $(hostname -i), in a cluster of its own."`},
		{"wait", "pod/hello", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m"},
		{"logs", "pod/hello"},
	}...)
}

// kubectl runs commands against the tenant, and returns the output of the last.
func (d demo) kubectl(ctx context.Context, commands ...[]string) (string, error) {
	var output []byte
	for _, args := range commands {
		var err error
		if output, err = process.Output(d.lab.Command(ctx, append([]string{"kubectl", "--kubeconfig", d.kubeconfig}, args...)...)); err != nil {
			return "", fmt.Errorf("kubectl %s: %w", args[0], err)
		}
	}
	return string(output), nil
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
