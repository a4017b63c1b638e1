package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/backupplan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/progress"
)

type backupListFlags struct {
	directFlags
	all    bool
	output outputFormat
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
	f.output.addTo(cmd)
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
	case f.output.structured():
		return f.output.write(a.Out, map[string]any{"files": files})
	case len(files) == 0:
		a.report.Printf("No backups found in the bucket %s.", f.s3.Bucket)
		return nil
	}
	return printFiles(a.Out, files, f.keyFile != "")
}

func (a *app) listBackups(ctx context.Context, cluster string, f backupListFlags) error {
	namespace, err := a.namespace()
	if err != nil {
		return err
	}
	h, err := a.connect(ctx)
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
	switch {
	case f.output.structured():
		return f.output.write(a.Out, map[string]any{"apiVersion": "v1", "kind": "List", "items": backups})
	case len(backups) == 0:
		a.report.Printf("No backups found%s.", where)
		return nil
	}
	return printBackups(a.Out, backups, f.all, f.output)
}

func printBackups(out io.Writer, backups []v1alpha1.VirtualClusterBackup, namespaces bool, output outputFormat) error {
	rows := [][]string{{"NAMESPACE", "NAME", "CLUSTER", "STATUS", "SIZE", "VERSION", "VERIFIED", "AGE", "MESSAGE"}}
	for i := range backups {
		backup, verified := &backups[i], ""
		if c := meta.FindStatusCondition(backup.Status.Conditions, v1alpha1.ConditionVerified); c != nil {
			verified = c.Reason
		}
		rows = append(rows, []string{
			backup.Namespace, backup.Name, backup.Spec.VirtualCluster, string(backup.Status.Phase), backup.Status.Size, backup.Status.KubernetesVersion,
			verified, duration.HumanDuration(time.Since(backup.CreationTimestamp.Time)), backupplan.Message(backup),
		})
	}
	for i := range rows {
		if output != "wide" {
			rows[i] = rows[i][:len(rows[i])-1]
		}
		if !namespaces {
			rows[i] = rows[i][1:]
		}
	}
	return printRows(out, rows)
}

// printRows takes cells that may come from a file.
func printRows(out io.Writer, rows [][]string) error {
	table := printers.GetNewTabWriter(out)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(progress.OneLine(row[i]), "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// outputFormat is the value of -o. Empty is a table.
type outputFormat string

func (o *outputFormat) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "One of: wide, json, yaml.")
	completeWith(cmd, "output", "wide", "json", "yaml")
}

func (o *outputFormat) Set(text string) error {
	if *o = outputFormat(text); text != "wide" && !o.structured() {
		return errors.New("must be wide, json or yaml")
	}
	return nil
}

func (o *outputFormat) String() string   { return string(*o) }
func (o *outputFormat) Type() string     { return "string" }
func (o *outputFormat) structured() bool { return *o == "json" || *o == "yaml" }

func (o *outputFormat) write(out io.Writer, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if text = append(text, '\n'); err == nil && *o == "yaml" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}
