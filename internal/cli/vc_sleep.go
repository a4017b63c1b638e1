package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) sleepCommand() *cobra.Command {
	return a.clusterCommand(&cobra.Command{
		Use:   "sleep NAME",
		Short: "Stop a cluster and give its machines back, keeping its data and address",
		Long: "Stop a cluster and give its machines back, keeping its data and address.\n\n" +
			"Its pods are ended whatever their disruption budgets say. Those that no controller makes again are gone.",
		Example: "  kosmosctl sleep demo\n  kosmosctl wake demo",
	}, "the cluster sleeps", func(ctx context.Context, c *cluster, f waitFlags) error {
		if err := a.setSleep(ctx, c, true, "put to sleep"); err != nil || !f.wait {
			return err
		}
		return c.awaitState(ctx, f.timeout, "Asleep", func(vc *v1alpha1.VirtualCluster) (bool, error) {
			if !vc.Spec.Sleep {
				return false, fmt.Errorf("somebody has woken the VirtualCluster %s again", c.key)
			}
			return holds(vc, v1alpha1.ConditionAsleep), nil
		})
	})
}

func (a *app) wakeCommand() *cobra.Command {
	return a.clusterCommand(&cobra.Command{
		Use:     "wake NAME",
		Short:   "Start a sleeping cluster again",
		Example: "  kosmosctl wake demo",
	}, "the cluster is Ready", func(ctx context.Context, c *cluster, f waitFlags) error {
		if err := a.setSleep(ctx, c, false, "woken"); err != nil || !f.wait {
			return err
		}
		return c.awaitReady(ctx, f.timeout)
	})
}

// clusterCommand completes a command that acts on one cluster, and waits until something is so.
func (a *app) clusterCommand(cmd *cobra.Command, until string, run func(context.Context, *cluster, waitFlags) error) *cobra.Command {
	var f waitFlags
	cmd.Args, cmd.ValidArgsFunction = oneName, firstArgument(a.completeClusters)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.cluster(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, f)
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, until)
	return cmd
}

func (a *app) setSleep(ctx context.Context, c *cluster, sleep bool, done string) error {
	vc, err := c.getLiving(ctx)
	if err != nil {
		return err
	}
	if vc.Spec.Sleep == sleep {
		done = "unchanged"
	}
	patch := client.MergeFrom(vc.DeepCopy())
	vc.Spec.Sleep = sleep
	if err := c.host.Patch(ctx, vc, patch); err != nil {
		return err
	}
	fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s %s\n", vc.Name, done)
	return nil
}

// awaitState is one step that ends when reached says so.
func (c *cluster) awaitState(ctx context.Context, timeout time.Duration, title string, reached func(*v1alpha1.VirtualCluster) (bool, error)) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	return c.report.Step(title, func() error {
		return c.await(ctx, fmt.Sprintf("the step %q of %s", title, c.key), func(ctx context.Context) (await.State, error) {
			vc, err := c.getLiving(ctx)
			if err != nil {
				return await.State{}, err
			}
			if done, err := reached(vc); done || err != nil {
				return await.State{Done: done}, err
			}
			return c.pending(vc, time.Now())
		})
	})
}
