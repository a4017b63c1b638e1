package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/get"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/kubenest-io/kubenest/pkg/cli/internal/host"
)

const (
	clusterResource = "virtualclusters.kosmos.io"
	machineResource = "globalnodes.kosmos.io"
)

func (a *app) getCommand() *cobra.Command {
	opts := get.NewGetOptions("kosmosctl", a.IOStreams)
	cmd := &cobra.Command{
		Use:   "get TYPE [NAME...]",
		Short: "Show clusters, machines or any other resource of the host",
		Long: `Show resources of the host as kubectl does. The type "vc" means VirtualClusters and
"nodes" means the machines of the pool; the host's own Nodes are "nodes.v1.".`,
		Example: `  kosmosctl get vc -A
  kosmosctl get vc demo -o yaml
  kosmosctl get nodes -o wide
  kosmosctl get pods -l kosmos.io/virtual-cluster=demo
  kosmosctl get kubeconfig demo`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("`kosmosctl get` needs a TYPE, such as vc, nodes or kubeconfig")
			}
			return nil
		},
		ValidArgsFunction: a.completeGet,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.get(cmd, opts, args) },
	}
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
			return a.get(cmd, opts, []string{machineResource})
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

func (a *app) get(cmd *cobra.Command, opts *get.GetOptions, args []string) error {
	ctx := cmd.Context()
	_, printErr := opts.PrintFlags.ToPrinter()
	if err := errors.Join(printErr, opts.Validate()); err != nil {
		return usageError{err}
	}
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return err
	}
	args, ours := qualify(args)
	if ours {
		if err := h.RequireKubenest(); err != nil {
			return err
		}
	}

	a.kubeconfig.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.WarningHandler = rest.NewWarningWriter(a.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interruptible(ctx, next) })
		return config
	}
	factory := cmdutil.NewFactory(a.kubeconfig)
	if err := opts.Complete(factory, cmd, args); err != nil {
		return err
	}
	err = opts.Run(factory, args)
	if several, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		return errors.Join(utilerrors.Flatten(several).Errors()...) // which, unlike an Aggregate, lets explain see its parts
	}
	return err
}

// qualify spells out Kubenest's types in TYPE[,TYPE] NAME... or TYPE/NAME..., and tells whether there were any.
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
				types[j], ours = resource, true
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
	}
	return ""
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// interruptible ends requests when ctx does, since kubectl's get takes no context.
func interruptible(ctx context.Context, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		requestCtx, cancel := context.WithCancel(request.Context())
		context.AfterFunc(ctx, cancel)
		return next.RoundTrip(request.WithContext(requestCtx))
	})
}
