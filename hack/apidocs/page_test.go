package main

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func TestThePageHasARowForEachField(t *testing.T) {
	var kind apiextensionsv1.CustomResourceDefinitionSpec
	if err := yaml.UnmarshalStrict([]byte(`
names: {kind: Shop, plural: shops}
versions:
- schema:
    openAPIV3Schema:
      required: [doors]
      x-kubernetes-validations: [{rule: "true", fieldPath: .doors, message: is immutable}]
      properties:
        doors:
          type: array
          maxItems: 2
          description: "doors are <name>-a\nor *."
          items:
            type: object
            properties: &door
              side: {type: string, enum: [left, right], default: left}
              tags: {type: object, additionalProperties: {type: string, pattern: a|b}}
        exit: {type: object, properties: *door}
        open: {type: object, properties: {matchExpressions: {type: array}}}
`), &kind); err != nil {
		t.Fatal(err)
	}
	_, got, _ := strings.Cut(render([]apiextensionsv1.CustomResourceDefinitionSpec{kind}), "## Shop\n")
	want := strings.ReplaceAll(`- ~doors~: is immutable

| Field | Type | Meaning | Rules |
|---|---|---|---|
| ~doors~ | list of object | doors are \<name>-a or \*. | required<br>at most 2 entries |
| ~doors[].side~ | string |  | default ~left~<br>one of ~left~, ~right~ |
| ~doors[].tags~ | map of string |  | each: matches ~a\|b~ |
| ~exit~ | object like ~doors[]~ |  |  |
| ~open~ | Kubernetes's LabelSelector |  |  |`, "~", "`")
	if strings.TrimSpace(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
