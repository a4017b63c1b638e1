package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// These repeat the CRD's rules, so that --dry-run needs no host.
const maxNodeCount = 5000

var clusterNamePattern = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$`)

var exposures = []string{string(v1alpha1.ExposureHostNetwork), string(v1alpha1.ExposureNodePort), string(v1alpha1.ExposureLoadBalancer)}

type createFlags struct {
	waitFlags
	nodes, etcdReplicas       int32
	selector, version, expose string
	cloudAccount, dataStore   string
	host, hostSelector        string
	dryRun                    bool
	print                     *genericclioptions.PrintFlags
}

func (a *app) createCommand() *cobra.Command {
	f := createFlags{print: genericclioptions.NewPrintFlags("created")}
	cmd := &cobra.Command{
		Use:     "vc NAME",
		Aliases: clusterAliases,
		Short:   "Create a cluster",
		Long: `Create a VirtualCluster, and its namespace if that is missing, and wait until it is ready.
What the flags leave out comes from the operator's configuration.`,
		Example: `  kosmosctl create vc demo
  kosmosctl create vc training -n team-a --nodes 2 -l gpu=true
  kosmosctl create vc edge -n team-a --host member1
  kosmosctl create vc demo --nodes 1 --dry-run -o yaml > demo.yaml`,
		Args:              oneName,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			vc, err := f.virtualCluster(args[0], cmd.Flags())
			if err != nil {
				return err
			}
			return a.create(cmd.Context(), vc, f)
		},
	}
	a.addNamespaceFlag(cmd)
	f.addTo(cmd, "the cluster is ready")
	f.print.AddFlags(cmd)
	completeWith(cmd, "output", "json", "yaml", "name")
	flags := cmd.Flags()
	flags.Int32Var(&f.nodes, "nodes", 0, "How many machines to borrow.")
	flags.StringVarP(&f.selector, "selector", "l", "", "Borrow only machines with these labels, such as gpu=true,zone!=b.")
	flags.StringVar(&f.version, "kubernetes-version", "", "Kubernetes version, such as v1.34.3.")
	flags.StringVar(&f.expose, "expose", "", "How the API server is reached: hostNetwork, nodePort or loadBalancer (default: hostNetwork, or with --cloud-account loadBalancer).")
	flags.StringVar(&f.cloudAccount, "cloud-account", "", "The CloudAccount in which the API server and the cluster's Services get load balancers.")
	flags.Int32Var(&f.etcdReplicas, "etcd-replicas", 0, "Members of etcd: 1, 3 or 5.")
	flags.StringVar(&f.dataStore, "datastore", "", "The shared DataStore that holds the cluster's objects, in place of an etcd of its own.")
	flags.StringVar(&f.host, "host", "", "The Cluster that runs the control plane (default: the root).")
	flags.StringVar(&f.hostSelector, "host-selector", "", "Run the control plane in whichever Cluster with these labels has the most room. \"\" selects all.")
	flags.BoolVar(&f.dryRun, "dry-run", false, "Print the object without asking the host.")
	cmd.MarkFlagsMutuallyExclusive("datastore", "etcd-replicas")
	cmd.MarkFlagsMutuallyExclusive("host", "host-selector")
	completeWith(cmd, "expose", exposures...)
	completeWith(cmd, "etcd-replicas", "1", "3", "5")
	return group("create", "Create a cluster", cmd.Example, cmd)
}

