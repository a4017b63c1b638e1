package controlplane

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	egressDir  = "/etc/kubernetes/egress"
	egressFile = "egress_selector_configuration.yaml"
	socketDir  = "/run/konnectivity"
	socketPath = socketDir + "/server.sock"

	// lastRequests is the time that a stopping API server's last requests have to use the tunnel.
	lastRequests = 2 * time.Second
)

func socketVolume() *coreac.VolumeApplyConfiguration {
	return coreac.Volume().WithName("socket").WithEmptyDir(coreac.EmptyDirVolumeSource().WithMedium(corev1.StorageMediumMemory))
}

func socketMount() *coreac.VolumeMountApplyConfiguration {
	return coreac.VolumeMount().WithName("socket").WithMountPath(socketDir)
}

// egressConfig sends the API server's traffic for nodes, pods and Services through the tunnel.
func (p Plane) egressConfig(keys *keyring) ([]byte, error) {
	connection := apiserverv1beta1.Connection{
		ProxyProtocol: apiserverv1beta1.ProtocolGRPC,
		Transport:     &apiserverv1beta1.Transport{UDS: &apiserverv1beta1.UDSTransport{UDSName: socketPath}},
	}
	if p.Tunnel == v1alpha1.TunnelTCP {
		connection = apiserverv1beta1.Connection{
			ProxyProtocol: apiserverv1beta1.ProtocolHTTPConnect,
			Transport: &apiserverv1beta1.Transport{TCP: &apiserverv1beta1.TCPTransport{
				URL: fmt.Sprintf("https://127.0.0.1:%d", p.listenPorts().TunnelServer),
				TLSConfig: &apiserverv1beta1.TLSConfig{
					CABundle:   keys.control(pki.TunnelCA.Cert()),
					ClientCert: keys.control(pki.TunnelClient.Cert()),
					ClientKey:  keys.control(pki.TunnelClient.Key()),
				},
			}},
		}
	}
	return yaml.Marshal(apiserverv1beta1.EgressSelectorConfiguration{
		TypeMeta:         metav1.TypeMeta{APIVersion: "apiserver.k8s.io/v1beta1", Kind: "EgressSelectorConfiguration"},
		EgressSelections: []apiserverv1beta1.EgressSelection{{Name: "cluster", Connection: connection}},
	})
}

func (p Plane) tunnelServer(keys *keyring) *coreac.ContainerApplyConfiguration {
	ports := p.listenPorts()
	flags := podspec.Flags{
		"agent-port":              number(ports.TunnelAgent),
		"health-port":             number(ports.TunnelHealth),
		"admin-port":              number(ports.TunnelAdmin),
		"cluster-cert":            keys.control(pki.TunnelServer.Cert()),
		"cluster-key":             keys.control(pki.TunnelServer.Key()),
		"cipher-suites":           cipherSuites,
		"kubeconfig":              keys.control(pki.TunnelReviewer.Kubeconfig()),
		"agent-namespace":         metav1.NamespaceSystem,
		"agent-service-account":   tenant.TunnelAgent,
		"authentication-audience": tenant.TunnelAudience,
		"server-count":            number(p.APIServer.Replicas),
		"proxy-strategies":        p.tunnelStrategies(),
		"keepalive-time":          "30s",
		// An agent that looks for further servers costs a token review each time, and the default allows five a second.
		"kubeconfig-qps":   "200",
		"kubeconfig-burst": "400",
	}
	maps.Copy(flags, p.tunnelFrontendFlags(keys))
	// The server is ready only with an agent. That must not keep the API server of a tenant with no machines out of service.
	alive := http(ports.TunnelHealth, "/healthz")
	container := podspec.Probed(podspec.Container("konnectivity-server-container", p.Images.TunnelServer, "/proxy-server"), alive, alive).
		WithArgs(flags.Args()...).
		WithPorts(podspec.Port(portTunnelAgent, ports.TunnelAgent), podspec.Port(portTunnelServer, ports.TunnelServer),
			podspec.Port(portTunnelHealth, ports.TunnelHealth), podspec.Port(portTunnelAdmin, ports.TunnelAdmin)).
		WithResources(podspec.Requests("10m", "32Mi")).
		WithVolumeMounts(keys.mount(), socketMount())
	if delay, err := time.ParseDuration(p.exposureFlags()["shutdown-delay-duration"]); err == nil {
		// The API server takes requests for that long after it is told to stop, and they may need a webhook.
		container.WithLifecycle(coreac.Lifecycle().WithPreStop(coreac.LifecycleHandler().
			WithSleep(coreac.SleepAction().WithSeconds(int64((delay + lastRequests).Seconds())))))
	}
	return container
}

func (p Plane) tunnelFrontendFlags(keys *keyring) podspec.Flags {
	if p.Tunnel == v1alpha1.TunnelUDS {
		return podspec.Flags{"mode": "grpc", "uds-name": socketPath, "delete-existing-uds-file": "true", "server-port": "0"}
	}
	return podspec.Flags{
		"mode":                "http-connect",
		"server-bind-address": "127.0.0.1",
		"server-port":         number(p.listenPorts().TunnelServer),
		"server-ca-cert":      keys.control(pki.TunnelCA.Cert()),
		"server-cert":         keys.control(pki.TunnelFrontend.Cert()),
		"server-key":          keys.control(pki.TunnelFrontend.Key()),
	}
}
