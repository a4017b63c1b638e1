package v1alpha1_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (a *api) testDefaults(t *testing.T) {
	// The exposure is left open, since its default depends on spec.cloud.
	for _, body := range []string{"", "spec: null", "spec: {}", "spec: {kubeInKubeConfig: {}}"} {
		object := a.manifest(t, "VirtualCluster", body)
		must(t, a.Create(t.Context(), object))
		var got v1alpha1.VirtualCluster
		must(t, a.Get(t.Context(), client.ObjectKeyFromObject(object), &got))
		want := v1alpha1.VirtualClusterSpec{ReturnPolicy: v1alpha1.ReturnReuse}
		if diff := cmp.Diff(want, got.Spec); diff != "" {
			t.Errorf("%q (-want +got):\n%s", body, diff)
		}
	}
}

func (a *api) testKosmosFields(t *testing.T) {
	object := a.manifest(t, "VirtualCluster", `spec: {
		kubeconfig: YQ==, externalIP: 192.0.2.1, externalIps: [api.example.com, "2001:db8::1"], returnPolicy: Reuse,
		promotePolicies: [{nodeCount: 2, labelSelector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}]}}, {nodeCount: 0}],
		promoteResources: {nodeInfos: [{nodeName: n1}], resources: {cpu: "4", memory: 8Gi}},
		pluginSet: {disabled: [{name: p}]}, pluginOptions: [{name: k, value: v}],
		kubeInKubeConfig: {forceDestroy: true, anpMode: uds, admissionPlugins: true, apiServerReplicas: 2, clusterCIDR: 10.244.0.0/16,
			etcdStorageClass: fast, etcdUnitSize: 2Gi, apiServerServiceType: hostNetwork, useTenantDNS: true, externalPort: 6443,
			tenantEntrypoint: {externalIps: [192.0.2.2]}}},
		status: {phase: Completed, reason: done, updateTime: "2025-01-02T03:04:05Z", port: 33001, portMap: {apiserver-port: 33002}, vipMap: {vip-key: 192.0.2.3}}`)
	want := object.DeepCopy().Object
	must(t, a.Create(t.Context(), object))
	object.Object["status"] = want["status"]
	must(t, a.Status().Update(t.Context(), object))

	var cluster v1alpha1.VirtualCluster
	must(t, a.Get(t.Context(), client.ObjectKeyFromObject(object), &cluster))
	got, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&cluster)
	must(t, err)
	for _, part := range []string{"spec", "status"} {
		if diff := cmp.Diff(want[part], got[part]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", part, diff)
		}
	}
}

func (a *api) testNames(t *testing.T) {
	for name, field := range map[string]string{
		"a": "", strings.Repeat("a", 40): "", strings.Repeat("a", 41): "metadata.name", "1a": "metadata.name", "a.b": "metadata.name",
	} {
		object := a.cluster(t, "")
		object.SetName(name)
		wantVerdict(t, name, a.Create(t.Context(), object, client.DryRunAll), field)
	}
}

// nest turns "a.b" and a value into "a: {b: value}".
func nest(path, value string) string {
	return strings.ReplaceAll(path, ".", ": {") + ": " + value + strings.Repeat("}", strings.Count(path, "."))
}

func repeated(item string, count int) string { return "[" + strings.Repeat(item+",", count) + "]" }

func letters(count int) string { return strings.Repeat("a", count) }

type values = []string

