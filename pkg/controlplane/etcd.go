package controlplane

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/pkg/pki"
	"github.com/kubenest-io/kubenest/pkg/tenant"
)

const (
	// EtcdClientPort is where each member serves clients.
	EtcdClientPort = 2379
	// EtcdMetricsPort is where each tells its health and metrics, over plain HTTP.
	EtcdMetricsPort = 2381

	etcdVolume   = "etcd-data"
	etcdPeerPort = 2380
	// etcdMaxQuota is the largest database that etcd's makers advise.
	etcdMaxQuota  = 8 << 30
	etcdVolumeDir = "/var/lib/etcd"
)

// EtcdStatefulSet returns the tenant's etcd.
func (p Plane) EtcdStatefulSet() *appsac.StatefulSetApplyConfiguration {
	keys := p.keyring("pki")
	container := podspec.Container("etcd", p.Images.Etcd, "etcd").
		WithArgs(p.etcdFlags(keys).Args()...).
		WithEnv(
			podspec.FieldEnv("POD_NAME", "metadata.name"),
			// Peers are known by a CA of their own. etcd's further check, that a peer's address resolves to a name in
			// its certificate, shuts a restarted member out until DNS catches up. etcd 3.5 would refuse this as a flag.
			coreac.EnvVar().WithName("ETCD_PEER_SKIP_CLIENT_SAN_VERIFICATION").WithValue("true")).
		WithPorts(podspec.Port(portClient, EtcdClientPort), podspec.Port(portPeer, etcdPeerPort), podspec.Port("metrics", EtcdMetricsPort)).
		WithResources(podspec.Requests("25m", "64Mi")).
		WithVolumeMounts(keys.mount(), coreac.VolumeMount().WithName(etcdVolume).WithMountPath(etcdVolumeDir))
	podspec.Probed(container, http(EtcdMetricsPort, "/readyz"), http(EtcdMetricsPort, "/livez"))
	// Placement comes with etcd's revision, so that it is taken back if a member's volume cannot follow.
	pod := p.unplacedPod(tenant.PartEtcd).WithContainers(container).WithVolumes(keys.asVolume())

	// etcd reads its certificates at every handshake, so only a new CA needs a restart.
	inputs := checksum.Of(p.Credentials.Etcd[pki.EtcdCA.Cert()], p.Credentials.Etcd[pki.EtcdPeerCA.Cert()])
	name, labels := p.Workload(tenant.PartEtcd), p.PartLabels(tenant.PartEtcd)
	return appsac.StatefulSet(name, p.Namespace).WithLabels(labels).WithSpec(appsac.StatefulSetSpec().
		WithServiceName(name).WithReplicas(p.Etcd.Members).WithRevisionHistoryLimit(2).
		// No member is ready until most have started.
		WithPodManagementPolicy(appsv1.ParallelPodManagement).
		WithSelector(podspec.Selector(labels)).WithTemplate(podspec.Template(labels, inputs, pod)).
		WithVolumeClaimTemplates(p.etcdClaim()))
}

func (p Plane) etcdFlags(keys *keyring) podspec.Flags {
	url := func(member string, port int) string {
		return fmt.Sprintf("https://%s.%s:%d", member, p.Host(p.Workload(tenant.PartEtcd)), port)
	}
	var members []string
	for ordinal := range p.Etcd.Members {
		members = append(members, p.EtcdMember(ordinal)+"="+url(p.EtcdMember(ordinal), etcdPeerPort))
	}
	const self = "$(POD_NAME)"
	return podspec.Flags{
		"name": self,
		// A directory of its own, since a volume's root may hold lost+found and has a mode that etcd refuses.
		"data-dir":                    etcdVolumeDir + "/data",
		"listen-client-urls":          fmt.Sprintf("https://0.0.0.0:%d", EtcdClientPort),
		"listen-peer-urls":            fmt.Sprintf("https://0.0.0.0:%d", etcdPeerPort),
		"listen-metrics-urls":         fmt.Sprintf("http://0.0.0.0:%d", EtcdMetricsPort),
		"advertise-client-urls":       url(self, EtcdClientPort),
		"initial-advertise-peer-urls": url(self, etcdPeerPort),
		"initial-cluster":             strings.Join(members, ","),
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
		// Full, etcd should raise an alarm and keep serving reads. Its log and a defragmentation need the other half.
		"quota-backend-bytes": strconv.FormatInt(min(p.Etcd.Size.Value()/2, etcdMaxQuota), 10),
		"snapshot-count":      "10000",
	}
}

func (p Plane) etcdClaim() *coreac.PersistentVolumeClaimApplyConfiguration {
	spec := coreac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).
		WithResources(coreac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: p.Etcd.Size}))
	if p.Etcd.StorageClass != "" {
		spec.WithStorageClassName(p.Etcd.StorageClass)
	}
	// The claims outlive the StatefulSet, so that deleting that by mistake loses no data.
	return (&coreac.PersistentVolumeClaimApplyConfiguration{}).WithName(etcdVolume).WithLabels(p.PartLabels(tenant.PartEtcd)).WithSpec(spec)
}

var claimName = regexp.MustCompile(`^` + etcdVolume + `-(.+)-etcd-[0-9]+$`)

// TenantOfClaim returns the name of the tenant whose etcd has a PersistentVolumeClaim of this name.
func TenantOfClaim(claim string) (string, bool) {
	if match := claimName.FindStringSubmatch(claim); match != nil {
		return match[1], true
	}
	return "", false
}
