package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubenest-io/kubenest/internal/cli/internal/analysis"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/listing"
)

const forNoPods = "is not needed: this command only reads; leave it out"

// kosmosAnalysisFlags are those of Kosmos's analysis that have no meaning here, and why.
var kosmosAnalysisFlags = map[string]string{
	"namespace": forNoPods, "image-repository": forNoPods, "port": forNoPods, "pod-wait-time": forNoPods,
	"gen-graph": "is not supported; use -o json", "gen-path": "is not supported; use -o json",
}

type analysisFlags struct {
	name, kubeconfig, context string
	output                    listing.Format
	link                      linkFlags
}

func (a *app) analysisCommand() *cobra.Command {
	var f analysisFlags
	cmd := &cobra.Command{
		Use:   "cluster --kubeconfig FILE",
		Short: "Report a cluster's network settings, and whether it can be linked",
		Long: `Read a cluster's ranges, network plugin and nodes, and compare them with those of the root's linked
clusters, as "join cluster --enable-link" with the same flags would. It changes nothing, and exits
with 1 if the cluster could not be linked. Without a root it reports on the cluster alone.`,
		Example:           "  kosmosctl analysis cluster --kubeconfig east.kubeconfig\n  kosmosctl analysis cluster --kubeconfig east.kubeconfig --global-cidr 10.244.0.0/16=10.20.0.0/16",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.analyse(cmd.Context(), f, cmd.Flags()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "candidate", "What to call the cluster.")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "Kubeconfig of the cluster.")
	flags.StringVar(&f.context, "context", "", "Context of the cluster.")
	a.addRootFlags(flags)
	addOutputFlag(cmd, &f.output)
	f.link.addTo(cmd, "the cluster")
	for name := range kosmosAnalysisFlags {
		flags.StringP(name, map[string]string{"namespace": "n", "image-repository": "r", "pod-wait-time": "w"}[name], "", "")
		flags.Lookup(name).Hidden = true
	}
	flags.Lookup("gen-graph").NoOptDefVal = "true"
	return group("analysis", "Report on a cluster before it joins", cmd.Example, cmd)
}

func (a *app) analyse(ctx context.Context, f analysisFlags, flags *pflag.FlagSet) error {
	edit, err := f.link.edit(flags)
	if err := errors.Join(err, refuseFlags(flags, kosmosAnalysisFlags), memberFlags{name: f.name}.check()); err != nil {
		return err
	}
	cluster, err := a.connectOther(ctx, host.Choice{Role: "cluster", Flags: "--"}, f.kubeconfig, f.context)
	if err != nil {
		return err
	}
	root, err := rootChoice.Connect(ctx, a.kubeconfig)
	if err == nil {
		err = root.RequireKubenest()
	}
	if err != nil && (flags.Changed("host-kubeconfig") || flags.Changed("host-context")) {
		return err
	} else if err != nil {
		root = nil
		a.report.Warnf("it is not compared with a root's clusters: %s", firstLine(err))
	}
	report, err := analysis.Run(ctx, cluster, root, f.name, edit)
	if err != nil {
		return err
	}
	if err := f.output.Write(a.Out, report); err != nil || report.Refusal == "" {
		return err
	}
	return fmt.Errorf("%s cannot be linked as it is", report.Name)
}
