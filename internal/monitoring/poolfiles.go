package monitoring

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/pool"
)

// poolFiles reads the pools of ports and virtual IPs. One that cannot be parsed offers nothing, as its tenants find.
type poolFiles struct {
	namespace   string
	ports, vips client.Reader
}

func (p poolFiles) offeredVIPs(ctx context.Context) ([]netip.Addr, error) {
	var configMap corev1.ConfigMap
	if err := p.vips.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: pool.VIPsConfigMap}, &configMap); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	addresses, _ := pool.ParseVIPs([]byte(configMap.Data[pool.VIPsKey]))
	return addresses, nil
}
