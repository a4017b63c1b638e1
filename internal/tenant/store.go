package tenant

import "github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"

// Store is a tenant's part of a shared DataStore.
type Store struct {
	// Name is empty for a tenant with an etcd of its own.
	Name string
	// Endpoints and Prefix are empty until the tenant has joined.
	Endpoints []string
	Prefix    string
}

// Shared tells that the tenant has no etcd of its own.
func (s Store) Shared() bool { return s.Name != "" }

// Registry returns the API server's own prefix.
func (s Store) Registry() string { return s.Prefix + "registry" }

// StoreOf returns the Store of a cluster, whatever else is wrong with its spec.
func StoreOf(cluster *v1alpha1.VirtualCluster) Store {
	status := &cluster.Status
	if status.Pinned == nil || status.Pinned.DataStore == "" {
		return Store{}
	}
	return Store{Name: status.Pinned.DataStore, Endpoints: status.Datastore.Endpoints, Prefix: status.Datastore.Prefix}
}
