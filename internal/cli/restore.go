package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type restoreFlags struct {
	waitFlags
	fileFlags
	backup         string
	original, copy bool
	yes            bool
}

func (a *app) restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore NAME (--backup BACKUP | --file FILE)",
		Short: "Bring a backup back, in place or as a new cluster",
		Long: `Put a backup's data into the cluster NAME. The whole backup is verified first.

A cluster that exists is stopped and overwritten, and keeps its spec, CAs and machines.
Otherwise it is created from the backup's spec: under its old name and namespace as the
original, for which old kubeconfigs work, and under another as a copy with CAs of its own.`,
		Example: `  kosmosctl restore demo --backup nightly
  kosmosctl restore rehearsal --backup nightly
  kosmosctl restore demo -n team-a --file team-a/demo/nightly.age --key-file demo.key \
    --endpoint https://s3.example.com --bucket backups --credentials-file s3.env`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.restore(cmd.Context(), args[0], f) },
	}
	a.addNamespaceFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.backup, "backup", "", "Name of the VirtualClusterBackup to restore.")
	flags.BoolVar(&f.original, "original", false, "Give a new cluster the backup's CAs and address, although its name or namespace differs.")
	flags.BoolVar(&f.copy, "copy", false, "Make a copy with CAs of its own, or put another cluster's data into one that exists.")
	flags.BoolVarP(&f.yes, "yes", "y", false, "Overwrite a cluster without asking.")
	f.fileFlags.addTo(cmd)
	f.waitFlags.addTo(cmd, "the cluster is ready")
	completeFlag(cmd, "file", cobra.NoFileCompletions) // It is not on this computer.
	return cmd
}

func (f restoreFlags) spec(name string) (v1alpha1.VirtualClusterRestoreSpec, error) {
	spec := v1alpha1.VirtualClusterRestoreSpec{VirtualCluster: name, Backup: f.backup}
	switch {
	case (f.backup == "") == (f.file == ""):
		return spec, usagef("give either --backup or --file; `kosmosctl backup list` shows the backups")
	case f.backup != "" && f.fileFlags != fileFlags{}:
		return spec, usagef("--backup knows its storage and its key; the flags for those go with --file")
	case f.original && f.copy:
		return spec, usagef("give --original or --copy, not both")
	case f.original:
		spec.As = v1alpha1.RestoreAsOriginal
	case f.copy:
		spec.As = v1alpha1.RestoreAsCopy
	}
	return spec, nil
}

func (a *app) restore(ctx context.Context, name string, f restoreFlags) error {
	spec, err := f.spec(name)
	if err != nil {
		return err
	}
	var file backupFile
	if f.file != "" {
		if file, err = f.read(name); err != nil {
			return err
		}
		spec.Location = &file.location
	}
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	if err := c.requireBackup(ctx, spec.Backup); err != nil {
		return err
	}
	if spec.Overwrite, err = a.consent(ctx, c, f.yes); err != nil {
		return err
	}
	restore := &v1alpha1.VirtualClusterRestore{ObjectMeta: metav1.ObjectMeta{Namespace: c.key.Namespace, GenerateName: name + "-"}, Spec: spec}
	made, err := c.beginRestore(ctx, restore, file.secrets)
	if err == nil {
		_, err = fmt.Fprintf(a.Out, "virtualclusterrestore.kosmos.io/%s created\n", restore.Name)
	}
	if err == nil && f.wait {
		err = c.awaitRestore(ctx, restore, f.timeout)
	}
	if restore.UID == "" || restore.Status.Stage == v1alpha1.RestoreFailed && restore.Status.As == "" {
		// A wrong key must not stay for later backups to be made with, nor be in the way of the right one.
		for _, secret := range made {
			err = errors.Join(err, c.host.Undo(ctx, secret))
		}
	}
	return err
}

func (c *cluster) requireBackup(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	err := c.host.Get(ctx, client.ObjectKey{Namespace: c.key.Namespace, Name: name}, &v1alpha1.VirtualClusterBackup{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no VirtualClusterBackup %s in the namespace %s\n`kosmosctl backup list -n %[2]s` shows them; --file names a backup in its storage", name, c.key.Namespace)
	}
	return err
}

// consent returns the spec.overwrite for the cluster as it is now, which is empty if there is nothing to lose.
func (a *app) consent(ctx context.Context, c *cluster, yes bool) (string, error) {
	vc := &v1alpha1.VirtualCluster{}
	if err := c.host.Get(ctx, c.key, vc); err != nil || vc.DeletionTimestamp != nil || vc.Status.Pinned == nil && vc.Status.Restore == nil {
		return "", client.IgnoreNotFound(err)
	}
	if vc.Spec.DeletionProtection && vc.Status.Pinned != nil {
		return "", fmt.Errorf("the VirtualCluster %s has spec.deletionProtection, which also keeps its data from being replaced\n%s", c.key, c.liftProtection())
	}
	if yes || a.confirm(ctx, fmt.Sprintf("This stops the cluster %s and replaces all that it holds. Type its name to go on: ", c.key), c.key.Name) {
		return restoreplan.DataID(vc), nil
	}
	return "", errors.New("nothing was changed\nPass --yes to overwrite the cluster without being asked, or another NAME to make a copy")
}
