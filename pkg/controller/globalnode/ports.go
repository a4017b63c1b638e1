package globalnode

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kubenest-io/kubenest/pkg/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/pool"
)

// watchPortPool returns a cache of the pool's ConfigMap alone. The manager's holds only those that the operator made.
func watchPortPool(mgr manager.Manager, namespace string) (cache.Cache, error) {
	pools, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces:    map[string]cache.Config{namespace: {}},
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", pool.PortsConfigMap),
	})
	if err != nil {
		return nil, err
	}
	return pools, mgr.Add(pools)
}

// reservePorts keeps a node on which control planes may run from giving their ports to outgoing connections,
// as it otherwise does with those in the kernel's ephemeral range.
func (p *pass) reservePorts(ctx context.Context) error {
	if p.link == nil || p.home == nil && p.link.Status.Cluster == agentapi.Home {
		return nil
	}
	var wanted string
	if p.node != nil && p.stateLabel() == string(v1alpha1.NodeReserved) && (p.home.Member == nil || p.home.Member.Cluster.Spec.HostOptions.ControlPlanes) {
		var configMap corev1.ConfigMap
		var clusters v1alpha1.VirtualClusterList
		err := p.portPool.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: pool.PortsConfigMap}, &configMap)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		offered := pool.DefaultPorts()
		if err == nil {
			// The tenants report a pool that cannot be read, and keep the ports that they have.
			offered, _ = pool.ParsePorts([]byte(configMap.Data[pool.PortsKey]))
		}
		if err := p.root.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		wanted = hostPorts(offered, clusters.Items)
	}
	if wanted == p.link.Status.ReservedPorts {
		return nil
	}
	_, err := order(ctx, "reserve the control planes' ports", p.link.ReservePorts, agentapi.ReservePortsRequest{Ports: wanted})
	return err
}

// hostPorts returns every port that a control plane has, asks for or may be given.
func hostPorts(offered []int32, clusters []v1alpha1.VirtualCluster) string {
	var ports []uint16
	add := func(port int32) {
		if port != 0 {
			ports = append(ports, uint16(port))
		}
	}
	for _, port := range offered {
		add(port)
	}
	for i := range clusters {
		add(externalPort(&clusters[i]))
		if status := &clusters[i].Status; status.Exposure == v1alpha1.ExposureHostNetwork {
			for _, port := range status.PortMap {
				add(port)
			}
		}
	}
	return agentapi.FormatPorts(ports)
}

func externalPort(cluster *v1alpha1.VirtualCluster) int32 {
	return cluster.Spec.KubeInKubeConfig.ExternalPort
}
