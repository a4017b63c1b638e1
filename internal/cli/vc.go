package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/admin"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var clusterAliases = []string{"virtualcluster", "virtualclusters"}

// cluster is a VirtualCluster that a command works on.
type cluster struct {
	host   *host.Host
	report *progress.Reporter
	key    client.ObjectKey
	stall  stall
}

func (a *app) cluster(ctx context.Context, name string) (*cluster, error) {
	h, namespace, err := a.connectIn(ctx)
	if err != nil {
		return nil, err
	}
	return &cluster{host: h, report: a.report, key: client.ObjectKey{Namespace: namespace, Name: name}}, nil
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

// args names the cluster in a command to type.
func (c *cluster) args() string { return c.key.Name + " -n " + c.key.Namespace }

func (c *cluster) get(ctx context.Context) (*v1alpha1.VirtualCluster, error) {
	vc := &v1alpha1.VirtualCluster{}
	err := c.host.Get(ctx, c.key, vc)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no VirtualCluster %s in the namespace %s\n`kosmosctl get vc -A` lists them all", c.key.Name, c.key.Namespace)
	}
	return vc, err
}

// getLiving is get for work that a deletion makes pointless.
func (c *cluster) getLiving(ctx context.Context) (*v1alpha1.VirtualCluster, error) {
	vc, err := c.get(ctx)
	if err == nil && vc.DeletionTimestamp != nil {
		return nil, fmt.Errorf("the VirtualCluster %s is being deleted", c.key)
	}
	return vc, err
}

// admin does not wait.
func (c *cluster) admin(ctx context.Context) (admin.Access, error) {
	if _, err := c.getLiving(ctx); err != nil {
		return admin.Access{}, err
	}
	return admin.Read(ctx, c.host, c.key)
}

// liftProtection is advice for the end of an error.
func (c *cluster) liftProtection() string {
	return "Lift it with: kubectl patch vc " + c.args() + ` --type=merge -p '{"spec":{"deletionProtection":false}}'`
}
