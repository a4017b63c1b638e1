package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/internal/members"
)

// kosmosJoinFlags are those of Kosmos's join that have no meaning here, and why.
var kosmosJoinFlags = map[string]string{"use-proxy": forProxy, "version": "is not needed: a member runs the root's version; leave it out"}

type joinClusterFlags struct {
	memberFlags
	linkOptions                                    linkFlags
	innerKubeconfig, tenant, leafModel, registry   string
	tree, machines, controlPlanes, link, all, root bool
}

func (a *app) joinClusterCommand() *cobra.Command {
	var f joinClusterFlags
	cmd := &cobra.Command{
		Use:   "cluster --name NAME --kubeconfig FILE",
		Short: "Make another cluster a leaf or a host of this one, or link their networks",
		Long: `Give the root a service account in the member, with only the rights that the chosen
uses need, and create the Cluster. With no --enable flag a new member is a leaf.
Repeating it replaces the credential, and changes only the uses that it names.`,
		Example: `  kosmosctl join cluster --name east --kubeconfig east.kubeconfig
  kosmosctl join cluster --name east --kubeconfig east.kubeconfig --enable-machines --enable-control-planes
  kosmosctl join cluster --name east --kubeconfig east.kubeconfig --enable-tree --enable-link --network-type p2p

  # A tenant as a leaf
  kosmosctl join cluster --virtual-cluster team-a/demo`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.joinCluster(cmd.Context(), f, cmd.Flags()) },
	}
	a.addMemberFlags(cmd, &f.memberFlags, "; 0 does not wait")
	flags := cmd.Flags()
	flags.StringVar(&f.tenant, "virtual-cluster", "", "Join this VirtualCluster, given as NAME or NAMESPACE/NAME, in place of --kubeconfig.")
	flags.StringVar(&f.innerKubeconfig, "inner-kubeconfig", "", "Kubeconfig with the address and CA by which the root's pods reach the member, if those differ.")
	flags.BoolVar(&f.tree, "enable-tree", false, "Show the member in the root as leaf Nodes.")
	flags.BoolVar(&f.link, "enable-link", false, "Connect the member's pods and Services to those of the other linked clusters, without encryption. For a new member that is no tenant, any flag for the link implies it.")
	flags.BoolVar(&f.all, "enable-all", false, "The same as --enable-tree --enable-link.")
	f.linkOptions.addTo(cmd, "the member")
	flags.BoolVar(&f.machines, "enable-machines", false, "Add the member's machines to the pool.")
	flags.BoolVar(&f.controlPlanes, "enable-control-planes", false, "Let tenants' control planes run in the member.")
	flags.StringVar(&f.leafModel, "leaf-model", "", "one-to-all for one leaf Node, or one-to-one for one for each Node labelled "+membership.LabelJoin+"=true. Implies --enable-tree.")
	flags.StringVar(&f.registry, "private-image-registry", "", "Where the member pulls Kubenest's own images, if not from where the root does.")
	completeWith(cmd, "leaf-model", membership.OneToAll, membership.OneToOne)

	refused := pflag.NewFlagSet("refused", pflag.ContinueOnError)
	refused.BoolVar(&f.root, "root-flag", false, "")
	for name := range kosmosJoinFlags {
		refused.String(name, "", "")
	}
	refused.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(refused)
	return cmd
}

func (f joinClusterFlags) check(flags *pflag.FlagSet) error {
	if err := refuseFlags(flags, kosmosJoinFlags); err != nil {
		return err
	}
	switch {
	case f.all && (flags.Changed("enable-tree") && !f.tree || flags.Changed("enable-link") && !f.link):
		return usagef("--enable-all turns on the tree and the link, so neither can be turned off with it")
	case f.root:
		return usagef("--root-flag is not needed: the operator keeps the root's own Cluster")
	case f.namesMember() == (f.tenant != ""):
		return usagef("name the member with either --kubeconfig (or --context) or --virtual-cluster; --host-kubeconfig names the root")
	case f.tenant != "" && (f.machines || f.controlPlanes || f.innerKubeconfig != ""):
		return usagef("--virtual-cluster joins a leaf at its own address, and takes no --enable-machines, --enable-control-planes or --inner-kubeconfig")
	case f.leafModel != "" && f.leafModel != membership.OneToAll && f.leafModel != membership.OneToOne:
		return usagef("--leaf-model is %s or %s", membership.OneToAll, membership.OneToOne)
	case f.leafModel != "" && flags.Changed("enable-tree") && !f.tree:
		return usagef("--leaf-model and --enable-tree=false exclude each other")
	}
	return f.memberFlags.check()
}

func (a *app) joinCluster(ctx context.Context, f joinClusterFlags, flags *pflag.FlagSet) (err error) {
	var tenant membership.TenantName
	if f.tenant != "" {
		if tenant, err = a.tenantKey("--virtual-cluster", f.tenant); err != nil {
			return err
		}
		f.name = cmp.Or(f.name, tenant.Name)
	}
	if err := f.check(flags); err != nil {
		return err
	}
	request := membership.Request{
		Tree: ifGiven(flags, "enable-tree", f.tree), Machines: ifGiven(flags, "enable-machines", f.machines),
		ControlPlanes: ifGiven(flags, "enable-control-planes", f.controlPlanes),
		LeafModel:     f.leafModel, ImageRepository: ifGiven(flags, "private-image-registry", f.registry),
	}
	if request.Link = ifGiven(flags, "enable-link", f.link); f.all {
		request.Tree, request.Link = &f.all, &f.all
	}
	if request.LinkOptions, err = f.linkOptions.edit(flags); err != nil {
		return err
	}
	m, err := a.connectBoth(ctx, f.memberFlags)
	if err != nil {
		return err
	}
	switch {
	case f.tenant != "":
		err = m.OpenTenant(ctx, tenant, &request)
	case f.innerKubeconfig != "":
		err = f.readInner(&request)
	default:
		if request.Server, err = members.ServerOf(m.Member.Config); err != nil {
			err = fmt.Errorf("the member's kubeconfig cannot be used: %w", err)
		}
	}
	if err != nil {
		return err
	}
	if err := m.Join(ctx, request); err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.Out, f.name, "has joined")
	return err
}

func (f joinClusterFlags) readInner(request *membership.Request) error {
	config, err := (&genericclioptions.ConfigFlags{KubeConfig: &f.innerKubeconfig}).ToRESTConfig()
	if err == nil {
		request.Server, err = members.ServerOf(config)
	}
	if err != nil {
		return fmt.Errorf("--inner-kubeconfig cannot be used: %w", err)
	}
	return nil
}

func ifGiven[T any](flags *pflag.FlagSet, name string, value T) *T {
	if flags.Changed(name) {
		return &value
	}
	return nil
}
