package config

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"
)

type variables = map[string]string

func load(t *testing.T, file string, env variables, args ...string) (Config, error) {
	t.Helper()
	for _, s := range settings() {
		for _, name := range s.variables() {
			t.Setenv(name, env[name])
		}
	}
	if file != "" {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--config="+path)
	}
	flags := pflag.NewFlagSet("operator", pflag.ContinueOnError)
	AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(flags)
}

func wantConfig(t *testing.T, got Config, err error, change func(*Config)) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	change(&want)
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPrecedence(t *testing.T) {
	const file = "kubernetesVersion: v1.31.1"
	kosmos := variables{"IMAGE_VERSION": "v1.32.1"}
	both := variables{"IMAGE_VERSION": "v1.32.1", "KUBENEST_KUBERNETES_VERSION": "v1.33.1"}
	for _, c := range []struct {
		name, file string
		env        variables
		args       []string
		want       string
	}{
		{"defaults", "", nil, nil, "v1.34.3"},
		{"file over defaults", file, nil, nil, "v1.31.1"},
		{"Kosmos's variable over file", file, kosmos, nil, "v1.32.1"},
		{"our variable over Kosmos's", file, both, nil, "v1.33.1"},
		{"flag over all", file, both, []string{"--kubernetes-version=v1.34.1"}, "v1.34.1"},
		{"flag with the default value", file, both, []string{"--kubernetes-version=v1.34.3"}, "v1.34.3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := load(t, c.file, c.env, c.args...)
			wantConfig(t, got, err, func(want *Config) { want.KubernetesVersion = c.want })
		})
	}
}

func TestKosmosVariables(t *testing.T) {
	got, err := load(t, "", variables{
		"SERVICE_SUBNET": "10.237.6.0/18, fd00::/108", "POD_SUBNET": "10.244.0.0/16,fd01::/48", "IMAGE_REPOSITIRY": "example.com/k8s",
		"COREDNS_IMAGE_TAG": "v1.9.3", "PREFERRED_ADDRESS_TYPE": "ExternalIP", "EXECTOR_SERVER_PORT": "5679",
		"VIRTUAL_CONTROLLER_LABEL": "planes", "CONTROL_PLANE_LABEL": "masters", "NODE_TASK_MAX_GOROUTINES": "3",
	})
	wantConfig(t, got, err, func(want *Config) {
		want.Network.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.237.0.0/18"), netip.MustParsePrefix("fd00::/108")}
		want.KubeInKubeConfig.ClusterCIDR = []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16"), netip.MustParsePrefix("fd01::/48")}
		want.Images.Repository, want.Images.CoreDNSVersion, want.Placement.NodeLabel = "example.com/k8s", "v1.9.3", "planes"
		want.Machines = Machines{AddressType: "ExternalIP", AgentPort: 5679, ControlPlaneLabel: "masters", MaxParallelMoves: 3, JoinTimeout: want.Machines.JoinTimeout}
	})
}

