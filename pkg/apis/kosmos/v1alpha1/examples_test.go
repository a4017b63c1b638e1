package v1alpha1_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

var (
	repository = os.DirFS("../../../..")
	// snippets are a page's blocks of YAML, and what its commands are given on standard input.
	snippets = regexp.MustCompile("(?ms)^ *```yaml\n(.*?)^ *```|<<'?EOF'?\n(.*?)^ *EOF$")
	complete = regexp.MustCompile(`(?m)^ *apiVersion: `)
)

func (a *api) testExamples(t *testing.T) {
	files, _ := fs.Glob(repository, "examples/*.yaml")
	for _, name := range files {
		content, err := fs.ReadFile(repository, name)
		must(t, err)
		t.Run(path.Base(name), func(t *testing.T) { a.applyAll(t, string(content)) })
	}
	if len(files) == 0 {
		t.Error("no example was found")
	}
}

func (a *api) testManual(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, _ := fs.Glob(repository, pattern)
		pages = append(pages, found...)
	}
	manifests := 0
	for _, page := range pages {
		content, err := fs.ReadFile(repository, page)
		must(t, err)
		for _, found := range snippets.FindAllStringSubmatch(string(content), -1) {
			text := found[1] + found[2]
			if strings.HasPrefix(text, "spec:") { // Pages show a part of a VirtualCluster so, or of a host's Cluster.
				kind := "VirtualCluster"
				if strings.Contains(text, "hostOptions:") {
					kind = "Cluster"
				}
				text = "apiVersion: kosmos.io/v1alpha1\nkind: " + kind + "\nmetadata: {name: part}\n" + text
			}
			if complete.MatchString(text) {
				manifests++
				t.Run(path.Base(page), func(t *testing.T) { a.applyAll(t, text) })
			}
		}
	}
	if manifests == 0 {
		t.Error("no manifest was found")
	}
}

// applyAll creates a file's objects until the test ends, and has the operator's code read those that the schema cannot judge alone.
func (a *api) applyAll(t *testing.T, file string) {
	for _, document := range documentsOf(t, file) {
		object := &unstructured.Unstructured{}
		must(t, yaml.UnmarshalStrict(document, object))
		if object.GetKind() == config.Kind {
			_, err := config.Parse(document)
			must(t, err)
			continue
		}
		a.createFor(t, object)
		switch object.GetKind() {
		case "VirtualCluster":
			var cluster v1alpha1.VirtualCluster
			err := a.Get(t.Context(), client.ObjectKeyFromObject(object), &cluster)
			if err == nil {
				cluster.Status.Pinned, err = tenant.Pin(cluster.Spec, config.Default().TenantDefaults())
			}
			if err == nil {
				_, err = tenant.New(&cluster)
			}
			must(t, err)
		case "ConfigMap":
			must(t, checkPool(object))
		}
	}
}

func checkPool(configMap *unstructured.Unstructured) (err error) {
	data, _, _ := unstructured.NestedStringMap(configMap.Object, "data")
	switch configMap.GetName() {
	case pool.PortsConfigMap:
		_, err = pool.ParsePorts([]byte(data[pool.PortsKey]))
	case pool.VIPsConfigMap:
		_, err = pool.ParseVIPs([]byte(data[pool.VIPsKey]))
	}
	return err
}

func documentsOf(t *testing.T, file string) (documents [][]byte) {
	t.Helper()
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(file))); ; {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents
		}
		must(t, err)
		documents = append(documents, document)
	}
}

// createFor makes the object's namespace too, and deletes the object when the test ends.
func (a *api) createFor(t *testing.T, object *unstructured.Unstructured) {
	t.Helper()
	if namespaced, err := a.IsObjectNamespaced(object); err == nil && namespaced {
		object.SetNamespace(cmp.Or(object.GetNamespace(), "default"))
		must(t, client.IgnoreAlreadyExists(a.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}})))
	}
	must(t, a.Create(t.Context(), object))
	t.Cleanup(func() { must(t, a.Delete(context.WithoutCancel(t.Context()), object)) })
}
