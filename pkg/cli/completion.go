package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/host"
)

// completionTimeout keeps a dead host from freezing the shell.
const completionTimeout = 5 * time.Second

func completionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for " + strings.Join(shells, ", "),
		Example: `  source <(kosmosctl completion bash)
  kosmosctl completion zsh > "${fpath[1]}/_kosmosctl"
  kosmosctl completion fish | source`,
		ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch strings.Join(args, " ") {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			}
			return usagef("SHELL must be one of: %s", strings.Join(shells, ", "))
		},
	}
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

func (a *app) completeClusters(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames("virtualclusters")(cmd, args, prefix)
}

func (a *app) completeNames(resource string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return matching(a.names(cmd.Context(), v1alpha1.GroupVersion.WithResource(resource)), args, prefix)
	}
}

func (a *app) completeMachines(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames("globalnodes")(cmd, args, prefix)
}

func (a *app) completeMembers(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames("clusters")(cmd, nil, prefix)
}

func (a *app) completeTargets(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	members, directive := a.completeMembers(cmd, nil, prefix)
	tenants, _ := a.completeClusters(cmd, nil, prefix)
	return append(members, tenants...), directive
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return matching(a.names(cmd.Context(), corev1.SchemeGroupVersion.WithResource("namespaces")), nil, prefix)
}

func (a *app) completeContexts(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	raw, err := a.kubeconfig.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return matching(slices.Sorted(maps.Keys(raw.Contexts)), nil, prefix)
}

func (a *app) completeGet(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return matching([]string{"vc", "nodes"}, nil, prefix)
	}
	qualified, _ := qualify(args)
	return matching(a.names(cmd.Context(), schema.ParseGroupResource(qualified[0]).WithVersion("")), args[1:], prefix)
}

// names lists objects for completion, where a failure can only mean no suggestions.
func (a *app) names(ctx context.Context, resource schema.GroupVersionResource) []string {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	h, err := host.Connect(ctx, a.kubeconfig)
	if err != nil {
		return nil
	}
	kind, err := h.RESTMapper().KindFor(resource)
	if err != nil {
		return nil
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := h.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}

func matching(choices, taken []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(choices, func(choice string) bool {
		return !strings.HasPrefix(choice, prefix) || slices.Contains(taken, choice)
	}), cobra.ShellCompDirectiveNoFileComp
}
