package controlplane

import (
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/coredns"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// DNSObjects returns the CoreDNS that serves the tenant from the host.
func (p Plane) DNSObjects() (*coreac.ConfigMapApplyConfiguration, *appsac.DeploymentApplyConfiguration) {
	keys, name := p.keyring("pki"), p.Workload(tenant.PartDNS)
	config := coredns.Config(p.Tenant, keys.control(pki.DNS.Kubeconfig()))
	pod := coredns.Into(p.pod(tenant.PartDNS), p.Tenant, name, keys.mount()).WithVolumes(keys.asVolume())
	inputs := checksum.Of([]byte(keys.checksum()), []byte(checksum.OfFiles(config)))
	return coreac.ConfigMap(name, p.Namespace).WithData(config), p.deployment(tenant.PartDNS, min(p.APIServer.Replicas, 2), inputs, pod)
}
