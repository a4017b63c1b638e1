package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
)

const maxProblems = 10

// Decode reads file as ToJSON does, into a struct with json tags or a list of them. Keys may be in any letter case,
// one with no value counts as left out, values lose stray spaces, and numbers and truth values may be in quotes.
// Its error has the line of each key or value that does not fit. The others are decoded even then.
func Decode[T any](file []byte, into *T) (Lines, error) {
	document, lines, err := Conform[T](file)
	if document != nil {
		err = errors.Join(err, json.Unmarshal(document, into))
	}
	return lines, err
}

// Conform returns the JSON that Decode would unmarshal. Durations stay text there.
func Conform[T any](file []byte) ([]byte, Lines, error) {
	wanted := reflect.TypeFor[T]()
	root, err := parse(file, kindOf(wanted))
	if err != nil {
		return nil, nil, err
	}
	w := walk{lines: Lines{}}
	document, err := json.Marshal(w.value(root, wanted, ""))
	if extra := len(w.problems) - maxProblems; extra > 0 {
		w.problems = append(w.problems[:maxProblems], fmt.Errorf("and %d more", extra))
	}
	return document, w.lines, errors.Join(append(w.problems, err)...)
}

// walk goes through a document and its Go type together.
type walk struct {
	lines    Lines
	problems []error
}

func (w *walk) refuse(line int, format string, args ...any) {
	w.problems = append(w.problems, fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...)))
}

func kindOf(t reflect.Type) goyaml.Kind {
	switch _, isScalar := forms[t]; {
	case isScalar:
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return goyaml.MappingNode
	case t.Kind() == reflect.Slice:
		return goyaml.SequenceNode
	}
	return goyaml.ScalarNode
}

// value returns what node is in JSON, or nil if it is refused.
func (w *walk) value(node *goyaml.Node, t reflect.Type, path string) any {
	for node.Kind == goyaml.AliasNode {
		node = node.Alias
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[[]netip.Prefix]() && node.Kind == goyaml.ScalarNode {
		node = splitAtCommas(node)
	}
	var result any
	var err error
	switch kind := kindOf(t); {
	case t.Kind() == reflect.Interface, reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		err = node.Decode(&result)
	case node.Kind != kind:
		w.refuse(node.Line, "%s must hold %s, not %s", path, shapes[kind], shapes[node.Kind])
	case kind == goyaml.MappingNode:
		result, err = w.mapping(node, t, path)
	case kind == goyaml.SequenceNode:
		result = w.list(node, t.Elem(), path)
	default:
		result, err = scalar(node, t)
	}
	if err != nil {
		w.refuse(node.Line, "%s: %v", path, err)
		return nil
	}
	return result
}

// splitAtCommas makes a list of ranges that are written as Kubernetes's flags have them.
func splitAtCommas(node *goyaml.Node) *goyaml.Node {
	list := &goyaml.Node{Kind: goyaml.SequenceNode}
	for part := range strings.SplitSeq(node.Value, ",") {
		list.Content = append(list.Content, &goyaml.Node{Kind: goyaml.ScalarNode, Tag: "!!str", Value: part, Line: node.Line})
	}
	return list
}

func (w *walk) list(node *goyaml.Node, of reflect.Type, path string) []any {
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		if w.lines.note(at, item.Line); isNull(item) {
			w.refuse(item.Line, "%s has no value", at)
		} else {
			items[i] = w.value(item, of, at)
		}
	}
	return items
}

func (w *walk) mapping(node *goyaml.Node, t reflect.Type, path string) (map[string]any, error) {
	var entries map[string]goyaml.Node // The parser brings in what << merges.
	if err := node.Decode(&entries); err != nil {
		return nil, err
	}
	if path != "" {
		path += "."
	}
	known := fieldsOf(t)
	result, spelling := map[string]any{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[key]
		line := lineOfKey(node, key, entry.Line)
		w.lines.note(path+key, line)
		found := field{name: key}
		if t.Kind() == reflect.Map {
			found.holds = t.Elem()
		} else if i := slices.IndexFunc(known, func(f field) bool { return strings.EqualFold(f.name, key) }); i >= 0 {
			found = known[i]
		}
		switch {
		case found.holds == nil:
			w.refuse(line, "unknown key %.100q; the keys there are %s", path+key, known)
		case spelling[found.name] != "":
			w.refuse(line, "%q and %q are the same key; keep one", path+spelling[found.name], path+key)
		case !isNull(&entry):
			result[found.name] = w.value(&entry, found.holds, path+found.name)
		}
		spelling[found.name] = key
	}
	return result, nil
}

func lineOfKey(mapping *goyaml.Node, key string, ifMerged int) int {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0].Line
		}
	}
	return ifMerged
}

type field struct {
	name  string
	holds reflect.Type
}

type fields []field

func (all fields) String() string {
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.name
	}
	return strings.Join(names, ", ")
}

func fieldsOf(t reflect.Type) (all fields) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case name == "" && f.Anonymous:
			all = append(all, fieldsOf(f.Type)...)
		case name != "" && name != "-":
			all = append(all, field{name, f.Type})
		}
	}
	return all
}
