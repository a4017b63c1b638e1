package leaf

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ToRoot returns a function that gives the address at which the root's pods reach one of the member's.
func (l *Leaf) ToRoot() func(string) string { return plan.MappingOf(l.Cluster).Global }

// ToMember is the reverse, for any address that the root's pods use.
func (l *Leaf) ToMember(ctx context.Context) (func(string) string, error) {
	var root v1alpha1.Cluster
	if l.Cluster.IsLinked() {
		if err := l.Root.GetCache().Get(ctx, client.ObjectKey{Name: v1alpha1.RootCluster}, &root); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	roots, members := plan.MappingOf(&root), plan.MappingOf(l.Cluster).Reversed()
	return func(address string) string { return members.Global(roots.Global(address)) }, nil
}
