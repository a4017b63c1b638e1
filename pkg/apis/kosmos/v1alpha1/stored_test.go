package v1alpha1_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// testStored fails if a schema, a rule or a Go type comes to refuse or to drop a value that a release has stored.
func (a *api) testStored(t *testing.T) {
	for _, definition := range definitions(t) {
		t.Run(definition.Spec.Names.Kind, func(t *testing.T) {
			file := fixture.Bytes(t, filepath.Join("testdata", "v1alpha1", strings.ToLower(definition.Spec.Names.Kind)+".yaml"))
			for _, document := range documentsOf(t, string(file)) {
				a.reopen(t, document)
			}
		})
	}
}

func (a *api) reopen(t *testing.T, document []byte) {
	object := &unstructured.Unstructured{}
	must(t, yaml.UnmarshalStrict(document, object))
	status := object.Object["status"]
	stored, err := json.Marshal(object)
	must(t, err)
	if a.createFor(t, object); status != nil && object.Object["status"] == nil {
		object.Object["status"] = status
		must(t, a.Status().Update(t.Context(), object))
	}
	blank, err := a.Scheme().New(object.GroupVersionKind())
	must(t, err)
	typed := blank.(client.Object)
	must(t, a.Get(t.Context(), client.ObjectKeyFromObject(object), typed))
	// The operator must be able to write it back, too.
	must(t, a.Update(t.Context(), typed))
	typed.GetObjectKind().SetGroupVersionKind(object.GroupVersionKind())
	fixture.Keeps(t, stored, typed)
}

func TestAStoredClusterKeepsWhatWasPinned(t *testing.T) {
	got, err := tenant.New(fixture.Read[v1alpha1.VirtualCluster](t, "testdata/v1alpha1/virtualcluster.yaml"))
	must(t, err)
	if got.Version != "v1.34.3" || got.APIServer.Replicas != 2 || got.Network.APIServerIP().String() != "10.237.0.1" ||
		got.Images.Scheduler != "registry.example.com/k8s/kube-scheduler:v1.33.4" {
		t.Errorf("got %+v", got)
	}
}
