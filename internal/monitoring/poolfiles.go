package monitoring

import (
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/pool"
)

// poolFiles reads the pools of ports and virtual IPs. One that cannot be parsed offers nothing, as its tenants find.
type poolFiles struct {
	namespace   string
	ports, vips client.Reader
}

// watchPoolFiles gives each ConfigMap a cache of its own. The manager's holds only those that the operator made.
func watchPoolFiles(mgr manager.Manager, namespace string) (poolFiles, error) {
	watch := func(name string) (client.Reader, error) {
		one, err := cache.New(mgr.GetConfig(), cache.Options{
			HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
			DefaultNamespaces: map[string]cache.Config{namespace: {FieldSelector: fields.OneTermEqualSelector("metadata.name", name)}},
		})
		if err != nil {
			return nil, err
		}
		return one, mgr.Add(one)
	}
	ports, portsErr := watch(pool.PortsConfigMap)
	vips, vipsErr := watch(pool.VIPsConfigMap)
	return poolFiles{namespace: namespace, ports: ports, vips: vips}, errors.Join(portsErr, vipsErr)
}

func (p poolFiles) offeredPorts(ctx context.Context) ([]int32, error) {
	var configMap corev1.ConfigMap
	if err := p.ports.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: pool.PortsConfigMap}, &configMap); apierrors.IsNotFound(err) {
		return pool.DefaultPorts(), nil
	} else if err != nil {
		return nil, err
	}
	ports, _ := pool.ParsePorts([]byte(configMap.Data[pool.PortsKey]))
	return ports, nil
}

func (p poolFiles) offeredVIPs(ctx context.Context) ([]netip.Addr, error) {
	var configMap corev1.ConfigMap
	if err := p.vips.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: pool.VIPsConfigMap}, &configMap); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	addresses, _ := pool.ParseVIPs([]byte(configMap.Data[pool.VIPsKey]))
	return addresses, nil
}
