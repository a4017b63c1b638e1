package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/cli/internal/await"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// hold is how a module keeps the Clusters in which it has made something.
type hold struct {
	module chart.Module
	// manager is the module's Deployment, and title what messages call that.
	manager, title string
	// forceHint says what --force leaves behind, and undone what an install brings back after a withdrawal.
	forceHint, undone string

	finalizer string
	// annotation has the module leave a Cluster that it applies to.
	annotation string
	applies    func(*v1alpha1.Cluster) bool
	// conditions and what forget clears are its part of the status. The first condition says what it waits for.
	conditions []string
	forget     func(*v1alpha1.ClusterStatus)
}

func listClusters(ctx context.Context, c client.Reader) ([]v1alpha1.Cluster, error) {
	var clusters v1alpha1.ClusterList
	err := c.List(ctx, &clusters)
	return clusters.Items, ignoreUnserved(err)
}

func ignoreUnserved(err error) error {
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func namesOf(clusters []v1alpha1.Cluster) (names []string) {
	for i := range clusters {
		names = append(names, clusters[i].Name)
	}
	return names
}

func (h hold) clusters(ctx context.Context, c client.Reader) ([]v1alpha1.Cluster, error) {
	all, err := listClusters(ctx, c)
	return slices.DeleteFunc(all, func(cluster v1alpha1.Cluster) bool { return !slices.Contains(cluster.Finalizers, h.finalizer) }), err
}

// holding is a hold as a removal has found it.
type holding struct {
	remover
	hold
	force              bool
	installed, running bool
	// held names the Clusters that have the finalizer.
	held []string
}

func (h hold) find(ctx context.Context, r remover, force bool) (holding, error) {
	var manager appsv1.Deployment
	managerErr := r.host.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: h.manager}, &manager)
	held, err := h.clusters(ctx, r.host)
	found := holding{remover: r, hold: h, force: force, installed: chart.Made(&manager), running: manager.Status.AvailableReplicas > 0, held: namesOf(held)}
	return found, errors.Join(client.IgnoreNotFound(managerErr), err)
}

func (h holding) absent() bool { return !h.installed && len(h.held) == 0 }

// requireManager fails if a withdrawal would wait in vain.
func (h holding) requireManager() error {
	if len(h.held) == 0 || h.running || h.force {
		return nil
	}
	return fmt.Errorf("%s does not run, so it cannot clean up in %s\nFirst run `kosmosctl install -m %s`. %s", h.title, some(h.held), h.module.Name(), h.forceHint)
}

// leave is the step in which the module cleans up in every Cluster, since it alone holds the credentials for that.
func (h holding) leave(ctx context.Context, step, what string) error {
	if h.force {
		return nil
	}
	if err := h.report.Step(step, func() error { return h.awaitWithdrawal(ctx, what) }); err != nil {
		return fmt.Errorf("%w\n%s; `kosmosctl install` puts %s back", err, h.forceHint, h.undone)
	}
	return nil
}

func (h holding) awaitWithdrawal(ctx context.Context, what string) error {
	return await.Wait{
		For: what, Sources: []await.Source{{List: &v1alpha1.ClusterList{}}}, Notify: h.report.Note,
		Look: func(ctx context.Context) (await.State, error) {
			markErr := h.markWithdrawn(ctx, h.host, true)
			held, err := h.clusters(ctx, h.host)
			if err := errors.Join(markErr, err); err != nil || len(held) == 0 {
				return await.State{Done: true}, err
			}
			state := await.State{Obstacle: "Cluster " + held[0].Name}
			if ready := meta.FindStatusCondition(held[0].Status.Conditions, h.conditions[0]); ready != nil && ready.Status == metav1.ConditionFalse {
				state.Obstacle += ": " + ready.Message
			}
			return state, nil
		},
	}.Run(ctx, h.host)
}

// markWithdrawn tells the module to leave every Cluster, or takes that back.
func (h hold) markWithdrawn(ctx context.Context, c client.Client, withdrawn bool) error {
	clusters, err := listClusters(ctx, c)
	for i := range clusters {
		cluster := &clusters[i]
		if metav1.HasAnnotation(cluster.ObjectMeta, h.annotation) == withdrawn || withdrawn && !h.applies(cluster) {
			continue
		}
		patch := client.MergeFrom(cluster.DeepCopy())
		if delete(cluster.Annotations, h.annotation); withdrawn {
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, h.annotation, "true")
		}
		if err := c.Patch(ctx, cluster, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("annotate Cluster %s: %w", cluster.Name, err)
		}
	}
	return err
}

// release lets go of the Clusters that the module, which has stopped, still holds.
func (h hold) release(ctx context.Context, c client.Client) error {
	held, err := h.clusters(ctx, c)
	if err != nil {
		return err
	}
	for _, name := range namesOf(held) {
		if err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return h.releaseOne(ctx, c, name) }); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("release Cluster %s: %w", name, err)
		}
	}
	return h.markWithdrawn(ctx, c, false)
}

func (h hold) releaseOne(ctx context.Context, c client.Client, name string) error {
	cluster := &v1alpha1.Cluster{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, cluster); err != nil {
		return err
	}
	for _, kind := range h.conditions {
		meta.RemoveStatusCondition(&cluster.Status.Conditions, kind)
	}
	h.forget(&cluster.Status)
	if err := c.Status().Update(ctx, cluster); err != nil {
		return err
	}
	return apply.Edit(ctx, c, cluster, func() { controllerutil.RemoveFinalizer(cluster, h.finalizer) })
}