func (a *api) testRules(t *testing.T) {
	for _, rule := range []struct {
		path      string
		good, bad values
	}{
		{"kubernetesVersion", values{"v1.31.0", "v1.34.12", "v1.34.3-eks.1"}, values{"v1.30.9", "v1.35.0", "1.34.3", "v1.34", "v1.34.03", "v1.34.3+k3s1", "v1.34.3-" + letters(57)}},
		{"promotePolicies", values{"[{nodeCount: 0}]", "[{nodeCount: 5000}]", repeated("{nodeCount: 1}", 32)}, values{"[{}]", "[{nodeCount: -1}]", "[{nodeCount: 5001}]", repeated("{nodeCount: 1}", 33)}},
		{"promoteResources.nodeInfos", values{"[{nodeName: " + letters(253) + "}]"}, values{"[{nodeName: " + letters(254) + "}]"}},
		{"returnPolicy", values{"Reuse", "Hold"}, values{"hold"}},
		{"network.serviceCIDRs",
			values{"[10.96.0.0/12]", "[10.96.0.0/28]", `["fd00::/108"]`, `["fd00::/124", 10.96.0.0/16]`},
			values{"[]", "[10.96.0.0/11]", "[10.96.0.0/29]", `["fd00::/107"]`, `["fd00::/125"]`, "[10.96.0.1/16]", "[10.96.0.0]", "[10.96.0.0/16, 10.97.0.0/16]", `["::ffff:10.0.0.0/112"]`}},
		{"network.podCIDRs",
			values{"[10.0.0.0/8]", "[10.0.0.0/24]", `["fd00::/48"]`, `[10.0.0.0/16, "fd00::/64"]`},
			values{"[]", "[10.0.0.0/7]", "[10.0.0.0/25]", `["fd00::/47"]`, `["fd00::/65"]`, `["fd00::/64", "fd01::/64"]`}},
		{"network.dnsDomain", values{"a", letters(63) + ".b"}, values{"Cluster.local", "a.", letters(64), `"a {"`, strings.Repeat("a.", 64) + "a"}},
		{"network.podNetwork", values{"routed", "none"}, values{"calico"}},
		{"controlPlane.apiServer.replicas", values{"1", "9"}, values{"0", "10"}},
		{"controlPlane.scheduler.extraArgs",
			values{"[--v=2, --profiling, --etcd-compaction-interval=1m]", repeated("--v=2", 64), "[--v=" + letters(2044) + "]"},
			values{"[v=2]", "[-v]", `["--v 2"]`, `["--v=2\n--x"]`, "[--etcd_servers=x]", "[--etcd-servers=x]", "[--kubeconfig]", "[--authorization-mode=AlwaysAllow]",
				"[--authorization-config=/x]", repeated("--v=2", 65), "[--v=" + letters(2045) + "]"}},
		{"controlPlane.patches", values{"[{target: etcd, patch: b}]"}, values{"[{target: a, patch: b}]", "[{target: etcd, type: a, patch: b}]"}},
		{"controlPlane.featureGates", values{"{InPlacePodVerticalScaling: true}"}, values{`{"A=true,B": true}`}},
		{"controlPlane.placement.tolerations", values{"[{key: a, operator: Exists}]"},
			values{"[{operator: Exists}]", "[{key: node.kubernetes.io/unschedulable}]", "[{key: a, operator: Exists, value: b}]"}},
		{"controlPlane.apiServer.admission", values{"{enablePlugins: [AlwaysPullImages], disablePlugins: [LimitRanger]}"},
			values{"{disablePlugins: [NodeRestriction]}", "{enablePlugins: [A], disablePlugins: [A]}", "{disablePlugins: [PodSecurity], podSecurity: {}}"}},
		{"controlPlane.apiServer.audit", values{"{stdout: true}", `{webhook: {url: "https://a.test/b"}}`},
			values{"{}", `{webhook: {url: "http://a.test"}}`, `{webhook: {url: "https://a.test", credentialsSecret: ../a}}`}},
		{"controlPlane.apiServer.tracing.endpoint", values{`"a.test:4317"`, `"[fd00::1]:4317"`}, values{`"unix:///run/a.sock"`, "a.test"}},
		{"controlPlane.apiServer.tls", values{"{minVersion: VersionTLS13}", "{cipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]}"},
			values{"{minVersion: VersionTLS10}", "{cipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]}", "{minVersion: VersionTLS13, cipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256]}"}},
		{"datastore.replicas", values{"1", "3", "5"}, values{"0", "2", "7"}},
		{"datastore.quota", values{"16Mi", "1.5Gi", "8Gi"}, values{"15Mi", "9Gi", "1GB", `"1e999999999"`}},
		{"datastore.resources.limits", values{"{cpu: 2, memory: 1.5Gi}", "{cpu: 500m, memory: 1Ei}"}, values{"{cpu: lots}", `{cpu: "1e999999999"}`, `{cpu: "1` + strings.Repeat("0", 32) + `"}`}},
		{"kubeProxy.mode", values{"iptables", "nftables"}, values{"ipvs"}},
		{"certificates.validity", values{"5m", "43800h", "8760h0m0s"}, values{"4m59s", "43800h1s", "365d", "8760", "-1h"}},
		{"certificates.overlap", values{"0s", "24h0m0s", "8760h"}, values{"8761h", "1d", "-1h"}},
		{"certificates.rotateAt.ca", values{`"2030-01-31T12:00:00Z"`, `"2030-01-31T12:00:00+05:30"`},
			values{"now", `"2030-01-31"`, `"2030-01-31t12:00:00z"`, `"2030-02-31T12:00:00Z"`, `"2030-01-31T25:00:00Z"`, `"2030-01-31T12:00:00+99:00"`}},
		{"images.repository", values{`"example.com:5000/a/b"`, letters(200)}, values{`"https://example.com"`, "example.com/", letters(201)}},
		{"images.etcdVersion", values{"3.6.5-0", letters(128)}, values{`"a@sha256:b"`, "-a", letters(129)}},
		{"imagePullSecrets", values{repeated("{name: a}", 16)}, values{repeated("{name: a}", 17)}},
		{"externalIP", values{`""`, "192.0.2.1", `"2001:db8::1"`, `"*.example.com"`}, values{"192.0.2.256", `"example.com:443"`, `"https://example.com"`, "bücher.example"}},
		{"externalIps", values{repeated("a", 64)}, values{repeated("a", 65), "[a_b]"}},
		{"kubeInKubeConfig.apiServerServiceType", values{"hostNetwork", "nodePort", "loadBalancer"}, values{"NodePort"}},
		{"kubeInKubeConfig.externalPort", values{"0", "1024", "65535"}, values{"-1", "1023", "65536"}},
		{"kubeInKubeConfig.apiServerReplicas", values{"1", "9"}, values{"0", "10"}},
		{"kubeInKubeConfig.anpMode", values{"tcp", "uds"}, values{"grpc"}},
		{"kubeInKubeConfig.clusterCIDR", values{"10.244.0.0/16", `"10.244.0.0/16,fd00::/56"`}, values{"10.244.0.0", "10.244.1.0/16", `"10.244.0.0/16,"`, `"10.1.0.0/16,10.2.0.0/16,10.3.0.0/16"`}},
		{"kubeInKubeConfig.etcdStorageClass", values{"a.b-c"}, values{"Fast"}},
		{"kubeInKubeConfig.etcdUnitSize", values{"256Mi", "1.5Gi", "1G"}, values{"255Mi", "1GB", `"1e999999999"`, `"1e-999999999"`}},
		{"kubeInKubeConfig.tenantEntrypoint.externalVips", values{"[]", `[192.0.2.1, "2001:db8::1"]`}, values{"[192.0.2.0/24]", "[a.example]", `["fe80::1%eth0"]`}},
		{"exposure.address", values{"api.example.com", "192.0.2.1", `"2001:db8::1"`}, values{`"*.example.com"`, `"example.com:443"`, `"[2001:db8::1]"`}},
		{"exposure.port", nil, values{"443"}},
		{"dns.upstreams",
			values{`[192.0.2.1, "192.0.2.1:5353", "2001:db8::1", "[2001:db8::1]:65535"]`},
			values{"[dns.example]", `["192.0.2.1:0"]`, `["192.0.2.1:65536"]`, `["192.0.2.1 {"]`, "[/etc/passwd]", `["tls://192.0.2.1"]`, `["[192.0.2.1]:53"]`}},
		{"dns.zones",
			values{"[{name: corp.example, forwardTo: [192.0.2.1]}, {name: _msdcs.corp.example, forwardTo: [192.0.2.1]}]"},
			values{"[{name: corp.example}]", `[{name: "a {", forwardTo: [192.0.2.1]}]`, "[{name: ., forwardTo: [192.0.2.1]}]",
				"[{name: a, forwardTo: [192.0.2.1]}, {name: a, forwardTo: [192.0.2.2]}]"}},
		{"pluginSet.enabled", values{"[]", `[{name: a}, {name: "*"}]`}, values{"[{}]", "[{name: other/a}]"}},
		{"pluginSet.disabled", values{"[{name: a}]"}, values{`[{name: "*"}]`}},
		{"pluginOptions", values{`[{name: a, value: ""}]`}, values{"[{name: a}]", "[{value: a}]", "[{name: Namespace, value: a}]", "[{name: a, value: b}, {name: a, value: c}]"}},
		{"sleep", values{"false", "true"}, values{"later"}},
		{"promotePolicy", nil, values{"[]"}},
	} {
		for field, list := range map[string]values{"": rule.good, "spec." + rule.path: rule.bad} {
			for _, value := range list {
				spec := nest(rule.path, value)
				wantVerdict(t, spec, a.Create(t.Context(), a.cluster(t, spec), client.DryRunAll), field)
			}
		}
	}
	for _, pair := range []struct{ field, spec, good, bad string }{
		{"spec.network.podCIDRs", "network: {serviceCIDRs: [10.96.0.0/16], podCIDRs: [%s]}", "10.97.0.0/16", "10.96.255.0/24"},
		{"spec.network.podCIDRs", "network: {serviceCIDRs: [10.96.0.0/16], podCIDRs: [%s]}", "11.0.0.0/8", "10.0.0.0/8"},
		{"spec.kubeInKubeConfig.clusterCIDR", "network: {podCIDRs: [10.1.0.0/16]}, kubeInKubeConfig: {clusterCIDR: %s}", "10.1.0.0/16", "10.2.0.0/16"},
		{"spec.kubeInKubeConfig.apiServerReplicas", "controlPlane: {apiServer: {replicas: 2}}, kubeInKubeConfig: {apiServerReplicas: %s}", "2", "3"},
		{"spec.kubeInKubeConfig.externalPort", "kubeInKubeConfig: {externalPort: 6443, apiServerServiceType: %s}", "hostNetwork", "nodePort"},
		{"spec.exposure.loadBalancer", "exposure: {loadBalancer: {class: a}}, kubeInKubeConfig: {apiServerServiceType: %s}", "loadBalancer", "nodePort"},
		{"spec.exposure.virtualIP", "exposure: {virtualIP: %s}, kubeInKubeConfig: {tenantEntrypoint: {externalVips: [192.0.2.1]}}", "true", "false"},
	} {
		for field, value := range map[string]string{"": pair.good, pair.field: pair.bad} {
			spec := fmt.Sprintf(pair.spec, value)
			wantVerdict(t, spec, a.Create(t.Context(), a.cluster(t, spec), client.DryRunAll), field)
		}
	}
}

