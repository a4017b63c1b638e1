package virtualcluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestStoreAdmits(t *testing.T) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{"tier": "dev"}}}
	for text, want := range map[string]string{
		"spec: {}": "DataStoreNotAllowed",
		"spec: {allow: [{namespaces: [team-b]}]}":                                                      "DataStoreNotAllowed",
		"spec: {allow: [{namespaces: [team]}]}":                                                        "",
		"spec: {allow: [{namespaceSelector: {}}]}":                                                     "",
		"spec: {allow: [{namespaceSelector: {matchLabels: {tier: prod}}}]}":                            "DataStoreNotAllowed",
		"spec: {allow: [{namespaceSelector: {matchExpressions: [{key: tier, operator: in}]}}]}":        "DataStoreNotAllowed",
		"spec: {allow: [{namespaces: [a]}, {namespaceSelector: {matchLabels: {tier: dev}}}]}":          "",
		"spec: {allow: [{namespaces: [team]}], maxClusters: 3}":                                        "",
		"spec: {allow: [{namespaces: [team]}], maxClusters: 2}":                                        "DataStoreFull",
		"{spec: {allow: [{namespaces: [team]}]}, metadata: {deletionTimestamp: 2030-01-01T00:00:00Z}}": "DataStoreDeleting",
	} {
		var store v1alpha1.DataStore
		if err := yaml.UnmarshalStrict([]byte(text), &store); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := storeAdmits(&store, namespace, 2); err != nil {
			obstacle, _ := condition.Of(err)
			got = obstacle.Reason
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
