package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubenest-io/kubenest/internal/cli/internal/fleet"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

type statusFlags struct {
	namespace string
	watch     bool
	output    listing.Format
}

func (a *app) statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the whole fleet at a glance, with what needs attention first",
		Long: `Show what needs attention, what is under way, and how many clusters and machines there are, as the
operator has reported it. The table names a few objects for each cause; the other formats have all.
It exits with 0 whatever it finds.`,
		Example: `  kosmosctl status
  kosmosctl status --watch
  kosmosctl status -n team-a -o wide`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context(), f) },
	}
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "Only the clusters, pools and claims of this namespace (default: all).")
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "Keep it up to date until interrupted.")
	addOutputFlag(cmd, &f.output)
	return cmd
}

func (a *app) status(ctx context.Context, f statusFlags) error {
	if f.namespace != "" {
		if err := checkNamespace(f.namespace); err != nil {
			return err
		}
	}
	h, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if f.watch {
		return fleet.Watch(ctx, h, f.namespace, a.showLive(f.output))
	}
	snapshot, err := fleet.Read(ctx, h, f.namespace)
	if err != nil {
		return err
	}
	return f.output.Write(a.Out, snapshot.SumUp(time.Now()))
}

func (a *app) showLive(format listing.Format) func(*fleet.Report, error) error {
	live := listing.NewLive(a.Out, format)
	var heard time.Time
	var warned bool
	return func(report *fleet.Report, stale error) error {
		if stale == nil {
			heard, warned = time.Now(), false
			return live.Show("As of "+heard.Format(time.TimeOnly), report)
		}
		news := "the host has not answered since " + heard.Format(time.TimeOnly) + ": " + firstLine(stale)
		if !warned && !live.Redraws() {
			a.report.Warnf("%s", news)
		}
		warned = true
		return live.Show("OUT OF DATE: "+news, report)
	}
}
