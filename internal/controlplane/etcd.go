package controlplane

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

const (
	// EtcdClientPort is where each member serves clients.
	EtcdClientPort = 2379
	// EtcdMetricsPort is where each tells its health and metrics, over plain HTTP.
	EtcdMetricsPort = 2381

	// EtcdContainer names the container in a member's pod.
	EtcdContainer = "etcd"

	etcdPeerPort = 2380
)

// EtcdStatefulSet returns the tenant's etcd as it is once it has the members that the spec asks for.
func (p Plane) EtcdStatefulSet() *appsac.StatefulSetApplyConfiguration {
	keys := p.keyring("pki")
	container := podspec.Container(EtcdContainer, p.Images.Etcd, "etcd").
		WithArgs(p.etcdFlags(keys).Args()...).
		WithEnv(
			podspec.FieldEnv("POD_NAME", "metadata.name"),
			// Peers are known by a CA of their own. etcd's further check, that a peer's address resolves to a name in
			// its certificate, shuts a restarted member out until DNS catches up. etcd 3.5 would refuse this as a flag.
			coreac.EnvVar().WithName("ETCD_PEER_SKIP_CLIENT_SAN_VERIFICATION").WithValue("true")).
		WithEnv(p.etcdBootstrapEnv()...).
		WithPorts(podspec.Port(portClient, EtcdClientPort), podspec.Port(portPeer, etcdPeerPort), podspec.Port("metrics", EtcdMetricsPort)).
		WithResources(podspec.Requests("25m", "64Mi")).
		WithVolumeMounts(keys.mount(), coreac.VolumeMount().WithName(etcdVolume).WithMountPath(EtcdVolumeDir))
	podspec.Probed(container, http(EtcdMetricsPort, "/readyz"), http(EtcdMetricsPort, "/livez"))
	// A member that is cut off should lose its clients soon, and one that defragments must not be killed.
	container.ReadinessProbe.WithTimeoutSeconds(3)
	container.LivenessProbe.WithFailureThreshold(40)
	// Placement comes with etcd's revision, so that it is taken back if a member's volume cannot follow.
	pod := p.unplacedPod(tenant.PartEtcd).WithContainers(container).WithVolumes(keys.asVolume())

	name, labels := p.Workload(tenant.PartEtcd), p.PartLabels(tenant.PartEtcd)
	pod.Affinity.PodAntiAffinity.WithPreferredDuringSchedulingIgnoredDuringExecution(coreac.WeightedPodAffinityTerm().WithWeight(100).
		WithPodAffinityTerm(coreac.PodAffinityTerm().WithTopologyKey(corev1.LabelTopologyZone).WithLabelSelector(podspec.Selector(labels))))
	return appsac.StatefulSet(name, p.Namespace).WithLabels(labels).WithSpec(appsac.StatefulSetSpec().
		WithServiceName(name).WithReplicas(p.Etcd.Members).WithRevisionHistoryLimit(2).
		// No member is ready until most have started.
		WithPodManagementPolicy(appsv1.ParallelPodManagement).
		// The operator knows which member leads, and whether the others can do without one.
		WithUpdateStrategy(appsac.StatefulSetUpdateStrategy().WithType(appsv1.OnDeleteStatefulSetStrategyType)).
		WithSelector(podspec.Selector(labels)).WithTemplate(podspec.Template(labels, p.etcdTrust(), pod)).
		WithVolumeClaimTemplates(p.etcdClaimTemplate()))
}

func (p Plane) etcdFlags(keys *keyring) podspec.Flags {
	const self = "$(POD_NAME)"
	return podspec.Flags{
		"name":                        self,
		"data-dir":                    EtcdDataDir,
		"listen-client-urls":          fmt.Sprintf("https://0.0.0.0:%d", EtcdClientPort),
		"listen-peer-urls":            fmt.Sprintf("https://0.0.0.0:%d", etcdPeerPort),
		"listen-metrics-urls":         fmt.Sprintf("http://0.0.0.0:%d", EtcdMetricsPort),
		"advertise-client-urls":       p.etcdMemberURL(self, EtcdClientPort),
		"initial-advertise-peer-urls": p.etcdMemberURL(self, etcdPeerPort),
		"initial-cluster-token":       string(p.UID),
		"client-cert-auth":            "true",
		"trusted-ca-file":             keys.etcd(pki.EtcdCA.Cert()),
		"cert-file":                   keys.etcd(pki.EtcdServer.Cert()),
		"key-file":                    keys.etcd(pki.EtcdServer.Key()),
		"peer-client-cert-auth":       "true",
		"peer-trusted-ca-file":        keys.etcd(pki.EtcdPeerCA.Cert()),
		"peer-cert-file":              keys.etcd(pki.EtcdPeer.Cert()),
		"peer-key-file":               keys.etcd(pki.EtcdPeer.Key()),
		"tls-min-version":             "TLS1.3",
		"enable-grpc-gateway":         "false",
		"quota-backend-bytes":         strconv.FormatInt(p.Etcd.Quota(), 10),
		"snapshot-count":              "10000",
	}
}

// EtcdPeerURL is where the other members reach a member.
func (p Plane) EtcdPeerURL(ordinal int32) string {
	return p.etcdMemberURL(p.EtcdMember(ordinal), etcdPeerPort)
}

func (p Plane) etcdMemberURL(member string, port int) string {
	return fmt.Sprintf("https://%s.%s:%d", member, p.Host(p.Workload(tenant.PartEtcd)), port)
}
