package installer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/cli/internal/host"
	"github.com/kubenest-io/kubenest/internal/cli/internal/progress"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// object is enough of any object to delete it.
type object = metav1.PartialObjectMetadata

// remover finds and deletes objects of an installation.
type remover struct {
	host      *host.Host
	report    *progress.Reporter
	namespace string
}

// Removal is what there is of Kubenest on a host that nothing depends on any more.
type Removal struct {
	remover
	modules *ModuleRemoval

	operator, crds, support []*object
	labelledNodes           []corev1.Node
	// ownNamespace is set if Install made the namespace and nothing of anyone else is in it.
	ownNamespace *object
	// backups name the VirtualClusterBackups that go with their CRD.
	backups []string
}

// PlanRemoval finds what to remove, changing nothing. It fails while anything needs Kubenest.
func PlanRemoval(ctx context.Context, h *host.Host, report *progress.Reporter, namespace string, force bool) (*Removal, error) {
	r := &Removal{remover: remover{host: h, report: report, namespace: namespace}}
	r.modules = &ModuleRemoval{remover: r.remover, modules: chart.AllModules()}
	findModules := func(ctx context.Context) error { return r.modules.plan(ctx, force) }
	return r, report.Step("Checking that nothing needs Kubenest", func() error {
		for _, step := range []func(context.Context) error{r.requireOwnOperator, r.requireUnused, findModules, r.findObjects, r.findNamespace} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		if len(r.backups) > 0 {
			report.Warnf("the host's records of these backups go: %s. Their files and keys stay, and `kosmosctl restore --file` reads them; "+
				"`kosmosctl backup list -A -o yaml` tells where they are.", some(r.backups))
		}
		return nil
	})
}

func (r *Removal) findObjects(ctx context.Context) error {
	manifests, err := chart.Render(ctx, r.namespace, chart.Values{})
	if err != nil {
		return err
	}
	for _, rendered := range manifests.CRDs {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := r.host.Get(ctx, client.ObjectKeyFromObject(rendered), &crd); client.IgnoreNotFound(err) != nil {
			return err
		}
		if chart.MadeCRD(&crd) {
			r.crds = append(r.crds, refer(rendered.GroupVersionKind(), "", crd.Name))
		}
	}

	if r.operator, err = r.existing(ctx, refer(manifests.Operator.GroupVersionKind(), r.namespace, chart.Operator)); err != nil {
		return err
	}
	shards, err := r.shards(ctx)
	if err != nil {
		return err
	}
	for _, deployment := range shards {
		r.operator = append(r.operator, deployment, r.leaseOf(deployment))
	}
	// In reverse, so that a binding goes before its policy or role.
	for _, rendered := range slices.Backward(manifests.Support) {
		found, err := r.existing(ctx, refer(rendered.GroupVersionKind(), rendered.GetNamespace(), rendered.GetName()))
		if err != nil {
			return err
		}
		r.support = append(r.support, slices.DeleteFunc(found, func(o *object) bool { return !chart.Made(o) })...)
	}
	// With no trace of Kubenest, the Lease and the labels may be Kosmos's.
	if len(r.operator)+len(r.crds)+len(r.support) == 0 {
		return nil
	}
	made, err := r.existing(ctx, r.madeByOperator()...)
	if err != nil {
		return err
	}
	r.support = append(made, r.support...)
	r.labelledNodes, err = r.host.LabelledNodes(ctx)
	return err
}

func (r *Removal) madeByOperator() []*object {
	return []*object{
		refer(corev1.SchemeGroupVersion.WithKind("Secret"), r.namespace, agentapi.CAConfigMap),
		refer(corev1.SchemeGroupVersion.WithKind("ConfigMap"), r.namespace, agentapi.CAConfigMap),
		refer(coordinationv1.SchemeGroupVersion.WithKind("Lease"), r.namespace, chart.OperatorLease),
	}
}

