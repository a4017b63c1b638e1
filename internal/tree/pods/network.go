package pods

import (
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
)

// +kubebuilder:rbac:groups="",resources=services,verbs=get
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=get,resourceNames=kubernetes

// Network says how pods in members reach the root.
type Network struct {
	// APIServer is a host and port. Without it, an endpoint of the root's Service kubernetes is used.
	APIServer string
	// DNSService is the root's. Without a name, pods ask the member's.
	DNSService client.ObjectKey
	DNSDomain  string
}

// rootAddresses remembers for a few seconds what it has looked up, which spares watching all of the root's Services.
type rootAddresses struct {
	Network
	reader client.Reader

	mu         sync.Mutex
	read       time.Time
	apiServers []string
	dns        string
}

func (a *rootAddresses) lookUp(ctx context.Context) (apiServers []string, dns string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.read) < lookAgain/2 {
		return a.apiServers, a.dns, nil
	}
	var endpoints discoveryv1.EndpointSlice
	if a.APIServer != "" {
		apiServers = []string{a.APIServer}
	} else if err := a.reader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}, &endpoints); client.IgnoreNotFound(err) != nil {
		return nil, "", fmt.Errorf("find the root's API server: %w", err)
	}
	for _, endpoint := range endpoints.Endpoints {
		if len(endpoints.Ports) > 0 && endpoints.Ports[0].Port != nil {
			apiServers = append(apiServers, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*endpoints.Ports[0].Port))))
		}
	}
	var service corev1.Service
	if a.DNSService.Name != "" {
		if err := a.reader.Get(ctx, a.DNSService, &service); client.IgnoreNotFound(err) != nil {
			return nil, "", fmt.Errorf("find the root's DNS: %w", err)
		}
	}
	a.read, a.apiServers, a.dns = time.Now(), apiServers, service.Spec.ClusterIP
	return a.apiServers, a.dns, nil
}

// pointAt makes the root the cluster that a copy's containers take themselves to be in.
func (a *rootAddresses) pointAt(ctx context.Context, original *corev1.Pod, spec *corev1.PodSpec, toMember func(string) string) error {
	apiServers, dns, err := a.lookUp(ctx)
	if err != nil {
		return err
	}
	if len(apiServers) == 0 {
		return condition.Stalled("NoRootAddress", "The root's Service kubernetes has no endpoints; give ClusterTree the flag --root-api-server")
	}
	host, port, err := net.SplitHostPort(apiServers[crc32.ChecksumIEEE([]byte(original.UID))%uint32(len(apiServers))])
	if err != nil {
		return err
	}
	for container := range containers(spec) {
		var variables []corev1.EnvVar
		for _, variable := range []corev1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: host}, {Name: "KUBERNETES_SERVICE_PORT", Value: port}} {
			if !slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name }) {
				variables = append(variables, variable)
			}
		}
		container.Env = append(variables, container.Env...)
	}
	asksCluster := spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet || spec.DNSPolicy == corev1.DNSClusterFirst && !spec.HostNetwork
	switch {
	case !asksCluster || a.DNSService.Name == "":
	case net.ParseIP(dns) == nil:
		return condition.Stalled("NoRootDNS", "The root has no Service %s with a cluster IP; set ClusterTree's --root-coredns-service-name, or make it empty for the member's DNS", a.DNSService)
	default:
		spec.DNSPolicy, spec.DNSConfig = corev1.DNSNone, resolver(toMember(dns), original.Namespace, a.DNSDomain, spec.DNSConfig)
	}
	return nil
}

// resolver is what a kubelet of the root would write, with the pod's own settings laid over it.
func resolver(server, namespace, domain string, own *corev1.PodDNSConfig) *corev1.PodDNSConfig {
	if own == nil {
		own = &corev1.PodDNSConfig{}
	}
	joined := func(limit int, first, rest []string) []string {
		all := slices.Concat(first, slices.DeleteFunc(rest, func(item string) bool { return slices.Contains(first, item) }))
		return all[:min(len(all), limit)]
	}
	config := &corev1.PodDNSConfig{
		Nameservers: joined(3, []string{server}, own.Nameservers),
		Searches:    joined(32, []string{namespace + ".svc." + domain, "svc." + domain, domain}, own.Searches),
		Options:     own.Options,
	}
	if !slices.ContainsFunc(own.Options, func(option corev1.PodDNSConfigOption) bool { return option.Name == "ndots" }) {
		config.Options = append(config.Options, corev1.PodDNSConfigOption{Name: "ndots", Value: new("5")})
	}
	return config
}
