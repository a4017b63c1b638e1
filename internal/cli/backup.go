package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const backupResource = "virtualclusterbackup.kosmos.io"

func (a *app) backupCommand() *cobra.Command {
	return group("backup", "Take, list, verify and delete backups of clusters", `  kosmosctl backup create demo
  kosmosctl backup key demo --file demo.key
  kosmosctl backup list
  kosmosctl backup verify demo-20300131-120000`,
		a.backupCreateCommand(), a.backupListCommand(), a.backupVerifyCommand(), a.backupDeleteCommand(), a.backupKeyCommand())
}

// backupRecord is a VirtualClusterBackup that a command works on.
type backupRecord struct {
	host   *host.Host
	report *progress.Reporter
	// VirtualClusterBackup is as it was last read.
	*v1alpha1.VirtualClusterBackup
}

// backups fails unless all exist.
func (a *app) backups(ctx context.Context, names ...string) ([]*backupRecord, error) {
	h, namespace, err := a.connectIn(ctx)
	if err != nil {
		return nil, err
	}
	var records []*backupRecord
	for _, name := range names {
		b := &backupRecord{host: h, report: a.report, VirtualClusterBackup: &v1alpha1.VirtualClusterBackup{}}
		if err := h.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, b.VirtualClusterBackup); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("there is no VirtualClusterBackup %s in the namespace %s\n`kosmosctl backup list -A` lists them all", name, namespace)
		} else if err != nil {
			return nil, err
		}
		records = append(records, b)
	}
	return records, nil
}

func (b *backupRecord) annotate(ctx context.Context, key, value string) error {
	patch := client.MergeFrom(b.DeepCopy())
	if b.Annotations == nil {
		b.Annotations = map[string]string{}
	}
	b.Annotations[key] = value
	return b.host.Patch(ctx, b.VirtualClusterBackup, patch)
}

// await is one step of a command. look is told whether the object is gone.
func (b *backupRecord) await(ctx context.Context, timeout time.Duration, title string, look func(gone bool) (await.State, error)) error {
	ctx, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	key := client.ObjectKeyFromObject(b)
	err := b.report.Step(title, func() error {
		return await.Wait{
			For: "the backup " + key.String(), Sources: []await.Source{await.Named(&v1alpha1.VirtualClusterBackupList{}, key)}, Notify: b.report.Note,
			Look: func(ctx context.Context) (await.State, error) {
				now := &v1alpha1.VirtualClusterBackup{}
				if err := b.host.Get(ctx, key, now); client.IgnoreNotFound(err) != nil {
					return await.State{}, err
				}
				if now.UID != b.UID {
					return look(true)
				}
				b.VirtualClusterBackup = now
				return look(false)
			},
		}.Run(ctx, b.host)
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w\nThe operator carries on; follow it with `kosmosctl backup list -n %s -o wide`", err, key.Namespace)
	}
	return err
}

func (b *backupRecord) deletedMeanwhile() error {
	return fmt.Errorf("the VirtualClusterBackup %s/%s has been deleted", b.Namespace, b.Name)
}
