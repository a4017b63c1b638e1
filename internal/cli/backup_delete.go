package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *app) backupDeleteCommand() *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:               "delete NAME...",
		Short:             "Delete backups, with their files",
		Long:              `Delete backups from their storage, and then their objects. "kubectl delete vcbackup" leaves the file.`,
		Example:           `  kosmosctl backup delete demo-20300131-120000`,
		Args:              someNames,
		ValidArgsFunction: a.completeNames("virtualclusterbackups"),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.deleteBackups(cmd.Context(), args, f) },
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the files are gone")
	return cmd
}

func (a *app) deleteBackups(ctx context.Context, names []string, f waitFlags) error {
	records, err := a.backups(ctx, names...)
	if err != nil {
		return err
	}
	for _, b := range records {
		if err := client.IgnoreNotFound(b.annotate(ctx, v1alpha1.AnnotationDiscard, "true")); err != nil {
			return err
		}
	}
	var failures []error
	for _, b := range records {
		outcome := "is being deleted"
		if f.wait {
			switch err := b.await(ctx, f.timeout, "Deleting the file of "+b.Name, b.discarded); {
			case err != nil && ctx.Err() != nil:
				return err
			case err != nil:
				failures = append(failures, err)
				continue
			}
			outcome = "deleted"
		}
		fmt.Fprintf(a.Out, "%s/%s %s\n", backupResource, b.Name, outcome)
	}
	return errors.Join(failures...)
}

func (b *backupRecord) discarded(gone bool) (await.State, error) {
	ready := backupplan.Ready(b.VirtualClusterBackup)
	switch message := progress.OneLine(ready.Message); {
	case gone:
		return await.State{Done: true}, nil
	case ready.Reason == v1alpha1.ReasonDiscardFailed:
		return await.State{}, fmt.Errorf("the file of the backup %s cannot be deleted: %s", b.Name, message)
	case ready.Reason == v1alpha1.ReasonDiscarding:
		return await.State{Obstacle: message}, nil
	}
	return await.State{Obstacle: "the operator has not seen the request yet"}, nil
}
