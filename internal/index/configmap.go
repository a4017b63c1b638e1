package index

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/pool"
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

// OfferedPorts returns the pool of host ports in the operator's namespace. One that is invalid offers none.
func OfferedPorts(ctx context.Context, configMaps client.Reader, namespace string) (ports []int32, invalid, err error) {
	key := client.ObjectKey{Namespace: namespace, Name: pool.PortsConfigMap}
	var configMap corev1.ConfigMap
	if err := configMaps.Get(ctx, key, &configMap); apierrors.IsNotFound(err) {
		return pool.DefaultPorts(), nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if ports, err = pool.ParsePorts([]byte(configMap.Data[pool.PortsKey])); err != nil {
		invalid = fmt.Errorf("ConfigMap %s, key %s: %w", key, pool.PortsKey, err)
	}
	return ports, invalid, nil
}
