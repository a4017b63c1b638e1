package monitoring

import (
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/pool"
)

// poolFiles reads the pools of ports and virtual IPs. One that cannot be parsed offers nothing, as its tenants find.
type poolFiles struct {
	namespace   string
	ports, vips client.Reader
}

func watchPoolFiles(mgr manager.Manager, namespace string) (poolFiles, error) {
	ports, portsErr := index.WatchConfigMap(mgr, namespace, pool.PortsConfigMap)
	vips, vipsErr := index.WatchConfigMap(mgr, namespace, pool.VIPsConfigMap)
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
