package index

import (
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// WatchConfigMap returns a cache of one ConfigMap that an admin writes. The manager's holds only those that the operator made.
func WatchConfigMap(mgr manager.Manager, namespace, name string) (cache.Cache, error) {
	one, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {FieldSelector: fields.OneTermEqualSelector("metadata.name", name)}},
	})
	if err != nil {
		return nil, err
	}
	return one, mgr.Add(one)
}
