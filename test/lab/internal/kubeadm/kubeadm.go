//go:build linux

// Package kubeadm writes the configuration from which stock kubeadm forms the lab's clusters.
// kubeadm publishes no Go types, so the few fields in use are declared here.
package kubeadm

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/test/lab/internal/network"
)

// Paths on a machine. They are under /run, so that no credential stays on its disk.
const (
	Dir           = "/run/kubeadm"
	ConfigFile    = Dir + "/config.yaml"
	DiscoveryFile = Dir + "/discovery.conf"
	CoreDNSPatch  = patchesDir + "/corednsdeployment.yaml"

	patchesDir = Dir + "/patches"
	apiVersion = "kubeadm.k8s.io/v1beta4"
)

// CoreDNSPatchContent belongs at CoreDNSPatch.
//
//go:embed coredns-patch.yaml
var CoreDNSPatchContent []byte

//go:embed components.yaml
var components []byte

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type initConfiguration struct {
	typeMeta
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens"`
	LocalAPIEndpoint struct {
		AdvertiseAddress string `json:"advertiseAddress"`
	} `json:"localAPIEndpoint"`
	Patches struct {
		Directory string `json:"directory"`
	} `json:"patches"`
	SkipPhases []string `json:"skipPhases"`
}

type bootstrapToken struct {
	Token string `json:"token"`
}

type clusterConfiguration struct {
	typeMeta
	KubernetesVersion   string `json:"kubernetesVersion"`
	EncryptionAlgorithm string `json:"encryptionAlgorithm"`
	Networking          struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
	} `json:"networking"`
	Etcd struct {
		Local component `json:"local"`
	} `json:"etcd"`
	ControllerManager component `json:"controllerManager"`
	Scheduler         component `json:"scheduler"`
}

type component struct {
	ExtraArgs []argument `json:"extraArgs"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type joinConfiguration struct {
	typeMeta
	Discovery struct {
		File struct {
			KubeConfigPath string `json:"kubeConfigPath"`
		} `json:"file"`
		TLSBootstrapToken string `json:"tlsBootstrapToken"`
	} `json:"discovery"`
	SkipPhases []string `json:"skipPhases"`
}

// NewToken returns a bootstrap token.
func NewToken() string {
	return strings.ToLower(rand.Text()[:6] + "." + rand.Text()[:16])
}

// InitConfig returns the configuration of the control-plane machine.
func InitConfig(version string, addresses network.Cluster, token string) ([]byte, error) {
	// The preflight checks judge the host's kernel, and pull images one by one.
	node := initConfiguration{
		typeMeta:        typeMeta{apiVersion, "InitConfiguration"},
		BootstrapTokens: []bootstrapToken{{token}},
		SkipPhases:      []string{"preflight", "show-join-command"},
	}
	node.LocalAPIEndpoint.AdvertiseAddress = addresses.Stacks[0].Address(addresses.Numbers[0]).String()
	node.Patches.Directory = patchesDir

	// With one replica, an election can only be lost, as it is when a small host is busy.
	unelected := component{[]argument{{"leader-elect", "false"}}}
	cluster := clusterConfiguration{
		typeMeta:            typeMeta{apiVersion, "ClusterConfiguration"},
		KubernetesVersion:   "v" + version,
		EncryptionAlgorithm: "ECDSA-P256",
		// A machine's pod ranges are in its network plugin's file from the start, and its Node is told those.
		ControllerManager: component{append(unelected.ExtraArgs, argument{"allocate-node-cidrs", "false"})},
		Scheduler:         unelected,
	}
	var pods, services []string
	for _, stack := range addresses.Stacks {
		pods, services = append(pods, stack.Pods.String()), append(services, stack.Services.String())
	}
	cluster.Networking.PodSubnet, cluster.Networking.ServiceSubnet = strings.Join(pods, ","), strings.Join(services, ",")
	// No lab outlives the host's kernel, so its page cache is durable enough.
	cluster.Etcd.Local = component{[]argument{{"unsafe-no-fsync", "true"}}}

	nodeDocument, err := yaml.Marshal(node)
	if err != nil {
		return nil, err
	}
	clusterDocument, err := yaml.Marshal(cluster)
	return bytes.Join([][]byte{nodeDocument, clusterDocument, components}, []byte("---\n")), err
}

// JoinConfig returns the configuration of every other machine, which finds the cluster through DiscoveryFile.
func JoinConfig(token string) ([]byte, error) {
	join := joinConfiguration{typeMeta: typeMeta{apiVersion, "JoinConfiguration"}, SkipPhases: []string{"preflight"}}
	join.Discovery.File.KubeConfigPath = DiscoveryFile
	join.Discovery.TLSBootstrapToken = token
	return yaml.Marshal(join)
}
