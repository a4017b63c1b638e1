package tree

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubenest-io/kubenest/internal/tree/kubelet"
	"github.com/kubenest-io/kubenest/internal/tree/services"
)

// Options are the settings of one run.
type Options struct {
	// Namespace holds the Clusters' credentials.
	Namespace          string
	ReservedNamespaces []string
	SyncPeriod         time.Duration
	// ClusterController is for a root in which no operator runs.
	ClusterController   bool
	DaemonSetController bool
	// InstallCRDs is for a root in which Kubenest is not installed.
	InstallCRDs bool

	LeaderElect                               bool
	LeaseName, LeaseNamespace                 string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	ProbeAddress, MetricsAddress              string

	// NodeAddress, NodeAddressType and ListenPort are where the root's API server finds the leaf Nodes' kubelet.
	NodeAddress, NodeAddressType string
	ListenPort                   int32
	KubeletKeys                  kubelet.Keys

	// RootAPIServer and the DNS settings tell the pods in members how to reach the root.
	RootAPIServer                       string
	DNSNamespace, DNSService, DNSDomain string

	Services services.Settings
}

func (o *Options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Namespace, "namespace", "kosmos-system", "The namespace that holds the Clusters' credentials.")
	flags.StringSliceVar(&o.ReservedNamespaces, "reserved-namespaces", []string{"kube-system"}, "Namespaces of which nothing is copied to members. Those that begin with kube- never are.")
	flags.DurationVar(&o.SyncPeriod, "sync-period", 0, "How often all objects are compared although nothing has changed; 0 means every ten hours.")
	flags.BoolVar(&o.InstallCRDs, "install-crds", false, "Install or update the tree's CRDs at the start, in a root that has no Kubenest.")
	flags.BoolVar(&o.ClusterController, "cluster-controller", false, "Also keep the Clusters' health and credentials, in a root that has no operator.")
	flags.BoolVar(&o.DaemonSetController, "daemonset-controller", false, "Run the DaemonSets of kosmos.io in the root and in every member.")

	flags.BoolVar(&o.LeaderElect, "leader-elect", true, "Act only while holding a lease, so that several replicas can run.")
	flags.StringVar(&o.LeaseName, "leader-elect-resource-name", "clustertree-cluster-manager", "Name of the lease.")
	flags.StringVar(&o.LeaseNamespace, "leader-elect-resource-namespace", "", "Namespace of the lease, if it is not --namespace.")
	flags.DurationVar(&o.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long others wait for a lease that is not renewed.")
	flags.DurationVar(&o.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before it exits.")
	flags.DurationVar(&o.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "The time between attempts to take or renew the lease.")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", ":8081", "Where /healthz and /readyz are served.")
	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", ":8080", "Where /metrics is served; 0 turns it off.")

	flags.StringVar(&o.NodeAddress, "leaf-node-ip", os.Getenv("LEAF_NODE_IP"), "The address at which the root's API server reaches this program. The default is $LEAF_NODE_IP.")
	flags.StringVar(&o.NodeAddressType, "preferred-address-type", cmp.Or(os.Getenv("PREFERRED-ADDRESS-TYPE"), string(corev1.NodeInternalIP)), "The type that leaf Nodes give that address, or $PREFERRED-ADDRESS-TYPE.")
	flags.Int32Var(&o.ListenPort, "listen-port", 10250, "The port of the leaf Nodes' kubelet, which serves logs and exec; 0 turns it off.")
	flags.StringVar(&o.KubeletKeys.CertFile, "tls-cert-file", os.Getenv("APISERVER_CERT_LOCATION"), "That port's certificate, or $APISERVER_CERT_LOCATION. Without one the program makes its own.")
	flags.StringVar(&o.KubeletKeys.KeyFile, "tls-private-key-file", os.Getenv("APISERVER_KEY_LOCATION"), "Its key, or $APISERVER_KEY_LOCATION.")
	flags.BoolVar(&o.KubeletKeys.Request, "request-serving-certificate", false, "Have the root sign that port's certificate, for an API server that verifies kubelets.")
	flags.StringVar(&o.KubeletKeys.ClientCAFile, "client-ca-file", os.Getenv("APISERVER_CA_CERT_LOCATION"), "The CA of that port's callers, or $APISERVER_CA_CERT_LOCATION. The default is that of the root's clients.")

	flags.StringVar(&o.RootAPIServer, "root-api-server", "", "The host:port at which pods in members reach the root's API server. The default is an endpoint of its Service kubernetes.")
	flags.StringVar(&o.DNSNamespace, "root-coredns-service-namespace", "kube-system", "Namespace of the root's DNS Service.")
	flags.StringVar(&o.DNSService, "root-coredns-service-name", "kube-dns", "The root's DNS Service, which pods in members ask. If it is empty they ask the member's.")
	flags.StringVar(&o.DNSDomain, "root-cluster-domain", "cluster.local", "The root's DNS domain.")

	o.Services.AddFlags(flags)
}

func (o *Options) validate() error {
	for _, namespace := range append([]string{o.Namespace}, o.ReservedNamespaces...) {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return fmt.Errorf("%q, in --namespace or --reserved-namespaces, is not the name of a namespace", namespace)
		}
	}
	if o.RootAPIServer != "" {
		host, port, _ := net.SplitHostPort(o.RootAPIServer)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(host)) > 0 {
			return fmt.Errorf("--root-api-server is %q; give a host and a port, as in api.example.com:6443", o.RootAPIServer)
		}
	}
	_, notIP := netip.ParseAddr(o.NodeAddress)
	switch {
	case !slices.Contains([]string{"InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname"}, o.NodeAddressType):
		return fmt.Errorf("--preferred-address-type is %q; choose InternalIP, ExternalIP, InternalDNS, ExternalDNS or Hostname", o.NodeAddressType)
	case o.NodeAddress != "" && notIP != nil && strings.HasSuffix(o.NodeAddressType, "IP"):
		return fmt.Errorf("--leaf-node-ip is %q, which is not an IP address", o.NodeAddress)
	case o.ListenPort < 0 || o.ListenPort > 65535:
		return fmt.Errorf("--listen-port is %d, which is not a port", o.ListenPort)
	case o.SyncPeriod < 0:
		return fmt.Errorf("--sync-period is %s, which is negative", o.SyncPeriod)
	case len(validation.IsDNS1123Subdomain(o.DNSDomain)) > 0:
		return fmt.Errorf("--root-cluster-domain is %q, which is not a DNS name", o.DNSDomain)
	}
	return o.Services.Validate()
}
