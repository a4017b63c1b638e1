package globalnode

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// reservePorts keeps a node on which control planes may run from giving their ports to outgoing connections,
// as it otherwise does with those in the kernel's ephemeral range.
func (p *pass) reservePorts(ctx context.Context) error {
	if p.link == nil || p.home == nil && p.link.Status.Cluster == agentapi.Home {
		return nil
	}
	var wanted string
	if p.node != nil && p.stateLabel() == string(v1alpha1.NodeReserved) && (p.home.Member == nil || p.home.Member.Cluster.Spec.HostOptions.ControlPlanes) {
		var err error
		if wanted, err = p.ports.get(ctx); err != nil {
			return err
		}
	}
	if wanted == p.link.Status.ReservedPorts {
		return nil
	}
	_, err := order(ctx, "reserve the control planes' ports", p.link.ReservePorts, agentapi.ReservePortsRequest{Ports: wanted})
	return err
}

// portsInUse keeps the answer of hostPorts, which takes a look at every tenant, until an event may have changed it.
type portsInUse struct {
	pool, clusters client.Reader
	namespace      string

	mu    sync.Mutex
	known *string
}

// changedBy forgets the answer before find wakes those who will ask for it.
func (u *portsInUse) changedBy(find handler.MapFunc) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		u.mu.Lock()
		u.known = nil
		u.mu.Unlock()
		return find(ctx, object)
	})
}

func (u *portsInUse) get(ctx context.Context) (string, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.known != nil {
		return *u.known, nil
	}
	// The tenants report a pool that is invalid, and keep the ports that they have.
	offered, _, err := index.OfferedPorts(ctx, u.pool, u.namespace)
	if err != nil {
		return "", err
	}
	clusters, err := index.Scan(ctx, u.clusters, &v1alpha1.VirtualCluster{}, &v1alpha1.VirtualClusterList{})
	if err != nil {
		return "", err
	}
	u.known = new(hostPorts(offered, clusters))
	return *u.known, nil
}

// hostPorts returns every port that a control plane has, asks for or may be given.
func hostPorts(offered []int32, clusters []*v1alpha1.VirtualCluster) string {
	var ports []uint16
	add := func(port int32) {
		if port != 0 {
			ports = append(ports, uint16(port))
		}
	}
	for _, port := range offered {
		add(port)
	}
	for _, cluster := range clusters {
		add(externalPort(cluster))
		if status := &cluster.Status; status.Exposure == v1alpha1.ExposureHostNetwork {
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
