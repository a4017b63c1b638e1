package services

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Remove leaves everything to another Cluster that stands for the member, if one stays.
func (p *part) Remove(ctx context.Context, l *leaf.Leaf) error {
	var clusters v1alpha1.ClusterList
	if err := l.Root.GetCache().List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if slices.ContainsFunc(clusters.Items, func(other v1alpha1.Cluster) bool { return succeeds(l, &other) }) {
		return nil
	}
	return cmp.Or(removeImports(ctx, l), removeCopies(ctx, l))
}

// succeeds trusts the label only for a Cluster whose member has never been identified.
func succeeds(l *leaf.Leaf, other *v1alpha1.Cluster) bool {
	if other.Name == l.Cluster.Name || !other.StaysInTree() {
		return false
	}
	if live := l.Tree.Live(other.Name); live != nil {
		return live.ID == l.ID
	}
	return other.Status.ClusterID == l.ID || other.Status.ClusterID == "" && other.ActualName() == l.Cluster.ActualName()
}

func removeCopies(ctx context.Context, l *leaf.Leaf) error {
	var services corev1.ServiceList
	var endpoints discoveryv1.EndpointSliceList
	member, marks := l.Manager.GetAPIReader(), client.MatchingLabels(l.Marks())
	err := cmp.Or(member.List(ctx, &services, marks), member.List(ctx, &endpoints, marks))
	for i := range services.Items {
		if service := &services.Items[i]; isCopy(l, service) {
			err = cmp.Or(err, discard(ctx, l.Manager.GetClient(), service))
		}
	}
	for i := range endpoints.Items {
		if slice := &endpoints.Items[i]; hasMarks(l, slice) {
			err = cmp.Or(err, discard(ctx, l.Manager.GetClient(), slice))
		}
	}
	return err
}

// removeImports deletes the automatic ones, and lets no other go on claiming that it is served.
func removeImports(ctx context.Context, l *leaf.Leaf) error {
	var requests mcsv1alpha1.ServiceImportList
	err := l.Manager.GetAPIReader().List(ctx, &requests)
	if meta.IsNoMatchError(err) {
		return nil
	}
	for i := range requests.Items {
		if request := &requests.Items[i]; hasMarks(l, request) {
			err = cmp.Or(err, discard(ctx, l.Manager.GetClient(), request))
		} else if servedBy(l, request) {
			err = cmp.Or(err, setImportStatus(ctx, l, request, false, condition.Stalled("NotServed", "The root no longer serves this cluster's ServiceImports")))
		}
	}
	return err
}