func TestOmittedKeysKeepTheirDefaults(t *testing.T) {
	const file = "kubeInKubeConfig:\n  anpMode: uds\nimages:\nnetwork: {}\nkubeProxy:\n  mode:\ncertificates:\n  validity: 24h\n"
	for name, saved := range map[string]string{
		"clean":       file,
		"Windows":     "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"),
		"letter case": strings.ToLower(file),
		"spaces":      strings.Replace(file, "uds", `" uds "`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := load(t, saved, nil)
			wantConfig(t, got, err, func(want *Config) { want.KubeInKubeConfig.ANPMode, want.Certificates.Validity = "uds", 24*time.Hour })
		})
	}
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	const moved = " on the VirtualCluster"
	for file, want := range map[string]string{
		"kubernetesVersoin: v1.34.3":             `unknown key "kubernetesVersoin"`,
		"images: {registry: a}":                  `unknown key "images.registry"`,
		"kubeProxy:\n  typo:":                    `unknown key "kubeProxy.typo"`,
		"datastore.replicas: 1":                  `unknown key "datastore.replicas"`,
		"datastore: {replicas: 1, Replicas: 3}":  "the same key",
		"datastore: 1":                           "line 1: datastore must hold keys",
		"images: [a]":                            "line 1: images must hold keys",
		"network: {dnsDomain: {}}":               "line 1: network.dnsDomain must hold a single value",
		"shards: [east, East]":                   "must be at most 30 small letters",
		"shards: [east, \" east\"]":              "is listed twice",
		"datastore: {replicas: three}":           "datastore.replicas",
		"datastore: {replicas: 1.5}":             "datastore.replicas",
		"datastore: {replicas: true}":            "datastore.replicas",
		"datastore: {replicas: 4294967297}":      "datastore.replicas",
		"fillSpecKubeconfig: 2":                  "fillSpecKubeconfig",
		"images: {etcdVersion: 3.60}":            "put it in quotes",
		"certificates: {validity: 365d}":         "certificates.validity",
		"certificates: {validity: 8760}":         "certificates.validity",
		"network: {serviceCIDRs: [10.0.0.0]}":    "network.serviceCIDRs",
		"network: {serviceCIDRs: []}":            "network.serviceCIDRs",
		"network: {serviceCIDRs: 10.236.0.0/20}": "must not overlap",
		"\ndatastore:\n  replicas: 2":            "line 3: datastore.replicas: Invalid value: 2",
		"kind: ConfigMap":                        "must be KubeNestConfiguration",
		"kubeNestType: Kosmos in Kosmos":         "kubeNestType",

		`plugins: {allowedHosts: ["https://a.example"]}`:       "plugins.allowedHosts",
		"plugins: {allowedNetworks: [10.0.0.1]}":               "plugins.allowedNetworks",
		`plugins: {plainHTTPRegistries: ["http://a.example"]}`: "plugins.plainHTTPRegistries",

		`kubeInKubeConfig: {etcdUnitSize: "1e999999999"}`:         "kubeInKubeConfig.etcdUnitSize",
		"kubeInKubeConfig: {apiServerServiceType: nodePort}":      "spec.kubeInKubeConfig.apiServerServiceType" + moved,
		"kubeInKubeConfig: {useTenantDNS: true}":                  "spec.kubeInKubeConfig.useTenantDNS" + moved,
		"kubeInKubeConfig: {useNodeLocalDNS: false}":              "spec.kubeInKubeConfig.useNodeLocalDNS" + moved,
		"kubeInKubeConfig: {externalPort: 6443}":                  "spec.kubeInKubeConfig.externalPort" + moved,
		"kubeInKubeConfig: {tenantEntrypoint: {externalIps: []}}": "spec.kubeInKubeConfig.tenantEntrypoint" + moved,
	} {
		if _, err := load(t, file, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", file, err, want)
		}
	}
}

func TestALineIsNotBlamedForAFlag(t *testing.T) {
	if _, err := load(t, "datastore: {replicas: 3}", nil, "--etcd-replicas=2"); err == nil || !strings.HasPrefix(err.Error(), "datastore.replicas") {
		t.Errorf("got %v", err)
	}
}

func TestTheChartGetsWhatTheOperatorWouldRead(t *testing.T) {
	got, err := Document([]byte("Images: {Repository: ' a.example '}\nmachines: {agentPort: 05670, joinTimeout: 1m}\ndatastore: {replicas: '1'}\nshards:\n"))
	if want := `{"datastore":{"replicas":1},"images":{"repository":"a.example"},"machines":{"agentPort":5670,"joinTimeout":"1m"}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestNumbersDoNotWrapAround(t *testing.T) {
	const wrapsToOne = "4294967297"
	if got, err := load(t, "", nil, "--etcd-replicas="+wrapsToOne); err == nil {
		t.Errorf("the flag gave %d members", got.Datastore.Replicas)
	}
	if got, err := load(t, "", variables{"KUBENEST_ETCD_REPLICAS": wrapsToOne}); err == nil {
		t.Errorf("the variable gave %d members", got.Datastore.Replicas)
	}
}
