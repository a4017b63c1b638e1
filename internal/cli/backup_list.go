package cli

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type backupListFlags struct {
	directFlags
	all    bool
	output listing.Format
}

func (a *app) backupListCommand() *cobra.Command {
	var f backupListFlags
	cmd := &cobra.Command{
		Use:     "list [CLUSTER]",
		Aliases: []string{"ls"},
		Short:   "List the backups that the host knows, or those in a bucket",
		Long: `List backups, the oldest first. With --endpoint and --bucket it lists a bucket from this
computer, and needs no host; --key-file then shows what each file holds.`,
		Example: `  kosmosctl backup list demo
  kosmosctl backup list -A -o wide

  # After the host is lost
  kosmosctl backup list --endpoint https://s3.example.com --bucket backups --credentials-file s3.env --key-file demo.key`,
		ValidArgsFunction: firstArgument(a.completeClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if err := oneName(cmd, args); err != nil {
					return err
				}
			}
			if f.directFlags != (directFlags{}) {
				return a.listFiles(cmd.Context(), cmp.Or(args...), f)
			}
			return a.listBackups(cmd.Context(), cmp.Or(args...), f)
		},
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd)
	addOutputFlag(cmd, &f.output)
	cmd.Flags().BoolVarP(&f.all, "all-namespaces", "A", false, "List across all namespaces, as is the default for a bucket.")
	return cmd
}

func (a *app) listFiles(ctx context.Context, cluster string, f backupListFlags) error {
	namespace := *a.kubeconfig.Namespace
	if f.all {
		namespace = ""
	}
	files, err := f.listBucket(ctx, namespace, cluster)
	switch {
	case err != nil:
		return err
	case len(files) == 0 && !f.output.Structured():
		a.report.Printf("No backups found in the bucket %s.", f.s3.Bucket)
		return nil
	}
	return f.output.Write(a.Out, storedFiles{Files: files, opened: f.keyFile != ""})
}

func (a *app) listBackups(ctx context.Context, cluster string, f backupListFlags) error {
	h, namespace, err := a.connectIn(ctx)
	if err != nil {
		return err
	}
	where := " in the namespace " + namespace
	if f.all {
		namespace, where = "", ""
	}
	var list v1alpha1.VirtualClusterBackupList
	if err := h.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return err
	}
	backups := []v1alpha1.VirtualClusterBackup{}
	for _, backup := range list.Items {
		if cluster == "" || backup.Spec.VirtualCluster == cluster {
			backup.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualClusterBackup"))
			backup.ManagedFields = nil
			backups = append(backups, backup)
		}
	}
	slices.SortFunc(backups, func(x, y v1alpha1.VirtualClusterBackup) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), backupplan.ByAge(&x, &y))
	})
	if len(backups) == 0 && !f.output.Structured() {
		a.report.Printf("No backups found%s.", where)
		return nil
	}
	return f.output.Write(a.Out, backupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: backups, namespaces: f.all})
}

// backupList has the shape of kubectl's lists.
type backupList struct {
	metav1.TypeMeta
	Items []v1alpha1.VirtualClusterBackup `json:"items"`
	// namespaces asks for a column of them.
	namespaces bool
}

func (l backupList) Print(out io.Writer, wide bool) error {
	page, first := listing.NewPage(out, wide), 1
	if l.namespaces {
		first = 0
	}
	page.WideSection(1, []string{"NAMESPACE", "NAME", "CLUSTER", "STATUS", "SIZE", "VERSION", "VERIFIED", "AGE", "MESSAGE"}[first:]...)
	for i := range l.Items {
		backup, verified := &l.Items[i], ""
		if c := meta.FindStatusCondition(backup.Status.Conditions, v1alpha1.ConditionVerified); c != nil {
			verified = c.Reason
		}
		page.Row([]string{
			backup.Namespace, backup.Name, backup.Spec.VirtualCluster, string(backup.Status.Phase), backup.Status.Size, backup.Status.KubernetesVersion,
			verified, listing.Age(backup.CreationTimestamp.Time), backupplan.Message(backup),
		}[first:]...)
	}
	return page.Flush()
}
