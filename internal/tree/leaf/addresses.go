package leaf

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/link/plan"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// ToRoot returns the address at which the root's pods reach one of the member's.
func (l *Leaf) ToRoot(address string) string { return l.mapping.Global(address) }

// ToMember returns a function that does the reverse, for any address that the root's pods use.
func (l *Leaf) ToMember(ctx context.Context) (func(string) string, error) {
	var root v1alpha1.Cluster
	if l.Cluster.IsLinked() {
		if err := l.Root.GetCache().Get(ctx, client.ObjectKey{Name: v1alpha1.RootCluster}, &root); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	roots, members := plan.MappingOf(&root), l.mapping.Reversed()
	return func(address string) string { return members.Global(roots.Global(address)) }, nil
}
