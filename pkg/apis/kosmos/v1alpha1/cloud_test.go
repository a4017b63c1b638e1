package v1alpha1_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

func (a *api) testCloudTies(t *testing.T) {
	for spec, field := range map[string]string{
		"cloud: {account: a}": "",
		"cloud: {}":           "spec.cloud.account",
		"cloud: {account: a}, exposure: {loadBalancer: {internal: true, existing: lb-1}}":                                     "",
		"cloud: {account: a}, exposure: {loadBalancer: {existing: ../other}}":                                                 "spec.exposure.loadBalancer.existing",
		"cloud: {account: a}, exposure: {loadBalancer: {internal: true, class: b}}":                                           "spec.exposure.loadBalancer",
		"cloud: {account: a}, exposure: {loadBalancer: {internal: true}}, kubeInKubeConfig: {apiServerServiceType: nodePort}": "spec.exposure.loadBalancer",
		"exposure: {loadBalancer: {internal: true}}, kubeInKubeConfig: {apiServerServiceType: loadBalancer}":                  "spec.exposure.loadBalancer",
		"cloud: {account: a}, kubeInKubeConfig: {externalPort: 6443}":                                                         "spec.kubeInKubeConfig.externalPort",
		"cloud: {account: a}, kubeInKubeConfig: {externalPort: 6443, apiServerServiceType: hostNetwork}":                      "",
	} {
		wantVerdict(t, spec, a.Create(t.Context(), a.cluster(t, spec), client.DryRunAll), field)
	}
	for _, change := range []struct{ from, to, field string }{
		{"", "cloud: {account: a}", "spec.cloud"},
		{"cloud: {account: a}", "cloud: null", "spec.cloud"},
		{"cloud: {account: a}", "cloud: {account: b}", "spec.cloud"},
		{"cloud: {account: a}", "cloud: {routes: true}", "spec.cloud.routes"},
		{"cloud: {account: a}", "cloud: {routes: false}, exposure: {loadBalancer: {internal: true}}", ""},
	} {
		cluster := tenanttest.Cluster(t, fmt.Sprint("o", a.made.Add(1)), change.from)
		pinned := cluster.Status.Pinned
		cluster.Namespace, cluster.UID, pinned.Cloud = "default", "", cluster.Spec.Cloud
		must(t, a.Create(t.Context(), cluster))
		wantVerdict(t, "before it starts, "+change.to, a.Patch(t.Context(), cluster.DeepCopy(), specPatch(t, change.to), client.DryRunAll), "")
		cluster.Status.Pinned = pinned
		must(t, a.Status().Update(t.Context(), cluster))
		wantVerdict(t, change.to, a.Patch(t.Context(), cluster, specPatch(t, change.to)), change.field)
	}
}

func (a *api) testCloudAccounts(t *testing.T) {
	var accounts []*unstructured.Unstructured
	for _, cloud := range []string{"alibaba", "azure"} {
		file, err := os.ReadFile("../../../../examples/cloud-" + cloud + ".yaml")
		must(t, err)
		for document := range strings.SplitSeq(string(file), "\n---\n") {
			object := &unstructured.Unstructured{}
			must(t, yaml.Unmarshal([]byte(document), object))
			if object.GetKind() == "CloudAccount" {
				accounts = append(accounts, object)
			} else {
				object.SetNamespace("default")
			}
			must(t, a.Create(t.Context(), object))
		}
	}
	for i, changes := range []map[string]string{{
		"alibaba: null":                                              "either alibaba or azure",
		"alibaba: {region: cn-beijing}":                              "spec.alibaba.region",
		"alibaba: {vpcID: vpc-other}":                                "spec.alibaba.vpcID",
		"alibaba: {vSwitchID: vsw-other}":                            "",
		"alibaba: {endpoints: {slb: 'https://slb.example.com:444'}}": "",
		"alibaba: {endpoints: {slb: 'http://slb.example.com'}}":      "spec.alibaba.endpoints.slb",
		"allow: [{}]": "spec.allow[0]",
		"allow: [{namespaces: [a], podCIDRs: [10.0.0.1/8]}]": "spec.allow[0].podCIDRs",
	}, {
		"azure: {resourceGroup: other}":                                     "spec.azure.resourceGroup",
		"azure: {securityGroup: {name: other}}":                             "spec.azure.securityGroup",
		"azure: {routeTable: null}":                                         "spec.azure.routeTable",
		"azure: {subnet: a/b}":                                              "spec.azure.subnet",
		`azure: {userAgent: "a\r\nb: c"}`:                                   "spec.azure.userAgent",
		"azure: null, alibaba: {region: r, vpcID: vpc-a, vSwitchID: vsw-a}": "the cloud cannot change",
	}} {
		for change, field := range changes {
			wantVerdict(t, change, a.Patch(t.Context(), accounts[i].DeepCopy(), specPatch(t, change), client.DryRunAll), field)
		}
	}
}
