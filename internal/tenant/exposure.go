package tenant

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxNodePortEntries is enough to lose one while another is being replaced.
const maxNodePortEntries = 3

func exposureOf(spec v1alpha1.VirtualClusterSpec) v1alpha1.Exposure {
	if spec.Cloud.Account != "" {
		return cmp.Or(spec.KubeInKubeConfig.APIServerServiceType, v1alpha1.ExposureLoadBalancer)
	}
	return cmp.Or(spec.KubeInKubeConfig.APIServerServiceType, v1alpha1.ExposureHostNetwork)
}

// EntriesWanted returns how many host nodes should lead to the API server.
func (t *Tenant) EntriesWanted() int {
	switch t.Exposure {
	case v1alpha1.ExposureHostNetwork:
		return int(t.APIServer.Replicas)
	case v1alpha1.ExposureNodePort:
		return min(int(t.APIServer.Replicas), maxNodePortEntries)
	}
	// The balancer outlasts a node, so DNS on the host should too.
	return maxNodePortEntries
}

// LoadBalancer is what the user wants of the Service in loadBalancer mode.
type LoadBalancer struct {
	Class        string
	Annotations  map[string]string
	SourceRanges []string
	// Internal and Existing are for a balancer in the cloud account.
	Internal bool
	Existing string
}

func newLoadBalancer(spec v1alpha1.LoadBalancer, cloud Cloud) (LoadBalancer, field.ErrorList) {
	balancer := LoadBalancer{Class: spec.Class, Annotations: map[string]string{}, Internal: spec.Internal, Existing: spec.Existing}
	if cloud.Used() {
		balancer.Class = cmp.Or(spec.Class, CloudBalancerClass)
	}
	for key, value := range spec.Annotations {
		balancer.Annotations[key] = string(value)
	}
	for _, source := range spec.SourceRanges {
		balancer.SourceRanges = append(balancer.SourceRanges, string(source))
	}
	problems := apivalidation.ValidateAnnotations(balancer.Annotations, field.NewPath("spec", "exposure", "loadBalancer", "annotations"))
	// They come in a map's order, and a status that changes with every pass would never rest.
	slices.SortFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return balancer, problems
}

// Public is an address that the user chose. Either part may be zero.
type Public struct {
	Host string
	Port int32
}

func newPublic(spec v1alpha1.ExposureSettings) Public {
	return Public{Host: strings.ToLower(string(spec.Address)), Port: spec.Port}
}

// VIPOf returns the virtual IP that a cluster has, or the zero value.
func VIPOf(cluster *v1alpha1.VirtualCluster) netip.Addr {
	address, _ := netip.ParseAddr(cluster.Status.VIPMap[v1alpha1.VIPKey])
	return address
}

// VIPRequest is what a tenant says about a virtual IP. With neither Required nor Refused it leaves that to the host.
type VIPRequest struct {
	Required, Refused bool
	// Choices are the only addresses that will do, the best first, if there are any.
	Choices []netip.Addr
}

func newVIPRequest(spec v1alpha1.VirtualClusterSpec) VIPRequest {
	var request VIPRequest
	for _, text := range spec.KubeInKubeConfig.TenantEntrypoint.ExternalVIPs {
		// The CRD admits only addresses. The zero value is in no pool.
		address, _ := netip.ParseAddr(string(text))
		request.Choices, request.Required = append(request.Choices, address), true
	}
	if wanted := spec.Exposure.VirtualIP; wanted != nil {
		request.Required, request.Refused = *wanted, !*wanted
	}
	return request
}
