package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