func (f createFlags) virtualCluster(name string, flags *pflag.FlagSet) (*v1alpha1.VirtualCluster, error) {
	if !clusterNamePattern.MatchString(name) {
		return nil, usagef("a cluster's NAME starts with a letter and has at most 40 lower-case letters, digits and hyphens")
	}
	vc := &v1alpha1.VirtualCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	vc.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("VirtualCluster"))

	if version := strings.TrimSpace(f.version); version != "" {
		vc.Spec.KubernetesVersion = "v" + strings.TrimPrefix(version, "v")
	}
	if flags.Changed("etcd-replicas") && !slices.Contains([]int32{1, 3, 5}, f.etcdReplicas) {
		return nil, usagef("--etcd-replicas must be 1, 3 or 5")
	}
	vc.Spec.Datastore.Replicas, vc.Spec.Datastore.Shared = f.etcdReplicas, strings.TrimSpace(f.dataStore)
	vc.Spec.Cloud.Account = strings.TrimSpace(f.cloudAccount)
	vc.Spec.Host.Name = strings.TrimSpace(f.host)
	if flags.Changed("host") && len(validation.IsDNS1123Label(vc.Spec.Host.Name)) > 0 {
		return nil, usagef("--host takes the name of a Cluster, not %q; `kubectl get clusters.kosmos.io` lists them", f.host)
	}
	if flags.Changed("host-selector") {
		selector, err := parseSelector(f.hostSelector)
		if err != nil {
			return nil, usagef("--host-selector: %w", err)
		}
		vc.Spec.Host.Selector = cmp.Or(selector, &metav1.LabelSelector{})
	}

	for _, exposure := range exposures {
		if strings.EqualFold(f.expose, exposure) {
			vc.Spec.KubeInKubeConfig.APIServerServiceType = v1alpha1.Exposure(exposure)
		}
	}
	if f.expose != "" && vc.Spec.KubeInKubeConfig.APIServerServiceType == "" {
		return nil, usagef("--expose must be hostNetwork, nodePort or loadBalancer, not %q", f.expose)
	}

	if !flags.Changed("nodes") {
		if f.selector != "" {
			return nil, usagef("--selector needs --nodes")
		}
		return vc, nil
	}
	selector, err := parseSelector(f.selector)
	if err != nil {
		return nil, usagef("--selector: %w", err)
	}
	vc.Spec.PromotePolicies = []v1alpha1.PromotePolicy{{NodeCount: f.nodes, LabelSelector: selector}}
	return vc, checkNodeCount(f.nodes)
}

func checkNodeCount(count int32) error {
	if count < 0 || count > maxNodeCount {
		return usagef("--nodes must be from 0 to %d", maxNodeCount)
	}
	return nil
}

// parseSelector is metav1.ParseToLabelSelector, which refuses !=, with that spelt as notin.
func parseSelector(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil || len(requirements) == 0 {
		return nil, err
	}
	terms := make([]string, len(requirements))
	for i, requirement := range requirements {
		terms[i] = requirement.String()
		if requirement.Operator() == selection.NotEquals {
			terms[i] = fmt.Sprintf("%s notin (%s)", requirement.Key(), requirement.ValuesUnsorted()[0])
		}
	}
	return metav1.ParseToLabelSelector(strings.Join(terms, ","))
}

func (a *app) create(ctx context.Context, vc *v1alpha1.VirtualCluster, f createFlags) error {
	if f.dryRun {
		if err := f.print.Complete("%s (dry run)"); err != nil {
			return err
		}
	}
	printer, err := f.print.ToPrinter()
	if err != nil {
		return usageError{err}
	}
	if vc.Namespace, err = a.namespace(); err != nil {
		return err
	}
	if f.dryRun {
		return printer.PrintObj(vc, a.Out)
	}

	c, err := a.cluster(ctx, vc.Name)
	if err != nil {
		return err
	}
	kind := vc.GroupVersionKind()
	if err := c.create(ctx, vc); err != nil {
		return err
	}
	vc.SetGroupVersionKind(kind) // decoding clears it
	if err := printer.PrintObj(vc, a.Out); err != nil {
		return err
	}
	if f.wait {
		if err := c.awaitReady(ctx, f.timeout); err != nil {
			return err
		}
	}
	a.report.Printf("\nTo use the cluster:\n\n  kosmosctl get kubeconfig %s > %s.kubeconfig\n  kubectl --kubeconfig %[2]s.kubeconfig get nodes", c.args(), vc.Name)
	return nil
}

func (c *cluster) create(ctx context.Context, vc *v1alpha1.VirtualCluster) error {
	err := c.host.Create(ctx, vc)
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%w in the namespace %s\nChoose another name, or change it with `kosmosctl scale vc %s --nodes N`", err, vc.Namespace, c.args())
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	if err := c.createNamespaceFor(ctx, vc); err != nil {
		return err
	}
	return c.host.Create(ctx, vc)
}

func (c *cluster) createNamespaceFor(ctx context.Context, object client.Object) error {
	// The host validates nothing in a missing namespace, and a bad spec should not leave one behind.
	trial := object.DeepCopyObject().(client.Object)
	trial.SetNamespace(metav1.NamespaceDefault)
	if err := c.host.Create(ctx, trial, client.DryRunAll); apierrors.IsInvalid(err) {
		return err
	}
	return c.report.Step("Creating the namespace "+object.GetNamespace(), func() error {
		return client.IgnoreAlreadyExists(c.host.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}}))
	})
}
