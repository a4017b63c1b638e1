package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/membership"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const turnOnMCS = "`kosmosctl install -m clustertree --set clusterTree.multiClusterService=true`"

func (a *app) exportCommand() *cobra.Command {
	const example = "  kosmosctl export service web -n shop"
	return group("export", "Offer a Service to member clusters", example,
		a.serviceCommand("Let members import a Service of the root", example, func(ctx context.Context, root *host.Host, service *corev1.Service) error {
			export := &mcsv1alpha1.ServiceExport{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}}
			return a.createOnce(ctx, root, "serviceexport", export)
		}))
}

func (a *app) importCommand() *cobra.Command {
	const example = "  kosmosctl import service web -n shop --to-leafcluster east"
	var leaf string
	cmd := a.serviceCommand("Give a member a copy of a Service that the root exports", example, func(ctx context.Context, root *host.Host, service *corev1.Service) error {
		return a.importService(ctx, root, service, leaf)
	})
	cmd.Flags().StringVar(&leaf, "to-leafcluster", "", "The Cluster that gets the copy (required).")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(validation.IsDNS1123Label(leaf)) > 0 {
			return usagef("--to-leafcluster needs the name of a Cluster, as in `kosmosctl get clusters`")
		}
		return nil
	}
	return group("import", "Bring a Service into a member cluster", example, cmd)
}

// serviceCommand returns a command that acts on a Service of the root.
func (a *app) serviceCommand(short, example string, run func(context.Context, *host.Host, *corev1.Service) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: "service NAME", Aliases: []string{"svc", "services"}, Short: short, Example: example, Args: oneName,
		ValidArgsFunction: firstArgument(a.completeIn(a.inRoot, "services")),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, service, err := a.findService(cmd.Context(), args[0])
			if err == nil {
				err = run(cmd.Context(), root, service)
			}
			if err == nil {
				a.warnUnlessServed(cmd.Context(), root)
			}
			return err
		},
	}
	a.addNamespaceFlag(cmd)
	return cmd
}

// findService does not ask for the operator: a tenant may be a root too.
func (a *app) findService(ctx context.Context, name string) (*host.Host, *corev1.Service, error) {
	namespace, err := a.namespace()
	if err != nil {
		return nil, nil, err
	}
	if strings.HasPrefix(namespace, "kube-") {
		return nil, nil, fmt.Errorf("nothing of the namespace %s is copied to members\nPut the Service in another", namespace)
	}
	root, err := host.Connect(ctx, a.kubeconfig)
	if err == nil {
		err = mcsv1alpha1.Install(root.Scheme())
	}
	if err != nil {
		return nil, nil, err
	}
	_, err = root.RESTMapper().RESTMapping(mcsv1alpha1.SchemeGroupVersion.WithKind(mcsv1alpha1.ServiceExportKindName).GroupKind(), mcsv1alpha1.GroupVersion.Version)
	if meta.IsNoMatchError(err) {
		return nil, nil, errors.New("this cluster does not have the ServiceExport API\nRun " + turnOnMCS)
	}
	service := &corev1.Service{}
	if err = root.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, service); apierrors.IsNotFound(err) {
		err = fmt.Errorf("there is no Service %s in the namespace %s\nCreate it first, or choose the namespace with -n", name, namespace)
	}
	return root, service, err
}

func (a *app) importService(ctx context.Context, root *host.Host, service *corev1.Service, leaf string) error {
	cluster := &v1alpha1.Cluster{}
	switch err := root.Get(ctx, client.ObjectKey{Name: leaf}, cluster); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("there is no Cluster %s\nSee `kosmosctl get clusters`", leaf)
	case err != nil:
		return err
	case !cluster.StaysInTree():
		return fmt.Errorf("the Cluster %s is not a leaf, so nothing is copied to it\nJoin it with --enable-tree", leaf)
	}
	target, err := membership.FindTarget(ctx, root, membership.TenantName{Name: leaf})
	if err == nil {
		err = target.Greet(ctx)
	}
	if err != nil {
		return err
	}
	member, err := client.New(target.Config, client.Options{Scheme: root.Scheme()})
	if err != nil {
		return err
	}
	if err := a.requestCopy(ctx, member, service, leaf); meta.IsNoMatchError(err) {
		return fmt.Errorf("%s does not have the ServiceImport API\nRun `kosmosctl join cluster --name %[1]s` again", leaf)
	} else if err != nil {
		return target.Explain(err)
	}
	if apierrors.IsNotFound(root.Get(ctx, client.ObjectKeyFromObject(service), &mcsv1alpha1.ServiceExport{})) {
		a.report.Warnf("The Service is not exported yet. Run `kosmosctl export service %s -n %s`.", service.Name, service.Namespace)
	}
	return nil
}

func (a *app) requestCopy(ctx context.Context, member client.Client, service *corev1.Service, leaf string) error {
	key := client.ObjectKeyFromObject(service)
	own := &corev1.Service{}
	if err := member.Get(ctx, key, own); client.IgnoreNotFound(err) != nil {
		return err
	} else if err == nil && own.Labels[v1alpha1.LabelRoot] == "" {
		a.report.Warnf("%s has a Service %s of its own. It is left alone, and no copy is made while it exists.", leaf, key)
	}
	if err := member.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key.Namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create the namespace in %s: %w", leaf, err)
	}
	request := &mcsv1alpha1.ServiceImport{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	mcs.Describe(&request.Spec, service)
	return a.createOnce(ctx, member, "serviceimport", request)
}

func (a *app) createOnce(ctx context.Context, cluster client.Writer, resource string, object client.Object) error {
	done := "created"
	if err := cluster.Create(ctx, object); apierrors.IsAlreadyExists(err) {
		done = "unchanged"
	} else if err != nil {
		return err
	}
	fmt.Fprintf(a.Out, "%s.%s/%s %s\n", resource, mcsv1alpha1.GroupName, object.GetName(), done)
	return nil
}

// warnUnlessServed is silent for a user who may not read the manager's Deployment, and where it runs outside the root.
func (a *app) warnUnlessServed(ctx context.Context, root *host.Host) {
	var managers appsv1.DeploymentList
	if root.List(ctx, &managers, client.MatchingLabels{"app": chart.Tree}) != nil {
		return
	}
	for _, manager := range managers.Items {
		if chart.Made(&manager) && !slices.Contains(manager.Spec.Template.Spec.Containers[0].Args, "--multi-cluster-service") {
			a.report.Warnf("Exports and imports have no effect until you run %s.", turnOnMCS)
		}
	}
}
