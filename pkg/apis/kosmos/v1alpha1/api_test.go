package v1alpha1_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/fixture"
)

// api sends manifests untyped, as kubectl does, since the Go types cannot hold most mistakes.
type api struct {
	client.Client
	made atomic.Int32
}

func TestAPI(t *testing.T) {
	a := &api{Client: client.WithFieldValidation(apitest.Start(t).Client, "Strict")}
	// These leave nothing behind, and need the names that later ones take.
	t.Run("examples", a.testExamples)
	t.Run("the manual's manifests", a.testManual)
	t.Run("what a release has stored", a.testStored)
	t.Run("defaults", a.testDefaults)
	t.Run("Kosmos's fields survive", a.testKosmosFields)
	t.Run("names", a.testNames)
	t.Run("rules", a.testRules)
	t.Run("what is accepted decodes", a.testDecoding)
	t.Run("pinned settings are immutable", a.testImmutability)
	t.Run("versions only rise, step by step", a.testVersionChanges)
	t.Run("the operator's settings can be pinned", a.testConfigAgrees)
	t.Run("GlobalNode rules", a.testNodeRules)
	t.Run("GlobalNode claims", a.testClaims)
	t.Run("a cluster's tie to a cloud", a.testCloudTies)
	t.Run("CloudAccount rules", a.testCloudAccounts)
	t.Run("backups", a.testBackups)
	t.Run("DataStore rules", a.testDataStores)
	t.Run("convert policies", a.testConvertPolicies)
	t.Run("DaemonSets", a.testDaemonSets)
}

// manifest returns an object with a new name. body is the rest of a YAML flow mapping.
func (a *api) manifest(t *testing.T, kind, body string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: kosmos.io/v1alpha1, kind: %s, %s}", kind, body), object))
	object.SetName(fmt.Sprint("o", a.made.Add(1)))
	if kind == "VirtualCluster" {
		object.SetNamespace("default")
	}
	return object
}

func (a *api) cluster(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	return a.manifest(t, "VirtualCluster", "spec: {"+spec+"}")
}

func specPatch(t *testing.T, spec string) client.Patch {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("{spec: {" + spec + "}}"))
	must(t, err)
	return client.RawPatch(types.MergePatchType, patch)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantVerdict expects a refusal that names field, or success if field is empty.
func wantVerdict(t *testing.T, input string, err error, field string) {
	t.Helper()
	if field == "" && err != nil {
		t.Errorf("%.200s was refused: %v", input, err)
	}
	if field != "" && (err == nil || !strings.Contains(err.Error(), field)) {
		t.Errorf("%.200s: got %v, want a refusal that names %s", input, err, field)
	}
}

func TestEveryFieldIsExplained(t *testing.T) {
	var walk func(path string, schema apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		for name, field := range schema.Properties {
			if field.Description == "" && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			walk(path+"."+name, field)
		}
		if schema.Items != nil {
			walk(path, *schema.Items.Schema)
		}
	}
	for _, definition := range definitions(t) {
		walk(definition.Spec.Names.Kind, *definition.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}

func definitions(t *testing.T) (all []*apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	files, _ := filepath.Glob("../../../../deploy/chart/files/crds/*.yaml")
	for _, file := range files {
		all = append(all, fixture.Read[apiextensionsv1.CustomResourceDefinition](t, file))
	}
	if len(all) == 0 {
		t.Fatal("no CRD was found")
	}
	return all
}
