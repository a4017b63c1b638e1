package virtualcluster

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/allow"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controller/sharedstore"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// admitToStore comes before a DataStore is pinned, while its name can still be corrected. The caller holds
// p.addresses until the pin is saved, so that no two clusters take the last place.
func (p *pass) admitToStore(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	var store v1alpha1.DataStore
	if err := p.host.Get(ctx, client.ObjectKey{Name: name}, &store); apierrors.IsNotFound(err) {
		return condition.Stalled("DataStoreMissing", "spec.datastore.shared: there is no DataStore %s; correct the name, or an admin can create it", name)
	} else if err != nil {
		return err
	}
	var namespace corev1.Namespace
	if err := p.host.Get(ctx, client.ObjectKey{Name: p.names.Namespace}, &namespace); err != nil {
		return err
	}
	clusters, err := sharedstore.Clusters(ctx, p.host, name)
	if err != nil {
		return err
	}
	if err := storeAdmits(&store, &namespace, len(clusters)); err != nil {
		return err
	}
	view, err := p.Stores.View(name)
	if errors.Is(err, observe.ErrPending) {
		return condition.Waiting("WaitingForDataStore", "Waiting for the operator to check DataStore %s", name)
	}
	return cmp.Or(err, storeRefusal(name, view))
}

func storeAdmits(store *v1alpha1.DataStore, namespace *corev1.Namespace, clusters int) error {
	switch limit := store.Spec.MaxClusters; {
	case !allow.Admits(store.Spec.Allow, namespace):
		return condition.Stalled("DataStoreNotAllowed", "DataStore %s does not allow the namespace %s; an admin can add it to spec.allow there", store.Name, namespace.Name)
	case store.DeletionTimestamp != nil:
		return condition.Stalled("DataStoreDeleting", "DataStore %s is being deleted, and takes no new cluster; name another in spec.datastore.shared", store.Name)
	case limit != nil && clusters >= int(*limit):
		return condition.Stalled("DataStoreFull", "DataStore %s takes no more than %d clusters; name another, or an admin can raise spec.maxClusters there", store.Name, *limit)
	}
	return nil
}

// storeRefusal passes a store's trouble on to its tenant, which waits while an admin mends it.
func storeRefusal(name string, view sharedstore.View) error {
	if view.Refusal == nil {
		return nil
	}
	return condition.Waiting("DataStoreNotReady", "DataStore %s, which an admin looks after, is not ready (%s): %s", name, view.Refusal.Reason, view.Refusal.Message)
}
