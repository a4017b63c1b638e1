package installer

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// applyShards also removes those that the configuration no longer has.
func (i *Installation) applyShards(ctx context.Context) error {
	if err := i.apply(ctx, i.manifests.Shards...); err != nil {
		return err
	}
	return remover{host: i.host, report: i.report, namespace: i.namespace}.removeShards(ctx, i.manifests.Shards...)
}

// shards returns the Deployments of the further operators.
func (r remover) shards(ctx context.Context) (found []*object, _ error) {
	var deployments appsv1.DeploymentList
	err := r.host.List(ctx, &deployments, client.InNamespace(r.namespace), client.HasLabels{v1alpha1.LabelShard})
	for _, deployment := range deployments.Items {
		if chart.Made(&deployment) {
			one := refer(appsv1.SchemeGroupVersion.WithKind("Deployment"), r.namespace, deployment.Name)
			one.Labels, found = deployment.Labels, append(found, one)
		}
	}
	return found, err
}

func (r remover) removeShards(ctx context.Context, but ...*unstructured.Unstructured) error {
	deployments, err := r.shards(ctx)
	if err != nil {
		return err
	}
	for _, deployment := range deployments {
		if slices.ContainsFunc(but, func(kept *unstructured.Unstructured) bool { return kept.GetName() == deployment.Name }) {
			continue
		}
		if err := r.stop(ctx, deployment); err != nil {
			return err
		}
		if err := r.remove(ctx, r.leaseOf(deployment)); err != nil {
			return err
		}
	}
	return nil
}

func (r remover) leaseOf(deployment *object) *object {
	lease := shard.Set{MainLease: client.ObjectKey{Name: chart.OperatorLease}}.Lease(deployment.Labels[v1alpha1.LabelShard])
	return refer(coordinationv1.SchemeGroupVersion.WithKind("Lease"), r.namespace, lease.Name)
}
