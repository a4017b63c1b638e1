package tenant

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Pin returns what to record in status.pinned when a tenant is first seen: the operator's defaults, except
// that a setting which cannot change later takes the spec's value. defaults.EtcdSize is the size for each machine.
func Pin(spec v1alpha1.VirtualClusterSpec, defaults v1alpha1.Pinned) (*v1alpha1.Pinned, error) {
	kube := spec.KubeInKubeConfig
	pinned := defaults.DeepCopy()
	pinned.KubernetesVersion = cmp.Or(spec.KubernetesVersion, defaults.KubernetesVersion)
	pinned.DataStore = spec.Datastore.Shared
	pinned.EtcdReplicas = cmp.Or(spec.Datastore.Replicas, defaults.EtcdReplicas)
	pinned.EtcdStorageClass = cmp.Or(kube.EtcdStorageClass, defaults.EtcdStorageClass)
	pinned.Network = pinNetwork(spec, pinned.Network)

	size, err := resource.ParseQuantity(defaults.EtcdSize)
	if err != nil {
		return nil, fmt.Errorf("the operator's etcd unit size %q: %w", defaults.EtcdSize, err)
	}
	size.Mul(int64(max(1, MachinesWanted(spec))))
	pinned.EtcdSize = cmp.Or(kube.EtcdUnitSize, size.String())
	return pinned, nil
}

func pinNetwork(spec v1alpha1.VirtualClusterSpec, network v1alpha1.Network) v1alpha1.Network {
	asked := spec.Network.DeepCopy()
	network.DNSDomain = cmp.Or(asked.DNSDomain, network.DNSDomain)
	network.PodNetwork = cmp.Or(asked.PodNetwork, network.PodNetwork)
	if len(asked.ServiceCIDRs) > 0 {
		network.ServiceCIDRs = asked.ServiceCIDRs
	}
	if clusterCIDR := spec.KubeInKubeConfig.ClusterCIDR; len(asked.PodCIDRs) == 0 && clusterCIDR != "" {
		for text := range strings.SplitSeq(clusterCIDR, ",") {
			asked.PodCIDRs = append(asked.PodCIDRs, v1alpha1.CIDR(text))
		}
	}
	if len(asked.PodCIDRs) > 0 {
		network.PodCIDRs = asked.PodCIDRs
	}
	return network
}

// MachinesWanted adds up the promote policies.
func MachinesWanted(spec v1alpha1.VirtualClusterSpec) int {
	total := 0
	for _, policy := range spec.PromotePolicies {
		total += int(policy.NodeCount)
	}
	return total
}
