package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/bundle"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
)

// shownGaps is how many of a bundle's are repeated on the terminal.
const shownGaps = 5

type bundleFlags struct {
	file, maxSize  string
	since, timeout time.Duration
}

func (a *app) supportBundleCommand() *cobra.Command {
	var f bundleFlags
	cmd := &cobra.Command{
		Use:   "support-bundle [NAME...]",
		Short: "Collect objects, events and logs in one file, with secrets left out",
		Long: fmt.Sprintf(`Collect Kubenest's objects and events, and the pods and logs of the operator and of the named clusters,
in a tar.gz, and print its path. Without a NAME it takes up to %d clusters, those that need attention first.

It holds no Secret, and takes out what may be one elsewhere; look through it before you pass it on.
What cannot be read, or does not fit, is listed in its %s and does not fail the command.`, bundle.MaxClusters, bundle.Index),
		Example: `  kosmosctl support-bundle
  kosmosctl support-bundle demo -n team-a --since 1h --file demo.tar.gz`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > bundle.MaxClusters {
				return usagef("`%s` takes at most %d NAMEs", cmd.CommandPath(), bundle.MaxClusters)
			} else if len(args) == 0 {
				return nil
			}
			return someNames(cmd, args)
		},
		ValidArgsFunction: a.completeClusters,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.supportBundle(cmd.Context(), args, f) },
	}
	a.addNamespaceFlag(cmd)
	flags := cmd.Flags()
	flags.Lookup("namespace").Usage = "Only this namespace's objects (default: all, or with a NAME the kubeconfig's)."
	flags.StringVar(&f.file, "file", "", "Write to this new file (default: kubenest-support-TIME.tar.gz).")
	flags.StringVar(&f.maxSize, "max-size", "64Mi", "The most that it holds, before compression; at least 1Mi.")
	flags.Var((*positiveDuration)(&f.since), "since", "Leave out log lines older than this, such as 1h.")
	addTimeoutFlag(cmd, &f.timeout, 5*time.Minute, "all parts, before the rest is left out")
	return cmd
}

func (a *app) supportBundle(ctx context.Context, names []string, f bundleFlags) error {
	size, err := resource.ParseQuantity(f.maxSize)
	if err != nil || size.CmpInt64(bundle.MinSize) < 0 || size.CmpInt64(1<<40) > 0 {
		return usagef("--max-size is a size from 1Mi to 1Ti, such as 200Mi")
	}
	options := bundle.Options{Since: f.since, MaxSize: size.Value()}
	if len(names) > 0 || *a.kubeconfig.Namespace != "" {
		if options.Namespace, err = a.namespace(); err != nil {
			return err
		}
	}
	h, err := a.connect(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		vc, err := (&cluster{host: h, key: client.ObjectKey{Namespace: options.Namespace, Name: name}}).get(ctx)
		if err != nil {
			return err
		}
		options.Clusters = append(options.Clusters, vc)
	}
	path := cmp.Or(f.file, time.Now().UTC().Format("kubenest-support-20060102-150405.tar.gz"))
	summary, err := a.writeBundle(ctx, h, path, f.timeout, options)
	if err != nil {
		return err
	}
	for _, gap := range summary.Gaps[:min(len(summary.Gaps), shownGaps)] {
		a.report.Warnf("%s", gap)
	}
	a.report.Printf("It has %d files, and its %s tells of %d gaps. Look through it before you pass it on.", summary.Files, bundle.Index, len(summary.Gaps))
	_, err = fmt.Fprintln(a.Out, path)
	return err
}

// writeBundle leaves a whole file or none.
func (a *app) writeBundle(ctx context.Context, h *host.Host, path string, timeout time.Duration, options bundle.Options) (bundle.Summary, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return bundle.Summary{}, fmt.Errorf("%w\nChoose another --file", err)
	}
	bounded, cancel := await.WithTimeout(ctx, timeout)
	defer cancel()
	summary, err := bundle.Write(bounded, file, h, a.report, options)
	if err = errors.Join(err, file.Close(), ctx.Err()); err != nil {
		return summary, errors.Join(err, os.Remove(path))
	}
	return summary, nil
}