func refer(kind schema.GroupVersionKind, namespace, name string) *object {
	o := &object{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	o.SetGroupVersionKind(kind)
	return o
}

func describe(o *object) string {
	return o.Kind + " " + strings.TrimPrefix(client.ObjectKeyFromObject(o).String(), "/")
}

func (r remover) existing(ctx context.Context, candidates ...*object) ([]*object, error) {
	var found []*object
	for _, candidate := range candidates {
		live := candidate.DeepCopy()
		switch err := r.host.Get(ctx, client.ObjectKeyFromObject(live), live); {
		case err == nil:
			found = append(found, live)
		case !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	return found, nil
}

func (r *Removal) objects() []*object {
	objects := slices.Concat(r.operator, r.support, r.crds)
	if r.ownNamespace != nil {
		objects = append(objects, r.ownNamespace)
	}
	return objects
}

// Empty tells that there is nothing to remove.
func (r *Removal) Empty() bool { return len(r.objects()) == 0 && r.modules.Empty() }

// Print lists what Run would do.
func (r *Removal) Print(out io.Writer) {
	r.modules.Print(out)
	for _, o := range r.objects() {
		fmt.Fprintf(out, "delete %s\n", describe(o))
	}
	for _, node := range r.labelledNodes {
		fmt.Fprintf(out, "remove the label %s from Node %s\n", v1alpha1.LabelNodeState, node.Name)
	}
}

// Run removes Kubenest. It can be repeated after a failure at any point.
func (r *Removal) Run(ctx context.Context) error {
	if !r.modules.Empty() {
		if err := r.modules.Run(ctx); err != nil {
			return err
		}
	}
	if len(r.operator)+len(r.support)+len(r.crds) > 0 {
		if err := r.report.Step("Stopping the operator", func() error { return r.stopOperator(ctx) }); err != nil {
			return err
		}
		if err := r.report.Step("Removing its labels, objects and CRDs", func() error { return r.removeRest(ctx) }); err != nil {
			return err
		}
	}
	if r.ownNamespace == nil {
		return nil
	}
	return r.report.Step("Removing the namespace "+r.namespace, func() error { return r.remove(ctx, r.ownNamespace) })
}

// stop deletes a Deployment of the chart, and waits for its pods to end.
func (r remover) stop(ctx context.Context, deployment *object) error {
	if err := r.remove(ctx, deployment); err != nil {
		return err
	}
	selection := chart.PodsOf(r.namespace, deployment.Name)
	return await.Wait{
		For:     "the pods of " + deployment.Name + " to end",
		Sources: []await.Source{{List: &corev1.PodList{}, Options: selection}},
		Look: func(ctx context.Context) (await.State, error) {
			var pods corev1.PodList
			if err := r.host.List(ctx, &pods, selection...); err != nil || len(pods.Items) == 0 {
				return await.State{Done: true}, err
			}
			return await.State{Obstacle: "pod " + pods.Items[0].Name + " is still there"}, nil
		},
	}.Run(ctx, r.host)
}

func (r *Removal) stopOperator(ctx context.Context) error {
	if err := r.stop(ctx, refer(appsv1.SchemeGroupVersion.WithKind("Deployment"), r.namespace, chart.Operator)); err != nil {
		return err
	}
	if err := r.removeShards(ctx); err != nil {
		return err
	}
	if err := r.requireUnused(ctx); err != nil {
		return fmt.Errorf("%w\nThe operator has been stopped; first bring it back with `kosmosctl install`", err)
	}
	return nil
}

// removeRest looks again for what the operator makes, since it ran until now.
func (r *Removal) removeRest(ctx context.Context) error {
	if err := r.host.UnlabelNodes(ctx); err != nil {
		return err
	}
	return r.remove(ctx, slices.Concat(r.madeByOperator(), r.support, r.crds)...)
}

// remove deletes objects in order, each once the last is gone.
func (r remover) remove(ctx context.Context, objects ...*object) error {
	for _, o := range objects {
		if err := r.host.Delete(ctx, o.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s: %w", describe(o), err)
		}
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(o.GroupVersionKind().GroupVersion().WithKind(o.Kind + "List"))
		poked := time.Now()
		err := await.Wait{
			For:     describe(o) + " to be gone",
			Sources: []await.Source{await.Named(list, client.ObjectKeyFromObject(o))},
			Look: func(ctx context.Context) (await.State, error) {
				found, err := r.existing(ctx, o)
				if len(found) > 0 && o.Kind == "CustomResourceDefinition" && time.Since(poked) >= pokeInterval {
					poked = time.Now()
					err = r.poke(ctx, o)
				}
				return await.State{Done: len(found) == 0, LookAgain: pokeInterval}, err
			},
		}.Run(ctx, r.host)
		if err != nil {
			return err
		}
	}
	return nil
}

const pokeInterval = 5 * time.Second

// poke changes a CRD that is being deleted. After a conflict, the API server's finalizer waits for a change, or for five minutes.
func (r remover) poke(ctx context.Context, crd *object) error {
	changed := crd.DeepCopy()
	metav1.SetMetaDataAnnotation(&changed.ObjectMeta, "kosmos.io/deletion-retried", time.Now().Format(time.RFC3339))
	return client.IgnoreNotFound(r.host.Patch(ctx, changed, client.MergeFrom(crd)))
}
