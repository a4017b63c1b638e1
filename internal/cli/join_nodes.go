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

	"github.com/kubenest-io/kubenest/internal/cli/internal/agentpods"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// installerFlags belong to the commands that run the installer's pods.
type installerFlags struct {
	namespace, image                string
	memberKubeconfig, memberContext string
	timeout                         time.Duration
}

func (a *app) addInstallerFlags(cmd *cobra.Command, f *installerFlags) {
	a.addSystemNamespaceFlag(cmd, &f.namespace)
	cmd.Flags().StringVar(&f.image, "image", "", "The installer's image (default: node-agent, with the operator's registry and tag).")
	cmd.Flags().StringVar(&f.memberKubeconfig, "member-kubeconfig", "", "Kubeconfig of an admin of the member that the machines belong to, if they are not the host's.")
	cmd.Flags().StringVar(&f.memberContext, "member-context", "", "Context of the member.")
	addTimeoutFlag(cmd, &f.timeout, 3*time.Minute, "the installer's pods")
}

func (f installerFlags) check() error {
	if f.timeout > maxTokenTTL {
		return usagef("--timeout is at most 24h")
	}
	return checkNamespace(f.namespace)
}

func (a *app) installer(ctx context.Context, h *host.Host, f installerFlags) (agentpods.Installer, error) {
	installer := agentpods.Installer{Host: h, Home: h, Report: a.report, OperatorNamespace: f.namespace, Image: f.image, Timeout: f.timeout}
	if f.memberKubeconfig == "" && f.memberContext == "" {
		return installer, nil
	}
	home, cluster, err := a.findLender(ctx, h, f)
	if err != nil {
		return installer, err
	}
	installer.Home, installer.HomeName, installer.Repository = home, cluster.Name, cluster.Spec.ImageRepository
	return installer, nil
}

// findLender connects to a member, and recognises its Cluster by the member's own identity.
func (a *app) findLender(ctx context.Context, h *host.Host, f installerFlags) (*host.Host, *v1alpha1.Cluster, error) {
	home, err := a.connectOther(ctx, host.Choice{Role: "member", Flags: "--member-"}, f.memberKubeconfig, f.memberContext)
	if err != nil {
		return nil, nil, err
	}
	id, err := home.ID(ctx)
	var clusters v1alpha1.ClusterList
	if err := errors.Join(err, h.List(ctx, &clusters)); err != nil {
		return nil, nil, err
	}
	for i := range clusters.Items {
		if cluster := &clusters.Items[i]; cluster.Status.ClusterID == id && cluster.Spec.HostOptions.Machines && !cluster.IsRoot() {
			return home, cluster, nil
		}
	}
	return nil, nil, errors.New("no Cluster with spec.hostOptions.machines stands for the member that the flags name\nSee `kosmosctl join cluster --help`")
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
  kosmosctl join nodes --all

  # The workers of a joined cluster
  kosmosctl join nodes --all --member-kubeconfig east.kubeconfig`,
		ValidArgsFunction: a.completeMachines,
		RunE:              func(cmd *cobra.Command, names []string) error { return a.joinNodes(cmd, names, f) },
	}
	a.addInstallerFlags(cmd, &f.installerFlags)
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Join the Nodes that match this label selector.")
	cmd.Flags().BoolVar(&f.all, "all", false, "Join every Linux Node that is not of the control plane.")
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
	installer, err := a.installer(ctx, h, f.installerFlags)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		if names, err = a.selectWorkers(ctx, installer, selector); err != nil {
			return err
		}
	}
	joined, err := installer.Install(ctx, pin, names)
	for _, name := range joined {
		fmt.Fprintln(a.Out, name, "has joined")
	}
	if err == nil {
		a.report.Printf("\nTo let clusters borrow them:\n\n  kosmosctl node free %s", strings.Join(joined, " "))
	}
	return err
}

// selectWorkers returns the names of GlobalNodes.
func (a *app) selectWorkers(ctx context.Context, installer agentpods.Installer, selector labels.Selector) ([]string, error) {
	var nodes corev1.NodeList
	var machines v1alpha1.GlobalNodeList
	if err := errors.Join(installer.Home.List(ctx, &nodes, client.MatchingLabelsSelector{Selector: selector}), installer.Host.List(ctx, &machines)); err != nil {
		return nil, err
	}
	byNode := map[string]*v1alpha1.GlobalNode{}
	for i := range machines.Items {
		if machine := &machines.Items[i]; machine.Spec.HomeCluster == installer.HomeName {
			byNode[machine.NodeName()] = machine
			if machine.Away() && selector.Matches(labels.Set(machine.Spec.Labels)) {
				a.report.Warnf("%s is away from the host and keeps the agent it has; repeat this when it is back", machine.Name)
			}
		}
	}
	var names []string
	for _, node := range hostnode.WithoutLeaves(nodes.Items) {
		switch machine := byNode[node.Name]; {
		case metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") || node.Labels[corev1.LabelOSStable] != "linux":
		case machine == nil:
			names = append(names, pool.Names(installer.HomeName, node.Name)[0])
		case !machine.Away():
			names = append(names, machine.Name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no Linux worker of the host matches\n`kubectl get nodes --show-labels` lists the Nodes")
	}
	return names, nil
}
