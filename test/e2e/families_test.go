//go:build lab

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const ipv6Ranges = `network: {serviceCIDRs: ["fd00:10:95::/108"], podCIDRs: ["fd00:10:236::/56"]}`

func TestLongIPv6TenantOnADualStackHost(t *testing.T) { tellIPv6Story(t) }

func TestLongIPv6HostServesATenant(t *testing.T) { tellIPv6Story(t) }

func tellIPv6Story(t *testing.T) {
	const entry, vip = "fd00:198:18::11", "fd00:198:18::200"
	s := newSpace(t, "six")
	offerVIPs(t)
	var tenant cluster
	works := func(t *testing.T, pod string) {
		t.Helper()
		tenant = s.ready(t, "t")
		port := fmt.Sprint(s.get(t, "t").Status.PortMap[v1alpha1.PortAPIServer])
		if want := "https://[" + entry + "]:" + port; tenant.config.Host != want {
			t.Errorf("the kubeconfig has %s, want %s", tenant.config.Host, want)
		}
		wantIn(t, tenant.kubectl(t, "get", "configmap", "-n", "kube-public", "cluster-info", "-o", "jsonpath={.data.kubeconfig}"), tenant.config.Host)
		tenant.wantN2At(t, net.JoinHostPort(entry, port))
		tenant.answersAt(t, net.JoinHostPort(vip, port), vip)
		tenant.callsOwnAPI(t, pod)
		tenant.serve(t, "default", "left", "n2")
		tenant.serve(t, "default", "right", "n3")
		tenant.fetch(t, "left", "http://right", "right")
	}

	step(t, "on the host's network", func(t *testing.T) {
		s.apply(t, "t", "promotePolicies: [{nodeCount: 2}], kubeInKubeConfig: {useNodeLocalDNS: true}, "+ipv6Ranges)
		works(t, "first")
		wantTunnel(t, tenant, "left", "n2")
	})
	step(t, "on a node port", func(t *testing.T) {
		s.patch(t, "t", "kubeInKubeConfig: {apiServerServiceType: nodePort}")
		works(t, "second")
	})
}

func TestLongDualStackTenant(t *testing.T) {
	s := newSpace(t, "dual")
	s.apply(t, "t", `promotePolicies: [{nodeCount: 2}], network: {serviceCIDRs: [10.95.0.0/16, "fd00:10:95::/108"], podCIDRs: [10.236.0.0/16, "fd00:10:236::/56"]}`)
	s.apply(t, "reversed", `network: {serviceCIDRs: ["fd00:10:95::/108", 10.95.0.0/16], podCIDRs: ["fd00:10:236::/56", 10.236.0.0/16]}`)
	s.ready(t, "reversed").kubectl(t, "get", "--raw", "/readyz")
	wantIn(t, s.kubectl(t, "get", "service", "reversed-apiserver", "-o", "jsonpath={.spec.ipFamilies}"), `["IPv6","IPv4"]`)

	tenant := s.ready(t, "t")
	tenant.serve(t, "default", "left", "n2")
	tenant.serve(t, "default", "right", "n3")
	tenant.kubectl(t, "patch", "service", "right", "-p", `{"spec": {"ipFamilyPolicy": "RequireDualStack"}}`)
	addresses := strings.Fields(tenant.kubectl(t, "get", "service", "right", "-o", "jsonpath={.spec.clusterIPs[*]}"))
	if len(addresses) != 2 {
		t.Fatalf("the Service has %q", addresses)
	}
	for _, address := range addresses {
		tenant.fetch(t, "left", "http://"+net.JoinHostPort(address, "80"), "right")
	}
	port := fmt.Sprint(s.get(t, "t").Status.PortMap[v1alpha1.PortAPIServer])
	for entry, machine := range map[string]string{"198.18.0.11": "198.18.0.12", "fd00:198:18::11": "fd00:198:18::12"} {
		tenant.answersAt(t, net.JoinHostPort(entry, port), entry)
		tenant.answersAt(t, net.JoinHostPort(machine, "30443"), entry)
	}
}
