package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type backupCreateFlags struct {
	waitFlags
	name   string
	verify bool
	print  *genericclioptions.PrintFlags
}

func (a *app) backupCreateCommand() *cobra.Command {
	f := backupCreateFlags{print: genericclioptions.NewPrintFlags("created")}
	cmd := &cobra.Command{
		Use:   "create CLUSTER",
		Short: "Back a cluster up",
		Long: `Back a cluster up to the storage in its spec.backup, or by default to a volume in its
namespace. Retention never deletes a backup that was taken this way.`,
		Example: `  kosmosctl backup create demo
  kosmosctl backup create demo --name before-migration --verify`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.createBackup(cmd, args[0], f) },
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the backup is stored")
	f.print.AddFlags(cmd)
	completeWith(cmd, "output", "json", "yaml", "name")
	cmd.Flags().StringVar(&f.name, "name", "", "Name of the VirtualClusterBackup (default: the cluster's, with the time).")
	cmd.Flags().BoolVar(&f.verify, "verify", false, "Have the stored file read back and checked.")
	return cmd
}

func (a *app) createBackup(cmd *cobra.Command, name string, f backupCreateFlags) error {
	ctx := cmd.Context()
	printer, err := f.print.ToPrinter()
	if err != nil {
		return usageError{err}
	}
	if f.name != "" {
		if err := someNames(cmd, []string{f.name}); err != nil {
			return usagef("--name: %w", err)
		}
	}
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	b, err := c.askForBackup(ctx, f)
	if err != nil {
		return err
	}
	if f.wait {
		if err := b.awaitStored(ctx, f.timeout); err != nil {
			return err
		}
		if f.verify {
			if err := b.awaitVerified(ctx, f.timeout); err != nil {
				return err
			}
		}
		a.report.Printf("\n%s (%s).\nIt opens only with the key in the Secret %s. To keep a copy of that outside the host:\n\n  kosmosctl backup key %s --file %s.key\n",
			progress.OneLine(backupplan.Message(b.VirtualClusterBackup)), b.Status.Size, b.Status.Location.KeySecret, c.args(), name)
	}
	b.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualClusterBackup"))
	return printer.PrintObj(b.VirtualClusterBackup, a.Out)
}

func (c *cluster) askForBackup(ctx context.Context, f backupCreateFlags) (*backupRecord, error) {
	vc, err := c.getLiving(ctx)
	if err != nil {
		return nil, err
	}
	if backupplan.Asleep(vc) {
		return nil, fmt.Errorf("the VirtualCluster %s sleeps, so its data cannot be read\nWake it with `kosmosctl wake %s`", c.key, c.args())
	}
	backup := &v1alpha1.VirtualClusterBackup{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.key.Namespace, Name: cmp.Or(f.name, c.key.Name+time.Now().UTC().Format("-20060102-150405"))},
		Spec:       v1alpha1.VirtualClusterBackupSpec{VirtualCluster: c.key.Name},
	}
	if f.verify {
		backup.Annotations = map[string]string{v1alpha1.AnnotationVerify: verifyRequest()}
	}
	err = c.host.Create(ctx, backup)
	if apierrors.IsAlreadyExists(err) && f.name == "" {
		// Another was asked for in the same second.
		backup.GenerateName, backup.Name = backup.Name+"-", ""
		err = c.host.Create(ctx, backup)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("the VirtualClusterBackup %s/%s already exists\nChoose another --name", backup.Namespace, backup.Name)
	}
	return &backupRecord{host: c.host, report: c.report, VirtualClusterBackup: backup}, err
}

func (b *backupRecord) awaitStored(ctx context.Context, timeout time.Duration) error {
	return b.await(ctx, timeout, "Taking the backup "+b.Name, func(gone bool) (await.State, error) {
		message := progress.OneLine(backupplan.Message(b.VirtualClusterBackup))
		switch {
		case gone || b.Discarded():
			return await.State{}, b.deletedMeanwhile()
		case b.Ended() && !b.Stored():
			return await.State{}, fmt.Errorf("the backup %s failed: %s\nOnce the cause is gone, take another", b.Name, message)
		}
		return await.State{Done: b.Stored(), Obstacle: message}, nil
	})
}
