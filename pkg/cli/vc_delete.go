package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/await"
)

func (a *app) deleteCommand() *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:     "vc NAME",
		Aliases: clusterAliases,
		Short:   "Delete a cluster with its data, and give its machines back",
		Example: `  kosmosctl delete vc demo
  kosmosctl delete vc training -n team-a --wait=false`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.delete(cmd.Context(), args[0], f) },
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the cluster is gone")
	return group("delete", cmd.Short, cmd.Example, cmd)
}

func (a *app) delete(ctx context.Context, name string, f waitFlags) error {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	vc, err := c.get(ctx)
	if err != nil {
		return err
	}
	// The admission policy says the same, but only some seconds after it is installed.
	if vc.Spec.DeletionProtection {
		return fmt.Errorf("the VirtualCluster %s has spec.deletionProtection\n"+
			`Lift it with: kubectl patch vc %s --type=merge -p '{"spec":{"deletionProtection":false}}'`, c.key, c.args())
	}
	if err := c.host.Delete(ctx, vc, client.Preconditions{UID: &vc.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	if !f.wait {
		_, err := fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s is being deleted\n", name)
		return err
	}

	ctx, cancel := await.WithTimeout(ctx, f.timeout)
	defer cancel()
	err = a.report.Step("Returning the machines and removing the control plane", func() error {
		return c.await(ctx, c.key.String()+" to be gone", func(ctx context.Context) (await.State, error) {
			var left v1alpha1.VirtualCluster
			switch err := c.host.Get(ctx, c.key, &left); {
			case apierrors.IsNotFound(err) || err == nil && left.UID != vc.UID:
				return await.State{Done: true}, nil
			case err != nil:
				return await.State{}, err
			}
			return c.pending(&left, time.Now())
		})
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s deleted\n", name)
	return err
}
