package chart

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

func checkSchemas(chart *helmchart.Chart, values map[string]any) error {
	if err := checkSchema(chart.Schema, values); err != nil {
		return fmt.Errorf("values.schema.json of %s: %s", chart.Name(), strings.Join(strings.Fields(err.Error()), " "))
	}
	for _, dependency := range chart.Dependencies() {
		if part, isMap := values[dependency.Name()].(map[string]any); isMap {
			if err := checkSchemas(dependency, part); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSchema passes over a schema that refers to other documents, since none is loaded.
func checkSchema(schema []byte, values map[string]any) error {
	if len(schema) == 0 {
		return nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return err
	}
	const location = "chart:///values.schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return err
	}
	compiled, err := compiler.Compile(location)
	if _, refers := errors.AsType[*jsonschema.LoadURLError](err); refers {
		return nil
	} else if err != nil {
		return err
	}
	return compiled.Validate(values)
}
