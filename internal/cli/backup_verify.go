package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubenest-io/kubenest/internal/archive"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type backupVerifyFlags struct {
	waitFlags
	directFlags
	file   string
	output listing.Format
}

func (a *app) backupVerifyCommand() *cobra.Command {
	var f backupVerifyFlags
	cmd := &cobra.Command{
		Use:   "verify {NAME | --file FILE --key-file FILE}",
		Short: "Read a backup to its end, and check it",
		Long: `Check that a backup opens with its key, and that all of it matches its checksums. With a NAME
a Job in the host does that, and the outcome is recorded. With --file it is done here, and
needs no host.`,
		Example: `  kosmosctl backup verify demo-20300131-120000
  kosmosctl backup verify --file backup.tar.age --key-file demo.key
  kosmosctl backup verify --endpoint https://s3.example.com --bucket backups --credentials-file s3.env \
    --file default/demo/20300131T120000Z-0f3c9a1e.tar.age --key-file demo.key`,
		ValidArgsFunction: firstArgument(a.completeNames("virtualclusterbackups")),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && f.file != "" && f.keyFile != "":
				return a.verifyFile(cmd.Context(), f)
			case len(args) == 0 || f.file != "" || f.directFlags != directFlags{}:
				return usagef("`%s` takes either a NAME, or --file and --key-file", cmd.CommandPath())
			}
			if err := oneName(cmd, args); err != nil {
				return err
			}
			return a.verifyBackup(cmd.Context(), args[0], f)
		},
	}
	a.addNamespaceFlag(cmd)
	f.waitFlags.addTo(cmd, "the host has read the backup")
	f.directFlags.addTo(cmd)
	addOutputFlag(cmd, &f.output)
	cmd.Flags().StringVar(&f.file, "file", "", "A backup on this computer, or with --bucket its path below --prefix.")
	return cmd
}

func verifyRequest() string { return time.Now().UTC().Format(time.RFC3339) + "-" + rand.Text()[:6] }

func (a *app) verifyBackup(ctx context.Context, name string, f backupVerifyFlags) error {
	records, err := a.backups(ctx, name)
	if err != nil {
		return err
	}
	b := records[0]
	if err := b.annotate(ctx, v1alpha1.AnnotationVerify, verifyRequest()); err != nil {
		return err
	}
	if f.wait {
		if err := b.awaitVerified(ctx, f.timeout); err != nil {
			return err
		}
	}
	b.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualClusterBackup"))
	b.ManagedFields = nil
	return f.output.Write(a.Out, oneBackup{*b.VirtualClusterBackup})
}

type oneBackup struct{ v1alpha1.VirtualClusterBackup }

func (b oneBackup) Print(out io.Writer, wide bool) error {
	return backupList{Items: []v1alpha1.VirtualClusterBackup{b.VirtualClusterBackup}}.Print(out, wide)
}

// awaitVerified also accepts the answer to a request that has taken the place of its own.
func (b *backupRecord) awaitVerified(ctx context.Context, timeout time.Duration) error {
	return b.await(ctx, timeout, "Verifying the backup "+b.Name, func(gone bool) (await.State, error) {
		verified := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionVerified)
		switch request := b.Annotations[v1alpha1.AnnotationVerify]; {
		case gone || b.Discarded():
			return await.State{}, b.deletedMeanwhile()
		case request == "":
			return await.State{}, errors.New("the request has been withdrawn")
		case !b.Ended():
			return await.State{Obstacle: "it is not stored yet"}, nil
		case verified != nil && verified.Reason == v1alpha1.ReasonVerifying:
			return await.State{Obstacle: progress.OneLine(verified.Message)}, nil
		case verified == nil || b.Status.Verification.Request != request:
			return await.State{Obstacle: "the operator has not seen the request yet"}, nil
		case verified.Status != metav1.ConditionTrue:
			return await.State{}, fmt.Errorf("the backup %s is not verified (%s): %s", b.Name, verified.Reason, progress.OneLine(verified.Message))
		}
		return await.State{Done: true}, nil
	})
}

func (a *app) verifyFile(ctx context.Context, f backupVerifyFlags) error {
	keys, err := f.keys()
	if err != nil {
		return err
	}
	file, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	var report archive.Report
	if err := a.report.Step("Reading the backup", func() error {
		report, err = archive.Verify(file, keys)
		return errors.Join(ctx.Err(), err)
	}); err != nil {
		return err
	}
	return f.output.Write(a.Out, storedFile{File: f.file, Bytes: report.Bytes, SHA256: report.SHA256, Backup: report.Manifest.Summary})
}

func (f backupVerifyFlags) open(ctx context.Context) (io.ReadCloser, error) {
	if !f.inBucket() {
		return os.Open(f.file)
	}
	bucket, err := f.openBucket()
	if err != nil {
		return nil, err
	}
	return bucket.Open(ctx, f.file)
}
