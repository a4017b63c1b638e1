package manifest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

func render(text string, variables manifest.Variables) ([]*manifest.Object, error) {
	return manifest.Render([]files.File{{Name: "a.yaml", Data: []byte(text)}}, variables)
}

func renderOne(t *testing.T, text string, variables manifest.Variables) map[string]any {
	t.Helper()
	objects, err := render(text, variables)
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %d objects and the error %v, want one", len(objects), err)
	}
	return objects[0].Object
}

func TestAnOptionStaysText(t *testing.T) {
	const template = head + `data:
  plain: {{ .it }}
  double: "{{ .it }}"
  single: '{{ .it }}'
  quoted: {{ quote .it }}
  assigned: {{ $it := .it }}{{ if $it }}{{ with $it }}{{ . }}{{ end }}{{ end }}
  {{- define "inner" }}{{ printf "%s" . }}{{ end }}
  nested: {{ template "inner" .it }}
  block: |-
    {{ .it }}
`
	for _, value := range []string{
		"word", "true", "no", "007", "12", "1.10", "null", "~", "2001-01-01", " padded ", "a: b", "# note", "[a, b]", "{a: b}", "*alias", "!!binary x",
		`"`, `'`, `\n`, "a\nextra: key", "a\n---\n" + head, "a\r\nb\u2028c", "{{ .other }}", "<<",
	} {
		want := map[string]any{"plain": value, "double": value, "single": value, "quoted": value, "assigned": value, "nested": value, "block": value}
		if diff := cmp.Diff(want, renderOne(t, template, manifest.Variables{"it": value, "other": "secret"})["data"]); diff != "" {
			t.Errorf("%q (-want +got):\n%s", value, diff)
		}
	}
}

func TestAValueTakesTheTypeOfItsField(t *testing.T) {
	variables := manifest.Variables{"n": "3", "on": "true", "name": "http", "empty": ""}
	for _, c := range []struct{ kind, spec, want string }{
		{"apiVersion: apps/v1\nkind: Deployment", `{replicas: {{ .n }}, paused: {{ .on }}, minReadySeconds: {{ defaultValue .unset "5" }}}`, "{replicas: 3, paused: true, minReadySeconds: 5}"},
		{"apiVersion: v1\nkind: Service", "{ports: [{targetPort: {{ .n }}, name: {{ defaultValue .empty 7 }} }, {targetPort: {{ .name }} }]}", `{ports: [{targetPort: 3, name: "7"}, {targetPort: http}]}`},
		{"apiVersion: example.com/v1\nkind: Custom", "{a: {{ .n }}, b: {{ int .n }}, c: {{ bool .on }}, d: {{ defaultValue .n 1 }}, e: '{{ int .n }}', f: {{ eq .name `http` }} }",
			`{a: "3", b: 3, c: true, d: 3, e: "3", f: true}`},
	} {
		var want map[string]any
		if err := yaml.Unmarshal([]byte(c.want), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, renderOne(t, c.kind+"\nmetadata: {name: a}\nspec: "+c.spec, variables)["spec"]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.spec, diff)
		}
	}
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	const clean = head + "data:\n  text: |\n    one\n    {{ .it }}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	variables := manifest.Variables{"it": "two"}
	want := renderOne(t, clean, variables)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n",
		"exported":        strings.Replace(clean, "name: a", `name: a, uid: x, resourceVersion: "1"`, 1) + "status: {}\n",
		"List":            `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "one\n{{ .it }}\n"}}]}`,
		"archive":         string(filestest.Pack(t, map[string]string{"dir/A.YML": clean, "README.md": "words"})),
	} {
		if diff := cmp.Diff(want, renderOne(t, text, variables)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestALiteralFileKeepsItsBraces(t *testing.T) {
	if got := renderOne(t, head+`data: {rule: "{{ $labels.job }}"}`, nil)["data"]; !cmp.Equal(got, map[string]any{"rule": "{{ $labels.job }}"}) {
		t.Errorf("got %v", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		head + "data: {a: {{ .unset }} }":     "a.yaml: {{.unset}} has no value",
		head + `data: {a: {{ env "HOME" }} }`: `function "env" not defined`,
		head + "data:\n\ta: b":                "line 5 is indented with a tab",
		"kind: ConfigMap":                     "a.yaml, document 1: an object needs apiVersion",
		"<html></html>":                       "a.yaml, line 1: expected keys and values",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: a, annotations: {scrape: true}}": "metadata.annotations of a must all be text",
	} {
		if _, err := render(text, manifest.Variables{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
