// Package manifest turns YAML files, which may be templates, into objects. It does no I/O.
package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/textfile"
	"github.com/kubenest-io/kubenest/internal/yamlfile"
)

// Object is of any kind, since plugins bring their own.
type Object = unstructured.Unstructured

// Render returns the objects in sources, in order. Of an archive it reads the YAML and JSON files.
// With nil variables the files are not templates.
func Render(sources []files.File, variables Variables) ([]*Object, error) {
	var objects []*Object
	for _, source := range sources {
		members := []files.File{source}
		if source.IsArchive() {
			var err error
			if members, err = source.Unpack(); err != nil {
				return nil, err
			}
			members = slices.DeleteFunc(members, func(file files.File) bool {
				return !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file.Name)))
			})
		}
		for _, file := range members {
			found, err := renderFile(file, variables)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func renderFile(file files.File, variables Variables) ([]*Object, error) {
	expansion := NewExpansion(variables)
	documents, err := expansion.Documents(file, nil)
	if err != nil {
		return nil, err
	}
	var objects []*Object
	for i, document := range documents {
		found, err := objectsOf(document)
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", file.Name, i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// Documents returns the mappings in a file, which is a template unless the variables are nil. filter is as for Fill.
func (e *Expansion) Documents(file files.File, filter func(string) string) ([]map[string]any, error) {
	text := textfile.Decode(file.Data)
	if e.variables != nil {
		var err error
		if text, err = e.Run(file.Name, text); err != nil {
			return nil, err
		}
	}
	var documents []map[string]any
	for decoder := goyaml.NewDecoder(strings.NewReader(text)); ; {
		var document goyaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, yamlfile.WithHint(err, text))
		}
		root := document.Content[0]
		if root.ShortTag() == "!!null" {
			continue
		}
		content, err := e.decode(root, filter)
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", file.Name, root.Line, err)
		}
		documents = append(documents, content)
	}
}

// decode leaves the last word to Kubernetes' parser, so that a file means what it does to kubectl.
func (e *Expansion) decode(root *goyaml.Node, filter func(string) string) (map[string]any, error) {
	if root.Kind != goyaml.MappingNode {
		return nil, errors.New("expected keys and values")
	}
	e.fillNode(root, builtInType(root), filter)
	clean, err := goyaml.Marshal(root)
	if err != nil {
		return nil, err
	}
	var content map[string]any
	err = yaml.Unmarshal(clean, &content)
	return content, err
}

func builtInType(root *goyaml.Node) reflect.Type {
	fields := map[string]string{}
	for i := 0; i < len(root.Content); i += 2 {
		fields[root.Content[i].Value] = root.Content[i+1].Value
	}
	return scheme.Scheme.AllKnownTypes()[schema.FromAPIVersionAndKind(fields["apiVersion"], fields["kind"])]
}

func objectsOf(document map[string]any) ([]*Object, error) {
	object := &Object{Object: document}
	if object.IsList() && strings.HasSuffix(object.GetKind(), "List") {
		var items []*Object
		err := object.EachListItem(func(item runtime.Object) error {
			found, err := objectsOf(item.(*Object).Object)
			items = append(items, found...)
			return err
		})
		return items, err
	}
	if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
		return nil, errors.New("an object needs apiVersion, kind and metadata.name")
	}
	// What `kubectl get -o yaml` adds would make an apply fail.
	for _, field := range []string{"uid", "resourceVersion", "managedFields", "creationTimestamp", "generation"} {
		unstructured.RemoveNestedField(document, "metadata", field)
	}
	delete(document, "status")
	for _, field := range []string{"labels", "annotations"} {
		entries, _, _ := unstructured.NestedFieldNoCopy(document, "metadata", field)
		if _, _, err := unstructured.NestedNullCoercingStringMap(document, "metadata", field); entries != nil && err != nil {
			return nil, fmt.Errorf("metadata.%s of %s must all be text; put numbers and truth values in quotes", field, object.GetName())
		}
	}
	return []*Object{object}, encodeStringData(object)
}

// encodeStringData does the API server's work, which otherwise tracks no owner for these keys and never removes one.
func encodeStringData(secret *Object) error {
	if secret.GetAPIVersion() != "v1" || secret.GetKind() != "Secret" || secret.Object["stringData"] == nil {
		return nil
	}
	texts, _, err := unstructured.NestedNullCoercingStringMap(secret.Object, "stringData")
	if err != nil {
		return fmt.Errorf("stringData of Secret %s must all be text; put numbers and truth values in quotes", secret.GetName())
	}
	data, _ := secret.Object["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, text := range texts {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
	return nil
}
