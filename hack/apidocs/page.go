package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

const introduction = "# API reference\n\n<!-- Generated from pkg/apis by `make generate`. Do not edit. -->\n\n" +
	"Every kind has the `apiVersion` `kosmos.io/v1alpha1`. `kubectl explain` shows the same text. The API server refuses what breaks a\n" +
	"rule, in the words given here. A required field is needed only where the object around it is present.\n\n"

// builtIn are Kubernetes's own types, by a field that none of ours has. The page does not repeat their reference.
var builtIn = map[string]string{
	"lastTransitionTime": "Condition", "matchExpressions": "LabelSelector", "podAntiAffinity": "Affinity",
	"tolerationSeconds": "Toleration", "maxSkew": "TopologySpreadConstraint", "timeAdded": "Taint", "nonResourceURLs": "audit PolicyRule",
}

type page struct {
	strings.Builder
	kind string
	// shown are the objects whose fields have been listed.
	shown []listing
}

type listing struct {
	kind, path string
	fields     map[string]schema
}

func render(kinds []apiextensionsv1.CustomResourceDefinitionSpec) string {
	p := &page{}
	p.WriteString(introduction + "| Kind | Scope | Short names |\n|---|---|---|\n")
	for _, kind := range kinds {
		fmt.Fprintf(p, "| %s | %s | %s |\n", link(kind.Names.Kind), kind.Scope, strings.Join(kind.Names.ShortNames, ", "))
	}
	for _, kind := range kinds {
		root := *kind.Versions[0].Schema.OpenAPIV3Schema
		p.kind = kind.Names.Kind
		fmt.Fprintf(p, "\n## %s\n\n%s\n\n", p.kind, prose(root.Description))
		if rules := validations(root); len(rules) > 0 {
			fmt.Fprintf(p, "- %s\n\n", strings.Join(rules, "\n- "))
		}
		p.WriteString("| Field | Type | Meaning | Rules |\n|---|---|---|---|\n")
		for _, common := range []string{"apiVersion", "kind", "metadata"} {
			delete(root.Properties, common)
		}
		p.fields("", root)
	}
	return p.String()
}

func link(kind string) string { return fmt.Sprintf("[%s](#%s)", kind, strings.ToLower(kind)) }

func (p *page) fields(prefix string, object schema) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		rules := rulesOf(field)
		if slices.Contains(object.Required, name) {
			rules = append([]string{"required"}, rules...)
		}
		inner, path, kind := field, prefix+name, ""
		for each, ok := element(inner); ok; each, ok = element(inner) {
			kind, path, inner = kind+map[string]string{"array": "list of ", "object": "map of "}[inner.Type], path+"[]", each
			if more := rulesOf(inner); len(more) > 0 {
				rules = append(rules, "each: "+strings.Join(more, "; "))
			}
		}
		known := p.known(inner)
		if known == "" {
			kind += typeOf(inner)
		}
		fmt.Fprintf(p, "| `%s` | %s | %s | %s |\n", prefix+name, kind+known, prose(field.Description), strings.Join(rules, "<br>"))
		if known == "" && len(inner.Properties) > 0 {
			p.shown = append(p.shown, listing{p.kind, path, inner.Properties})
			p.fields(path+".", inner)
		}
	}
}

// element returns what a list or a map holds.
func element(of schema) (schema, bool) {
	switch {
	case of.Items != nil:
		return *of.Items.Schema, true
	case of.AdditionalProperties != nil && of.AdditionalProperties.Schema != nil:
		return *of.AdditionalProperties.Schema, true
	}
	return schema{}, false
}

// known names an object whose fields need no listing, or returns "".
func (p *page) known(object schema) string {
	for _, field := range slices.Sorted(maps.Keys(object.Properties)) {
		if name := builtIn[field]; name != "" {
			return "Kubernetes's " + name
		}
	}
	i := slices.IndexFunc(p.shown, func(l listing) bool { return reflect.DeepEqual(l.fields, object.Properties) })
	switch {
	case i < 0 || len(object.Properties) < 2:
		return ""
	case p.shown[i].kind == p.kind:
		return fmt.Sprintf("object like `%s`", p.shown[i].path)
	}
	return fmt.Sprintf("object like `%s` of %s", p.shown[i].path, link(p.shown[i].kind))
}

func typeOf(value schema) string {
	switch {
	case value.XIntOrString:
		return "number or string"
	case value.Format == "date-time":
		return "time"
	case value.Format == "byte":
		return "base64"
	}
	return value.Type
}

var markdown = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`)

// prose puts text on one line, and escapes what Markdown would take for its own outside code.
func prose(text string) string {
	parts := strings.Split(strings.Join(strings.Fields(text), " "), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markdown.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
