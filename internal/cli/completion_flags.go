package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	completeFlag(cmd, flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// completeFlag hides the arguments from complete, which would not offer their names again.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return complete(cmd, nil, prefix)
	}))
}

// completeFlags gives each flag that has no completion of its own the one that goes with its name.
func (a *app) completeFlags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if _, has := cmd.GetFlagCompletionFunc(flag.Name); !has && flag.NoOptDefVal == "" && !namesFile(flag.Name) {
			completeFlag(cmd, flag.Name, a.completionOf(flag.Name))
		}
	})
	for _, child := range cmd.Commands() {
		a.completeFlags(child)
	}
}

// namesFile tells that the shell's own completion is right.
func namesFile(flag string) bool {
	return slices.ContainsFunc([]string{"file", "config", "binary", "list", "artifact", "output"}, func(ending string) bool { return strings.HasSuffix(flag, ending) })
}

func (a *app) completionOf(flag string) cobra.CompletionFunc {
	switch flag {
	case "namespace":
		return a.completeIn(a.inTarget, "namespaces")
	case "cluster":
		return both(a.completeNames("clusters"), a.completeQualified("virtualclusters"))
	case "virtual-cluster":
		return a.completeQualified("virtualclusters")
	case "host", "to", "to-leafcluster":
		return a.completeNames("clusters")
	case "backup":
		return a.completeNames("virtualclusterbackups")
	case "cloud-account":
		return a.completeNames("cloudaccounts")
	case "datastore":
		return a.completeNames("datastores")
	case "volume-claim":
		return a.completeIn(a.inRoot, "persistentvolumeclaims")
	case "src-node", "dst-node":
		return a.completeIn(a.inEnd(strings.TrimSuffix(flag, "node")), "nodes")
	case "addressing":
		return cobra.FixedCompletions(addressings, cobra.ShellCompDirectiveNoFileComp)
	}
	if prefix, found := strings.CutSuffix(flag, "context"); found {
		return completeContexts(prefix)
	}
	if strings.HasSuffix(flag, "-secret") {
		return a.completeIn(a.inRoot, "secrets")
	}
	return cobra.NoFileCompletions
}
