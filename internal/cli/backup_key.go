package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupkey"
	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) backupKeyCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "key CLUSTER",
		Short: "Print or save the key that opens a cluster's backups",
		Long: `Print the key that opens a cluster's backups, also once the cluster is deleted. Keep it outside
the host, and apart from the backups: together they give everything in the cluster.`,
		Example:           `  kosmosctl backup key demo --file demo.key`,
		Args:              oneName,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.saveBackupKey(cmd.Context(), args[0], file) },
	}
	a.addNamespaceFlag(cmd)
	cmd.Flags().StringVar(&file, "file", "", "Write it to this new file, which only you can read.")
	return cmd
}

func (a *app) saveBackupKey(ctx context.Context, name, file string) error {
	c, err := a.cluster(ctx, name)
	if err != nil {
		return err
	}
	secretName, err := c.keySecret(ctx)
	if err != nil {
		return err
	}
	var secret corev1.Secret
	if err := c.host.Get(ctx, client.ObjectKey{Namespace: c.key.Namespace, Name: secretName}, &secret); client.IgnoreNotFound(err) != nil {
		return err
	} else if err != nil {
		return fmt.Errorf("there is no Secret %s in the namespace %s\nThe default key is made for the first backup: `kosmosctl backup create %s`", secretName, c.key.Namespace, c.args())
	}
	key := secret.Data[v1alpha1.BackupKeyKey]
	if _, err := backupkey.Parse(key); err != nil {
		return fmt.Errorf("the key in the Secret %s: %w", secretName, err)
	}
	if file == "" {
		_, err := a.Out.Write(key)
		return err
	}
	if err := writeKeyFile(file, key); err != nil {
		return err
	}
	a.report.Printf("%s holds the key of the Secret %s.", file, secretName)
	return nil
}

// keySecret goes by the newest backup once the cluster is gone.
func (c *cluster) keySecret(ctx context.Context) (string, error) {
	name := tenant.Names{Name: c.key.Name}.BackupKeySecret()
	var vc v1alpha1.VirtualCluster
	if err := c.host.Get(ctx, c.key, &vc); !apierrors.IsNotFound(err) {
		return cmp.Or(vc.Spec.Backup.KeySecret, name), err
	}
	stored, err := c.storedBackups(ctx)
	if len(stored) > 0 {
		name = stored[len(stored)-1].Status.Location.KeySecret
	}
	return name, err
}

// storedBackups returns those of clusters of this name, the oldest first.
func (c *cluster) storedBackups(ctx context.Context) (stored []*v1alpha1.VirtualClusterBackup, _ error) {
	var list v1alpha1.VirtualClusterBackupList
	err := c.host.List(ctx, &list, client.InNamespace(c.key.Namespace))
	for i := range list.Items {
		if backup := &list.Items[i]; backup.Spec.VirtualCluster == c.key.Name && backup.Stored() && !backup.Discarded() {
			stored = append(stored, backup)
		}
	}
	slices.SortFunc(stored, backupplan.ByAge)
	return stored, err
}

// writeKeyFile never replaces another key, which may be the only one for older backups.
func writeKeyFile(path string, key []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		if old, _ := os.ReadFile(path); bytes.Equal(old, key) {
			return nil
		}
		return fmt.Errorf("%s exists and holds something else, perhaps the key of older backups\nChoose another --file", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(key)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
