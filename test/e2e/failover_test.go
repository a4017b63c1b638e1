//go:build lab

package e2e

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// The host's own control plane is on n1, so the tenant is put on three other machines, of which any can go.
func TestLongFiveMachinesSurviveAControlPlaneNode(t *testing.T) {
	const label = "node-role.kubernetes.io/control-plane"
	planes := []string{"n3", "n4", "n5"}
	s := newSpace(t, "failover")
	for _, name := range planes {
		kosmosctl(t, "node", "reserve", name)
		host.kubectl(t, "label", "node", name, label+"=")
		t.Cleanup(func() { host.kubectl(t, "label", "node", name, label+"-") })
	}
	host.kubectl(t, "label", "node", "n1", label+"-")
	t.Cleanup(func() { host.kubectl(t, "label", "node", "n1", label+"=") })
	s.apply(t, "t", onN2+", datastore: {replicas: 3}, controlPlane: {apiServer: {replicas: 2}}")
	s.ready(t, "t").serve(t, "default", "web", "n2")

	for _, mode := range []string{"hostNetwork", "nodePort"} {
		step(t, mode, func(t *testing.T) {
			s.patch(t, "t", "kubeInKubeConfig: {apiServerServiceType: "+mode+"}")
			first := must(url.Parse(s.ready(t, "t").config.Host))(t).Host
			status := s.get(t, "t").Status
			if len(status.MachineEndpoints) != 2 || status.MachineEndpoints[0] != first {
				t.Fatalf("machines have %q, want %s and one more", status.MachineEndpoints, first)
			}
			tenant := s.openAt(t, "t", status.MachineEndpoints[1])
			lost := must(theLab.Machine(status.EntryNodes[0]))(t)
			check(t, lost.Kill(t.Context()))
			defer func() { check(t, lost.Boot(t.Context())) }()
			// Until the host knows, a part of all new connections still goes there.
			host.await(t, "condition=Ready=Unknown", "node/"+lost.Name)

			// A new pod behind a new Service needs the scheduler, the kubelet, kube-proxy, DNS and the tunnel.
			name := fmt.Sprintf("after-%d", status.PortMap[v1alpha1.PortAPIServer])
			eventually(t, "the other API server takes writes", func() error {
				_, err := tenant.try("", "annotate", "--overwrite", "--request-timeout=5s", "namespace", "default", "example.com/mode="+mode)
				return err
			})
			tenant.serve(t, "default", name, "n2")
			tenant.fetch(t, "web", "http://"+name, name)
			tenant.callsOwnAPI(t, name)
		})
	}
}
