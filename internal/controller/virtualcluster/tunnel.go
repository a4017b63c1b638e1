package virtualcluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	tunnelCheckInterval = 10 * time.Second
	// tunnelSample is how many machines are dialled. The agents' own readiness speaks for the others.
	tunnelSample = 3
)

// recordTunnel sets TunnelReady.
func (p *pass) recordTunnel() {
	var lentNodes int
	var ready []string
	for name, node := range p.nodes {
		if lent(node) {
			if lentNodes++; hostnode.Ready(node) {
				ready = append(ready, name)
			}
		}
	}
	servers := p.readyAPIServers()
	if len(ready) == 0 || len(servers) == 0 {
		p.tunnels.Stop(p.key)
	}
	status := &p.cluster.Status
	var err error
	switch {
	case p.nodes == nil || len(servers) == 0:
		err = p.disconnected()
	case lentNodes == 0:
		condition.Set(&status.Conditions, p.cluster.Generation, v1alpha1.ConditionTunnelReady, true, "NoMachines", "The cluster has no machine to reach")
		return
	case len(ready) == 0:
		err = condition.Waiting("WaitingForMachines", "No machine is Ready to be dialled")
	default:
		slices.Sort(ready)
		err = p.checkTunnel(servers, ready[:min(len(ready), tunnelSample)])
	}
	if errors.Is(err, observe.ErrPending) && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		// What was known may be from before the machines came, and must not make the cluster Ready.
		err = condition.Waiting("Checking", "Dialling the machines through the tunnel")
	}
	p.record(v1alpha1.ConditionTunnelReady, err)
}

func (p *pass) readyAPIServers() []remote.APIServer {
	var servers []remote.APIServer
	for _, pod := range p.podsOf(tenant.PartAPIServer) {
		if podReady(pod) {
			port := strconv.Itoa(int(controlplane.APIServerPort(&pod)))
			servers = append(servers, remote.APIServer{Pod: pod.Name, Address: net.JoinHostPort(pod.Status.PodIP, port)})
		}
	}
	return servers
}

func (p *pass) checkTunnel(servers []remote.APIServer, nodes []string) error {
	files := p.plane.Credentials.Control
	ca, pair := files[pki.ClusterCA.Cert()], files.Pair(pki.Operator)
	identity, through := [][]byte{pair.Cert}, p.site.Dial
	for _, server := range servers {
		identity = append(identity, []byte(server.Pod), []byte(server.Address))
	}
	for _, node := range nodes {
		identity = append(identity, []byte(node))
	}
	_, err := p.tunnels.Ensure(p.key, checksum.Of(identity...), func(ctx context.Context, report func(struct{})) error {
		operator, err := pki.TLSClient(ca, pair, "kubernetes")
		if err != nil {
			return err
		}
		// Every dial takes a connection of its own. So once all machines have answered they take turns, and skip the certificates.
		operator.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		due, turn := nodes, 0
		return observe.Every(tunnelCheckInterval, func(ctx context.Context) error {
			err := remote.CheckTunnel(ctx, through, operator, servers, due)
			due, turn = nodes[turn:turn+1], (turn+1)%len(nodes)
			return err
		})(ctx, report)
	})
	if err != nil && !errors.Is(err, observe.ErrPending) {
		return condition.Waiting("TunnelBroken", "%v; see the logs of DaemonSet kube-system/%s in the cluster, and whether its machines reach %s",
			err, tenant.TunnelAgent, condition.Some(p.plane.Access.TunnelRoute().Endpoints(), " and "))
	}
	return err
}
