package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// completionTimeout keeps a dead host from freezing the shell.
const completionTimeout = 5 * time.Second

// opener connects to the cluster in which a command line's names are.
type opener func(context.Context, *cobra.Command) (*host.Host, error)

func flagValue(cmd *cobra.Command, name string) string {
	if flag := cmd.Flag(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

func (a *app) inRoot(ctx context.Context, _ *cobra.Command) (*host.Host, error) {
	return host.Connect(ctx, a.kubeconfig)
}

// chosenBy returns the cluster of the flags PREFIXkubeconfig and PREFIXcontext.
func chosenBy(cmd *cobra.Command, prefix string) *genericclioptions.ConfigFlags {
	return &genericclioptions.ConfigFlags{KubeConfig: new(flagValue(cmd, prefix+"kubeconfig")), Context: new(flagValue(cmd, prefix+"context"))}
}

// inEnd is for the source or the destination of `check`.
func (a *app) inEnd(prefix string) opener {
	return func(ctx context.Context, cmd *cobra.Command) (*host.Host, error) {
		if end := chosenBy(cmd, prefix); *end.KubeConfig+*end.Context != "" {
			return host.Connect(ctx, end)
		}
		return a.inRoot(ctx, cmd)
	}
}

// inTarget follows --cluster, and the --kubeconfig that names a member.
func (a *app) inTarget(ctx context.Context, cmd *cobra.Command) (*host.Host, error) {
	if cmd.Flag("host-kubeconfig") != nil {
		return host.Connect(ctx, chosenBy(cmd, ""))
	}
	root, err := a.inRoot(ctx, cmd)
	name := flagValue(cmd, "cluster")
	if err != nil || name == "" || name == v1alpha1.RootCluster {
		return root, err
	}
	target, err := a.findTarget(ctx, root, name)
	if err != nil {
		return nil, err
	}
	return host.Open(ctx, target.Config)
}

// suggest offers what find returns. A failure can only mean no suggestions.
func suggest(open opener, find func(context.Context, *cobra.Command, *host.Host) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, taken []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		h, err := open(ctx, cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return matching(find(ctx, cmd, h), taken, prefix)
	}
}

func matching(choices, taken []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(choices, func(choice string) bool {
		return !strings.HasPrefix(choice, prefix) || slices.Contains(taken, choice)
	}), cobra.ShellCompDirectiveNoFileComp
}

// metadataOf takes a resource as kubectl does. It never fetches more, so no Secret's content.
func metadataOf(ctx context.Context, h *host.Host, resource, namespace string) []metav1.PartialObjectMetadata {
	mapper := h.RESTMapper()
	versioned, unversioned := schema.ParseResourceArg(resource)
	kind, err := mapper.KindFor(*cmp.Or(versioned, new(unversioned.WithVersion(""))))
	if err != nil {
		// Short names, and groups that the name leaves out, cost a whole discovery.
		groups, _ := restmapper.GetAPIGroupResourcesWithContext(ctx, h.Discovery)
		kind, err = restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), h.Discovery, nil).KindFor(unversioned.WithVersion(""))
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil || h.List(ctx, &list, client.InNamespace(namespace)) != nil {
		return nil
	}
	return list.Items
}

func (a *app) namespaceToComplete(cmd *cobra.Command) string {
	if flagValue(cmd, "cluster") != "" {
		return cmp.Or(flagValue(cmd, "namespace"), metav1.NamespaceDefault)
	}
	current, _ := a.namespace()
	return cmp.Or(flagValue(cmd, "namespace"), current, metav1.NamespaceDefault)
}

func (a *app) completeIn(open opener, resource string) cobra.CompletionFunc {
	return suggest(open, func(ctx context.Context, cmd *cobra.Command, h *host.Host) (names []string) {
		for _, object := range metadataOf(ctx, h, resource, a.namespaceToComplete(cmd)) {
			names = append(names, object.Name)
		}
		return names
	})
}

func ownKind(resource string) string {
	return resource + "." + v1alpha1.GroupVersion.Version + "." + v1alpha1.GroupVersion.Group
}

// completeNames takes one of Kubenest's resources.
func (a *app) completeNames(resource string) cobra.CompletionFunc {
	return a.completeIn(a.inRoot, ownKind(resource))
}

// completeQualified offers NAMESPACE/NAME.
func (a *app) completeQualified(resource string) cobra.CompletionFunc {
	return suggest(a.inRoot, func(ctx context.Context, _ *cobra.Command, h *host.Host) (names []string) {
		for _, object := range metadataOf(ctx, h, ownKind(resource), metav1.NamespaceAll) {
			names = append(names, object.Namespace+"/"+object.Name)
		}
		return names
	})
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

func both(first, second cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		some, directive := first(cmd, args, prefix)
		more, _ := second(cmd, args, prefix)
		return append(some, more...), directive
	}
}

func (a *app) completeClusters(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames("virtualclusters")(cmd, args, prefix)
}

func (a *app) completeMachines(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeNames("globalnodes")(cmd, args, prefix)
}

func completeContexts(flagPrefix string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		raw, _ := chosenBy(cmd, flagPrefix).ToRawKubeConfigLoader().RawConfig()
		return matching(slices.Sorted(maps.Keys(raw.Contexts)), nil, prefix)
	}
}

func (a *app) completeGet(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		types, directive := suggest(a.inTarget, resourceNames)(cmd, nil, prefix)
		own, _ := matching([]string{"vc", "nodes"}, types, prefix)
		return append(own, types...), directive
	}
	if flagValue(cmd, "cluster") == "" {
		args, _ = qualify(args)
	}
	return a.completeIn(a.inTarget, args[0])(cmd, args[1:], prefix)
}

func resourceNames(ctx context.Context, _ *cobra.Command, h *host.Host) (names []string) {
	groups, _ := h.Discovery.ServerPreferredResourcesWithContext(ctx) // It returns the groups that have answered.
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if slices.Contains(resource.Verbs, "list") {
				names = append(names, resource.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *app) completeLogs(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return a.completeContainers(cmd, args, prefix)
	}
	return firstArgument(a.completeIn(a.inTarget, "pods"))(cmd, args, prefix)
}

func (a *app) completeContainers(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return suggest(a.inTarget, func(ctx context.Context, _ *cobra.Command, h *host.Host) (names []string) {
		var pod corev1.Pod
		if len(args) > 0 && h.Get(ctx, client.ObjectKey{Namespace: a.namespaceToComplete(cmd), Name: args[0]}, &pod) == nil {
			for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				names = append(names, container.Name)
			}
		}
		return names
	})(cmd, nil, prefix)
}
