package v1alpha1_test

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

func (a *api) testDataStores(t *testing.T) {
	file, err := os.ReadFile("../../../../examples/shared-etcd.yaml")
	must(t, err)
	document, _, _ := strings.Cut(string(file), "\n---\n")
	store := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(document), store))
	must(t, a.Create(t.Context(), store))
	for change, field := range map[string]string{
		"endpoints: ['https://[fd00::1]:2379', 'https://192.0.2.1:2379']": "",
		"endpoints: []":                          "spec.endpoints",
		"endpoints: ['http://a:2379']":           "spec.endpoints[0]",
		"endpoints: ['https://a']":               "spec.endpoints[0]",
		"endpoints: ['https://a:1,https://b:1']": "spec.endpoints[0]",
		"prefix: /other/":                        "immutable",
		"prefix: /kubenest/within/":              "one lower-case word",
		"compactionInterval: 1s":                 "spec.compactionInterval",
		"compactionInterval: 1h30m":              "",
		"allow: [{}]":                            "spec.allow[0]",
	} {
		wantVerdict(t, change, a.Patch(t.Context(), store.DeepCopy(), specPatch(t, change), client.DryRunAll), field)
	}
	for spec, field := range map[string]string{
		"datastore: {shared: a}":                                                         "",
		"datastore: {shared: a, replicas: 3}":                                            "spec.datastore.shared",
		"datastore: {shared: a}, kubeInKubeConfig: {etcdUnitSize: 2Gi}":                  "spec.datastore.shared",
		"datastore: {shared: a}, kubeInKubeConfig: {etcdStorageClass: b}":                "spec.datastore.shared",
		"datastore: {shared: a}, controlPlane: {patches: [{target: etcd, patch: '{}'}]}": "spec.datastore.shared",
		"datastore: {shared: a}, images: {etcdVersion: 3.6.5-0}":                         "spec.datastore.shared",
	} {
		wantVerdict(t, spec, a.Create(t.Context(), a.cluster(t, spec), client.DryRunAll), field)
	}
}
