package addons

import (
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/coredns"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const localDNSName = "node-local-dns"

func localDNS(t *tenant.Tenant) []runtime.ApplyConfiguration {
	if !t.NodeLocalDNS || t.Supplied.NodeLocalDNS {
		return nil
	}
	config := coredns.CacheConfig(t)
	// Only a lent machine has a node-agent, which gives it the address to listen on.
	pod := coredns.CacheInto(asRoot(), t, localDNSName).WithNodeSelector(map[string]string{v1alpha1.LabelNodeState: string(v1alpha1.NodeOccupied)})
	daemonSet := onEveryMachine(localDNSName, pod)
	daemonSet.Spec.Template.WithAnnotations(map[string]string{podspec.ChecksumAnnotation: checksum.OfFiles(config)})
	return []runtime.ApplyConfiguration{
		coreac.ServiceAccount(localDNSName, namespace), coreac.ConfigMap(localDNSName, namespace).WithData(config), daemonSet,
	}
}
