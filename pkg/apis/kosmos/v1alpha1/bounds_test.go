package v1alpha1_test

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// The API server stores an int32 that overflows, and then no client can list that kind.
func TestEveryInt32ThatUsersWriteIsBounded(t *testing.T) {
	checked := 0
	var walk func(path, name, rules string, schema *apiextensionsv1.JSONSchemaProps)
	walk = func(path, name, rules string, schema *apiextensionsv1.JSONSchemaProps) {
		for _, rule := range schema.XValidations {
			rules += " " + strings.ReplaceAll(rule.Rule, "self <=", "."+name+" <=")
		}
		if schema.Format == "int32" {
			checked++
			if (schema.Minimum == nil || schema.Maximum == nil) && len(schema.Enum) == 0 && !strings.Contains(rules, "."+name+" <=") {
				t.Errorf("%s has no bounds", path)
			}
		}
		for field, property := range schema.Properties {
			if field != "status" {
				walk(path+"."+field, field, rules, &property)
			}
		}
		if schema.Items != nil {
			walk(path+"[]", name, rules, schema.Items.Schema)
		}
		if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
			walk(path+"[]", name, rules, values.Schema)
		}
	}
	for _, definition := range definitions(t) {
		walk(definition.Spec.Names.Kind, "", "", definition.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
	if checked == 0 {
		t.Error("no field was found")
	}
}
