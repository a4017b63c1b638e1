package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/cmd/get"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
)

const (
	clusterResource = "virtualclusters.kosmos.io"
	machineResource = "globalnodes.kosmos.io"
	memberResource  = "clusters.kosmos.io"
)

func (a *app) getCommand() *cobra.Command {
	opts := get.NewGetOptions("kosmosctl", a.IOStreams)
	var target string
	cmd := &cobra.Command{
		Use:   "get TYPE [NAME...]",
		Short: "Show clusters, machines or any other resource",
		Long: `Show resources of the host as kubectl does. The type "vc" means VirtualClusters and
"nodes" means the machines of the pool; the host's own Nodes are "nodes.v1.".
With --cluster it shows those of a member or a tenant, and "nodes" means Nodes.`,
		Example: `  kosmosctl get vc -A
  kosmosctl get vc demo -o yaml
  kosmosctl get nodes -o wide
  kosmosctl get pods -l kosmos.io/virtual-cluster=demo
  kosmosctl get clusters
  kosmosctl get pods -A --cluster east
  kosmosctl get kubeconfig demo`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("`kosmosctl get` needs a TYPE, such as vc, nodes or kubeconfig")
			}
			return nil
		},
		ValidArgsFunction: a.completeGet,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.get(cmd, opts, target, args) },
	}
	a.addClusterFlag(cmd, &target)
	a.addNamespaceFlag(cmd)
	addListFlags(cmd, opts)
	cmd.Flags().BoolVarP(&opts.AllNamespaces, "all-namespaces", "A", false, "List across all namespaces.")
	cmd.Flags().BoolVar(&opts.IgnoreNotFound, "ignore-not-found", false, "Print nothing, and succeed, if a named object does not exist.")
	cmd.AddCommand(a.getKubeconfigCommand(), a.getCredentialCommand())
	return cmd
}

func (a *app) nodeListCommand() *cobra.Command {
	opts := get.NewGetOptions("kosmosctl", a.IOStreams)
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the machines of the pool",
		Example: `  kosmosctl node list

  # With the reason why a machine cannot be lent
  kosmosctl node list -o wide`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.AllNamespaces = true // or an empty list would be blamed on the namespace
			return a.get(cmd, opts, "", []string{machineResource})
		},
	}
	addListFlags(cmd, opts)
	return cmd
}

func addListFlags(cmd *cobra.Command, opts *get.GetOptions) {
	opts.PrintFlags.AddFlags(cmd)
	cmdutil.AddLabelSelectorFlagVar(cmd, &opts.LabelSelector)
	cmd.Flags().StringVar(&opts.FieldSelector, "field-selector", "", "Selector on fields, such as metadata.name=demo.")
	cmd.Flags().BoolVarP(&opts.Watch, "watch", "w", false, "After listing, watch for changes.")
}

func (a *app) get(cmd *cobra.Command, opts *get.GetOptions, target string, args []string) error {
	ctx := cmd.Context()
	_, printErr := opts.PrintFlags.ToPrinter()
	if err := errors.Join(printErr, opts.Validate()); err != nil {
		return usageError{err}
	}
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return err
	}
	if target == "" {
		var ours bool
		if args, ours = qualify(args); ours {
			if err := h.RequireKubenest(); err != nil {
				return err
			}
		}
	}
	return a.asKubectl(ctx, h, target, func(factory cmdutil.Factory) error {
		if err := opts.Complete(factory, cmd, args); err != nil {
			return err
		}
		return opts.Run(factory, args)
	})
}

// qualify spells out Kubenest's types in TYPE[,TYPE] NAME... or TYPE/NAME..., and tells whether any needs a host.
func qualify(args []string) (_ []string, ours bool) {
	args = slices.Clone(args)
	for i, arg := range args {
		list, name, paired := strings.Cut(arg, "/")
		if i > 0 && !paired {
			continue
		}
		types := strings.Split(list, ",")
		for j, given := range types {
			if resource := ownResource(given); resource != "" {
				types[j], ours = resource, ours || resource != memberResource // A tenant may be a root.
			}
		}
		if args[i] = strings.Join(types, ","); paired {
			args[i] += "/" + name
		}
	}
	return args, ours
}

func ownResource(given string) string {
	switch strings.ToLower(given) {
	case "vc", "virtualcluster", "virtualclusters", clusterResource:
		return clusterResource
	case "node", "nodes", "globalnode", "globalnodes", machineResource:
		return machineResource
	case "cluster", "clusters", memberResource:
		return memberResource
	case "clusternode", "clusternodes":
		return "clusternodes.kosmos.io"
	case "nodeconfig", "nodeconfigs":
		return "nodeconfigs.kosmos.io"
	}
	return ""
}
