package services

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// keepImport makes, updates or deletes the automatic ServiceImport, and never one that a person has made.
func (c *copier) keepImport(ctx context.Context, d *demand) error {
	switch selected, found := c.automatic() && c.selects(d.original), d.request; {
	case found == nil && selected:
		if _, err := c.leaf.EnsureNamespace(ctx, d.key.Namespace); err != nil {
			return err
		}
		made := &mcsv1alpha1.ServiceImport{ObjectMeta: marked(c.leaf, d.key)}
		mcs.Describe(&made.Spec, d.original)
		return client.IgnoreAlreadyExists(c.member.Create(ctx, made)) // Its event brings the pass that writes its status.
	case found == nil || !hasMarks(c.leaf, found):
		return nil
	case selected:
		return apply.Edit(ctx, c.member, found, func() { mcs.Describe(&found.Spec, d.original) })
	default:
		d.request = nil
		return discard(ctx, c.member, found)
	}
}

// reportOnImport tells the member's users what has come of their request.
func (c *copier) reportOnImport(ctx context.Context, d demand, copied bool, obstacle *condition.Obstacle) error {
	switch {
	case d.request == nil || len(d.request.Status.Clusters) > 0 && !servedBy(c.leaf, d.request):
		return nil // Another root serves it, or another implementation of the API.
	case obstacle != nil || copied:
	case c.leaf.Reserved(d.key.Namespace):
		obstacle = condition.Stalled("ReservedNamespace", "Nothing is copied into this namespace; put the Service in another")
	case d.export == nil:
		obstacle = condition.Waiting("NotExported", "The root has no ServiceExport of this name; there, run `kosmosctl export service %s -n %s`", d.key.Name, d.key.Namespace)
	default:
		obstacle = condition.Waiting("NoService", "The root has the ServiceExport, but no Service of this name")
	}
	return setImportStatus(ctx, c.leaf, d.request, copied, obstacle)
}

func servedBy(l *leaf.Leaf, request *mcsv1alpha1.ServiceImport) bool {
	return slices.Contains(request.Status.Clusters, mcsv1alpha1.ClusterStatus{Cluster: l.RootID})
}

func setImportStatus(ctx context.Context, l *leaf.Leaf, request *mcsv1alpha1.ServiceImport, copied bool, obstacle *condition.Obstacle) error {
	before := request.DeepCopy()
	reason, message := string(mcsv1alpha1.ServiceImportReasonReady), "The Service of this name is a copy of the root's"
	if obstacle != nil {
		reason, message = obstacle.Reason, obstacle.Message
	}
	condition.Set(&request.Status.Conditions, request.Generation, string(mcsv1alpha1.ServiceImportConditionReady), obstacle == nil, reason, message)
	if request.Status.Clusters = nil; copied {
		request.Status.Clusters = []mcsv1alpha1.ClusterStatus{{Cluster: l.RootID}}
	}
	return client.IgnoreNotFound(patchStatus(ctx, l.Manager.GetClient(), before, request))
}