// One object that does not decode fails the operator's list of all of them.
func (a *api) testDecoding(t *testing.T) {
	amounts := values{"1", "9223372036854775807", "1.5", `"1."`, `".5"`, `"+1"`, `"-1"`, `"1e1.5"`, `"1E.5"`, `"1e99999999999999999999"`, `""`, "1Ki", "1ki", "0.0000000001n", "99999999999999999999Ei"}
	integers := values{"1", "1.0", "1.5", "4294967297", "4294973739", `"1"`}
	for spec, candidates := range map[string]values{
		"promoteResources: {resources: {cpu: %s}}":                      amounts,
		"datastore: {resources: {limits: {cpu: %s}}}":                   amounts,
		"controlPlane: {apiServer: {resources: {requests: {cpu: %s}}}}": amounts,
		"certificates: {validity: %s}":                                  {"1h", "1h1h1h", "9999999h", "5124096h", "2562047h2562047h2h", "1d", "1.5h", `""`, "3600"},
		"promotePolicies: [{nodeCount: %s}]":                            integers,
		"datastore: {replicas: %s}":                                     integers,
		"kubeInKubeConfig: {externalPort: %s}":                          append(integers, "6443"),
	} {
		accepted := 0
		for _, value := range candidates {
			object := a.cluster(t, fmt.Sprintf(spec, value))
			if a.Create(t.Context(), object) != nil {
				continue
			}
			accepted++
			if err := a.Get(t.Context(), client.ObjectKeyFromObject(object), &v1alpha1.VirtualCluster{}); err != nil {
				t.Errorf("%s is accepted and does not decode: %v", fmt.Sprintf(spec, value), err)
			}
		}
		if accepted == 0 {
			t.Errorf("%s: no value was accepted", spec)
		}
	}
}
