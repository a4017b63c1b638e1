package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) deleteCommand() *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:     "vc NAME",
		Aliases: clusterAliases,
		Short:   "Delete a cluster, and give its machines back",
		Long: `Delete a cluster, and give its machines back. Its data goes with it, unless spec.deletionPolicy
is Retain. With Backup a last backup is taken first. Its backups and their key always stay.`,
		Example: `  kosmosctl delete vc demo
  kosmosctl delete vc training -n team-a --wait=false`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.delete(cmd.Context(), args[0], f) },
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the cluster is gone")
	return group("delete", cmd.Short, cmd.Example, cmd, a.deleteClaimCommand())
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
		return fmt.Errorf("the VirtualCluster %s has spec.deletionProtection\n%s", c.key, c.liftProtection())
	}
	if err := c.host.Delete(ctx, vc, client.Preconditions{UID: &vc.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	if fate := backupplan.FateOf(vc, backupplan.Surroundings{}); fate.Because != "" {
		a.report.Warnf("the data is retained instead of backed up, since %s", fate.Because)
	}
	if !f.wait {
		_, err := fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s is being deleted\n", name)
		return err
	}

	if err := c.awaitGone(ctx, vc, f.timeout); err != nil {
		return err
	}
	c.tellWhatIsKept(ctx, vc.Status.Host)
	_, err = fmt.Fprintf(a.Out, "virtualcluster.kosmos.io/%s deleted\n", name)
	return err
}

func (c *cluster) awaitGone(ctx context.Context, vc *v1alpha1.VirtualCluster, timeout time.Duration) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	step := func(title, what string, done func(*v1alpha1.VirtualCluster) bool) error {
		return c.report.Step(title, func() error {
			return c.await(ctx, what, func(ctx context.Context) (await.State, error) {
				var left v1alpha1.VirtualCluster
				switch err := c.host.Get(ctx, c.key, &left); {
				case apierrors.IsNotFound(err) || err == nil && (left.UID != vc.UID || done(&left)):
					return await.State{Done: true}, nil
				case err != nil:
					return await.State{}, err
				}
				return c.pending(&left, time.Now())
			})
		})
	}
	if takesLastBackup(vc) {
		if err := step("Waiting for the last backup", "the last backup of "+c.key.String(), func(left *v1alpha1.VirtualCluster) bool { return !takesLastBackup(left) }); err != nil {
			return err
		}
	}
	return step("Returning the machines and removing the control plane", c.key.String()+" to be gone", func(*v1alpha1.VirtualCluster) bool { return false })
}

func takesLastBackup(vc *v1alpha1.VirtualCluster) bool {
	return backupplan.FateOf(vc, backupplan.Surroundings{}).Policy == v1alpha1.DeletionBackup
}

// tellWhatIsKept leaves out what the user may not see.
func (c *cluster) tellWhatIsKept(ctx context.Context, host string) {
	names := tenant.Names{Namespace: c.key.Namespace, Name: c.key.Name}
	retained := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if c.host.Get(ctx, client.ObjectKey{Namespace: names.Namespace, Name: names.RetainedSecret()}, retained) == nil && retained.Labels[v1alpha1.LabelRetainedFrom] == names.Name {
		c.report.Printf("Its data and keys are retained, and a new VirtualCluster %[1]s takes them over. To delete them instead, create that, "+
			"wait until it is ready, and delete it with the policy Delete.", names.Name)
	}
	if stored, _ := c.storedBackups(ctx); len(stored) > 0 {
		newest := stored[len(stored)-1]
		c.report.Printf("Its backups stay (%d), and so does their key in the Secret %s. To bring the newest back: kosmosctl restore %s --backup %s",
			len(stored), newest.Status.Location.KeySecret, c.args(), newest.Name)
	}
	if host != "" {
		c.report.Printf("The namespace %s stays in Cluster %s, with any PersistentVolumeClaim of backups.", names.Namespace, host)
	}
	claim := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}}
	if c.host.Get(ctx, client.ObjectKey{Namespace: names.Namespace, Name: names.BackupClaim()}, claim) == nil {
		c.report.Printf("The PersistentVolumeClaim %s stays until it or the namespace is deleted.", claim.Name)
	}
}
