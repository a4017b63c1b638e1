//go:build lab

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestTenantsOnBothClouds(t *testing.T) {
	accounts := []*account{newAccount(t, "alibaba"), newAccount(t, "azure")}
	s := newSpace(t, "clouds")
	for _, a := range accounts {
		kosmosctl(t, "create", "vc", a.name, "-n", s.name, "--cloud-account", a.name, "--nodes", "1", "--wait=false")
	}
	for _, a := range accounts {
		var c cluster
		var machine string
		step(t, a.name+": kubectl and a machine come through the balancer", func(t *testing.T) {
			c = s.through(t, a.name, a.ranges.Public)
			wantOneUntroubledRevision(t, s, a.name)
			machine = s.get(t, a.name).Status.Nodes[0].Name
			balancer := s.get(t, a.name).Status.LoadBalancerAddresses[0]
			wantIn(t, on(t, machine, "ss", "-Htnp", "state", "established", "dst", balancer+":443"), `"kubelet"`, `"kube-proxy"`)
			wantIn(t, on(t, machine, "ss", "-Htnp", "state", "established", "dst", balancer+":8132"), `"proxy-agent"`)
			wantIn(t, c.kubectl(t, "get", "node", machine, "-o", "jsonpath={.spec.providerID} {.metadata.labels}"),
				a.providerIDs[machine], "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type")
			if addresses := c.kubectl(t, "get", "nodes,pods", "-A", "-o", "jsonpath={..addresses}{..podIPs}"); strings.Contains(addresses, "fd00:") {
				t.Errorf("an IPv4 cluster has the addresses %s", addresses)
			}
			if events := c.kubectl(t, "get", "events", "--field-selector=reason=AddNodeFailed", "-o", "name"); events != "" {
				t.Errorf("a machine's arrival was reported as a failure: %s", events)
			}
		})
		step(t, a.name+": a Service gets an address that answers, also to pods", func(t *testing.T) {
			c.serve(t, "default", "web", machine)
			c.fetch(t, "web", "http://"+c.balanced(t, "default", "web", ""), "web")
			s.wantWell(t, a.name)
		})
		step(t, a.name+": the credentials are neither in the tenant nor in its namespace", func(t *testing.T) {
			const kinds = "secrets,configmaps,pods,events"
			visible := s.kubectl(t, "get", kinds+",vc", "-o", "yaml") + c.kubectl(t, "get", kinds, "-A", "-o", "yaml")
			secret := a.Credentials()[map[string]string{"alibaba": "accessKeySecret", "azure": "clientSecret"}[a.name]]
			if strings.Contains(visible, string(secret)) || strings.Contains(visible, base64.StdEncoding.EncodeToString(secret)) {
				t.Error("they are there")
			}
		})
	}
	step(t, "after deletion each account is as it was", func(t *testing.T) {
		s.kubectl(t, "delete", "vc", "--all", "--timeout="+patience.String())
		for _, a := range accounts {
			a.wantUntouched(t)
		}
		if left := host.kubectl(t, "get", "deployments,pods,configmaps,secrets", "-n", operatorNamespace, "-l", v1alpha1.LabelServes, "-o", "name"); left != "" {
			t.Errorf("the operator's namespace still has %s", left)
		}
	})
}

func TestLongCloudBalancerIsBorrowedAndFollowsTheAPIServer(t *testing.T) {
	for _, name := range cloudNames {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, name)
			s := newSpace(t, "follow-"+name, "n3")
			borrowed := a.addOutsideBalancer(t)
			s.apply(t, "t", "cloud: {account: "+name+"}, exposure: {loadBalancer: {existing: "+borrowed+"}}")
			wantIn(t, s.reaches(t, "t", v1alpha1.ConditionExposureReady, "LoadBalancerRefused"), borrowed, "loadBalancers")
			a.allow(t, s, "loadBalancers: ["+borrowed+"]")
			c := s.through(t, "t", a.ranges.Public)

			from := s.apiServerNode(t, "t")
			a.wantMention(t, a.asBackend(from), true)
			host.kubectl(t, "cordon", from)
			defer host.kubectl(t, "uncordon", from)
			s.kubectl(t, "delete", "pods", "-l", v1alpha1.LabelComponent+"="+string(tenant.PartAPIServer))
			a.wantMention(t, a.asBackend(from), false)
			a.wantMention(t, a.asBackend(s.apiServerNode(t, "t")), true)
			if now := s.through(t, "t", a.ranges.Public); now.config.Host != c.config.Host {
				t.Errorf("the address was %s, and is %s", c.config.Host, now.config.Host)
			}

			s.kubectl(t, "delete", "vc", "t", "--timeout="+patience.String())
			a.wantUntouched(t)
		})
	}
}

func (s space) apiServerNode(t *testing.T, name string) (node string) {
	t.Helper()
	eventually(t, "the API server has a node", func() error {
		node = s.kubectl(t, "get", "pods", "-o", "jsonpath={.items[*].spec.nodeName}",
			"-l", fmt.Sprintf("%s=%s,%s=%s", v1alpha1.LabelVirtualCluster, name, v1alpha1.LabelComponent, tenant.PartAPIServer))
		return expect(len(strings.Fields(node)) == 1, "it has %q", node)
	})
	return node
}
