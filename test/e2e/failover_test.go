//go:build lab

package e2e

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongFourMachinesSurviveAControlPlaneNode(t *testing.T) {
	s := newSpace(t, "failover", "n3", "n4")
	// n1 cannot lose power, since it runs the host. A tenant that enters there makes the next one enter elsewhere.
	s.apply(t, "decoy", "datastore: {resources: {requests: {cpu: 1000}}}")
	host.await(t, "jsonpath={.status.entryNodes[0]}=n1", "-n", s.name, "vc/decoy")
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

			// In nodePort mode an agent's connection to the other server may have led through the dead node.
			s.reaches(t, "t", v1alpha1.ConditionTunnelReady, "Ready")

			// A new pod behind a new Service needs the scheduler, the kubelet, kube-proxy, DNS and the tunnel.
			name := fmt.Sprintf("after-%d", status.PortMap[v1alpha1.PortAPIServer])
			eventually(t, "the other API server takes writes", func() error {
				_, err := tenant.try("", "annotate", "--overwrite", "--request-timeout=5s", "namespace", "default", "example.com/mode="+mode)
				return err
			})
			tenant.serve(t, "default", name, "n2")
			tenant.fetch(t, "web", "http://"+name, name)
			tenant.callsOwnAPI(t, name)
			s.reaches(t, "t", v1alpha1.ConditionExposureReady, "EntryNodeDown")

			// The dead node must not hold up a change.
			s.patch(t, "t", "externalIps: ["+name+".example.com]")
			tenant.answersAt(t, status.MachineEndpoints[1], name+".example.com")
		})
	}
}

func TestLongANewAddressPassesADeadMachine(t *testing.T) {
	s := newSpace(t, "past")
	s.apply(t, "t", "promotePolicies: [{nodeCount: 2}]")
	tenant := s.ready(t, "t")
	dead := must(theLab.Machine("n3"))(t)
	check(t, dead.Kill(t.Context()))
	defer func() { check(t, dead.Boot(t.Context())) }()
	tenant.await(t, "condition=Ready=Unknown", "node/n3")

	s.patch(t, "t", "kubeInKubeConfig: {externalPort: 24443}")
	s.reaches(t, "t", v1alpha1.ConditionControlPlaneReady, "Ready")
	s.open(t, "t").wantN2At(t, "198.18.0.11:24443")
}
