package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/agentpods"
	"github.com/kubenest-io/kubenest/pkg/cli/internal/host"
)

// installerFlags belong to the commands that run the installer's pods.
type installerFlags struct {
	namespace, image string
	timeout          time.Duration
}

func (a *app) addInstallerFlags(cmd *cobra.Command, f *installerFlags) {
	a.addSystemNamespaceFlag(cmd, &f.namespace)
	cmd.Flags().StringVar(&f.image, "image", "", "The installer's image (default: node-agent, with the operator's registry and tag).")
	addTimeoutFlag(cmd, &f.timeout, 3*time.Minute)
}

func (f installerFlags) check() error {
	if f.timeout > maxTokenTTL {
		return usagef("--timeout is at most 24h")
	}
	return checkNamespace(f.namespace)
}

func (a *app) installer(h *host.Host, f installerFlags) agentpods.Installer {
	return agentpods.Installer{Host: h, Report: a.report, OperatorNamespace: f.namespace, Image: f.image, Timeout: f.timeout}
}

type joinNodesFlags struct {
	installerFlags
	selector string
	all      bool
}

func (a *app) joinNodesCommand() *cobra.Command {
	var f joinNodesFlags
	cmd := &cobra.Command{
		Use:   "nodes (NAME... | -l SELECTOR | --all)",
		Short: "Install and enrol the node-agents of the host's Nodes, from here",
		Long: `Run a privileged pod on each Node that installs the node-agent and enrols it. The pods
have a namespace of their own, which is deleted afterwards. Repeating this upgrades the
agents to the operator's version, and keeps their settings.

--all and -l pass over control-plane Nodes and those that do not run Linux.`,
		Example: `  kosmosctl join nodes n2 n3
  kosmosctl join nodes -l pool=lendable
  kosmosctl join nodes --all`,
		ValidArgsFunction: a.completeMachines,
		RunE:              func(cmd *cobra.Command, names []string) error { return a.joinNodes(cmd, names, f) },
	}
	a.addInstallerFlags(cmd, &f.installerFlags)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Join the Nodes that match this label selector.")
	cmd.Flags().BoolVar(&f.all, "all", false, "Join every Node.")
	return cmd
}

func (f joinNodesFlags) parse(cmd *cobra.Command, names []string) (labels.Selector, error) {
	ways := []bool{len(names) > 0, strings.TrimSpace(f.selector) != "", f.all}
	if len(slices.DeleteFunc(ways, func(given bool) bool { return !given })) != 1 {
		return nil, usagef("`%s` takes exactly one of NAME..., -l and --all", cmd.CommandPath())
	}
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, usagef("--selector: %w", err)
	}
	if len(names) > 0 {
		err = someNames(cmd, names)
	}
	return selector, errors.Join(err, f.check())
}

func (a *app) joinNodes(cmd *cobra.Command, names []string, f joinNodesFlags) error {
	ctx := cmd.Context()
	selector, err := f.parse(cmd, names)
	if err != nil {
		return err
	}
	h, err := a.connect(ctx)
	if err != nil {
		return err
	}
	pin, err := agentCAPin(ctx, h, f.namespace)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		if names, err = a.selectWorkers(ctx, h, selector); err != nil {
			return err
		}
	}
	joined, err := a.installer(h, f.installerFlags).Install(ctx, pin, names)
	for _, name := range joined {
		fmt.Fprintln(a.Out, name, "has joined")
	}
	if err == nil {
		a.report.Printf("\nTo let clusters borrow them:\n\n  kosmosctl node free %s", strings.Join(joined, " "))
	}
	return err
}

func (a *app) selectWorkers(ctx context.Context, h *host.Host, selector labels.Selector) ([]string, error) {
	var nodes corev1.NodeList
	var machines v1alpha1.GlobalNodeList
	if err := errors.Join(h.List(ctx, &nodes, client.MatchingLabelsSelector{Selector: selector}), h.List(ctx, &machines)); err != nil {
		return nil, err
	}
	var names []string
	for _, node := range nodes.Items {
		if !metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") && node.Labels[corev1.LabelOSStable] == "linux" {
			names = append(names, node.Name)
		}
	}
	for _, machine := range machines.Items {
		if away(&machine) && selector.Matches(labels.Set(machine.Spec.Labels)) {
			a.report.Warnf("%s is away from the host and keeps the agent it has; repeat this when it is back", machine.Name)
			names = slices.DeleteFunc(names, func(name string) bool { return name == machine.NodeName() })
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no Linux worker of the host matches\n`kubectl get nodes --show-labels` lists the Nodes")
	}
	return names, nil
}

// away tells that a machine is lent, on its way, or held in no cluster.
func away(machine *v1alpha1.GlobalNode) bool {
	status := machine.Status
	return machine.Spec.ClaimRef != nil || status.Departure != nil || status.Location != "" && status.Location != v1alpha1.LocationHome
}
