package fleet

import (
	"context"
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Snapshot holds what a Report is made from.
type Snapshot struct {
	Deployments appsv1.DeploymentList
	Members     v1alpha1.ClusterList
	Stores      v1alpha1.DataStoreList
	Accounts    v1alpha1.CloudAccountList
	Clusters    v1alpha1.VirtualClusterList
	Machines    v1alpha1.GlobalNodeList
	Pools       v1alpha1.VirtualClusterPoolList
	Claims      v1alpha1.VirtualClusterClaimList
	// unread holds, by kind, why the user cannot list it.
	unread map[string]string
}

type source struct {
	kind    string
	list    client.ObjectList
	options []client.ListOption
}

func (s *Snapshot) sources(namespace string) []source {
	within := []client.ListOption{client.InNamespace(namespace)}
	return []source{
		{kindCluster, &s.Clusters, within}, {kindPool, &s.Pools, within}, {kindClaim, &s.Claims, within},
		{kindDeployment, &s.Deployments, []client.ListOption{client.MatchingLabels(chart.Labels())}},
		{kindMember, &s.Members, nil}, {kindStore, &s.Stores, nil}, {kindAccount, &s.Accounts, nil}, {kindMachine, &s.Machines, nil},
	}
}

// Read makes one request for each kind, however large the fleet is. The namespace "" is all of them.
// Of the kinds, the user needs the right to only VirtualClusters.
func Read(ctx context.Context, root client.Reader, namespace string) (*Snapshot, error) {
	s := &Snapshot{unread: map[string]string{}}
	sources := s.sources(namespace)
	failures := make([]error, len(sources))
	var readers sync.WaitGroup
	for i, source := range sources {
		readers.Go(func() { failures[i] = root.List(ctx, source.list, source.options...) })
	}
	readers.Wait()
	for i, err := range failures {
		switch kind := sources[i].kind; {
		case err == nil:
		case kind != kindCluster && apierrors.IsForbidden(err):
			s.unread[kind] = "you may not list them"
		case kind != kindCluster && meta.IsNoMatchError(err):
			s.unread[kind] = "the host does not have their CRD"
		default:
			return nil, fmt.Errorf("list the %ss: %w", kind, err)
		}
	}
	return s, nil
}
