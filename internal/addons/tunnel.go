package addons

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const (
	tunnelService    = "konnectivity-server"
	tunnelPortName   = "proxy-server"
	tunnelHealthPort = 8093
	tunnelTokenDir   = "/var/run/secrets/konnectivity"
)

func tunnel(t *tenant.Tenant, access tenant.Access) []runtime.ApplyConfiguration {
	route := access.TunnelRoute()
	// Going straight to a single address keeps logs and exec working when kube-proxy is what needs debugging.
	server, port := route.Addresses[0], route.Port
	if len(route.Addresses) > 1 {
		server = t.Network.TunnelIP()
	}
	flags := podspec.Flags{
		"proxy-server-host":          server.String(),
		"proxy-server-port":          strconv.Itoa(int(port)),
		"ca-cert":                    tunnelTokenDir + "/" + corev1.ServiceAccountRootCAKey,
		"service-account-token-path": tunnelTokenDir + "/token",
		"agent-id":                   "$(NODE_NAME)",
		"agent-identifiers":          "host=$(NODE_IP)",
		"health-server-port":         strconv.Itoa(tunnelHealthPort),
		"admin-bind-address":         "127.0.0.1",
		"keepalive-time":             "30s",
		"sync-interval-cap":          "2s",
	}
	if t.Tree {
		// The tree has an agent too, which must get only what is meant for it.
		flags["agent-identifiers"] += "&default-route=true"
	}
	if t.APIServer.Replicas > 1 || t.Exposure != v1alpha1.ExposureHostNetwork {
		// Servers overlap when they roll, and an agent that is content with the old one would miss the new.
		flags["sync-forever"] = "true"
	}
	container := podspec.Container(tenant.TunnelAgent, t.Images.TunnelAgent, "/proxy-agent").
		WithArgs(flags.Args()...).
		WithEnv(podspec.FieldEnv("NODE_NAME", "spec.nodeName"), podspec.FieldEnv("NODE_IP", "status.hostIP")).
		WithResources(podspec.Requests("10m", "32Mi")).
		WithVolumeMounts(podspec.Mount("token", tunnelTokenDir))
	probe := func(path string, period, failures int32) *coreac.ProbeApplyConfiguration {
		return podspec.Probe(podspec.Get(corev1.URISchemeHTTP, tunnelHealthPort, path), period, failures)
	}
	// An agent that finds its port busy, as with a predecessor that a restore has orphaned, never tries it again.
	// A start-up probe would put off the restart that mends that.
	container.WithReadinessProbe(probe("/readyz", 1, 9)).WithLivenessProbe(probe("/healthz", 5, 4))
	token := coreac.Volume().WithName("token").WithProjected(coreac.ProjectedVolumeSource().WithSources(
		coreac.VolumeProjection().WithServiceAccountToken(coreac.ServiceAccountTokenProjection().WithAudience(tenant.TunnelAudience).WithPath("token")),
		coreac.VolumeProjection().WithConfigMap(coreac.ConfigMapProjection().WithName("kube-root-ca.crt"))))
	pod := podspec.Restricted().WithAutomountServiceAccountToken(false).WithContainers(container).WithVolumes(token)
	// The agent does not exit on SIGTERM. It only stops looking for servers, and its successor waits for it.
	pod.WithTerminationGracePeriodSeconds(1)

	answering := access.Without(func(entry tenant.Entry) bool { return entry.Down || entry.NoTunnel }).TunnelRoute()
	return slices.Concat([]runtime.ApplyConfiguration{
		coreac.ServiceAccount(tenant.TunnelAgent, namespace),
		grant(pki.TunnelUser, "system:auth-delegator", named(rbacv1.UserKind, pki.TunnelUser)),
		coreac.Service(tunnelService, namespace).WithSpec(coreac.ServiceSpec().
			WithClusterIP(t.Network.TunnelIP().String()).WithPorts(podspec.ServicePort(tunnelPortName, port))),
	}, toHost(namespace, tunnelService, answering.Addresses, tcp(tunnelPortName, port)), []runtime.ApplyConfiguration{onEveryMachine(tenant.TunnelAgent, pod)})
}
