package manifest

import (
	"fmt"
	"reflect"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// fillNode replaces the marks in a parsed document. field is the Go type of node, or nil if that is not known.
func (e *Expansion) fillNode(node *goyaml.Node, field reflect.Type, filter func(string) string) {
	for field != nil && field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	switch node.Kind {
	case goyaml.ScalarNode:
		e.fillScalar(node, field, filter)
	case goyaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			e.fillNode(key, reflect.TypeFor[string](), filter)
			e.fillNode(node.Content[i+1], member(field, key.Value), filter)
		}
	default:
		for _, item := range node.Content {
			e.fillNode(item, member(field, ""), filter)
		}
	}
}

// fillScalar makes text of a value, unless it stands alone and unquoted where text would be wrong.
func (e *Expansion) fillScalar(node *goyaml.Node, field reflect.Type, filter func(string) string) {
	if !e.marks.MatchString(node.Value) {
		return
	}
	value := e.FillValue(node.Value, filter)
	text := fmt.Sprint(value)
	switch {
	case node.Style != 0, field != nil && field.Kind() == reflect.String:
		value = text
	case field != nil && takesScalar(field):
		value = scalarOf(text)
	}
	node.Value, node.Tag, node.Style = text, "", 0
	if _, isText := value.(string); isText {
		node.Tag, node.Style = "!!str", goyaml.DoubleQuotedStyle
	}
}

func takesScalar(field reflect.Type) bool {
	return field == reflect.TypeFor[intstr.IntOrString]() || field.Kind() == reflect.Bool || reflect.Zero(field).CanInt()
}

// member returns the type of a struct's field by its JSON name, or of the items of a list or a map.
func member(parent reflect.Type, name string) reflect.Type {
	if parent == nil {
		return nil
	}
	switch parent.Kind() {
	case reflect.Slice, reflect.Map:
		return parent.Elem()
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(parent) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag == name && name != "" {
				return field.Type
			}
		}
	}
	return nil
}
