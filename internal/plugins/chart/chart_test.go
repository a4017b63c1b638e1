package chart

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/kubenest-io/kubenest/internal/plugins/files"
	"github.com/kubenest-io/kubenest/internal/plugins/files/filestest"
	"github.com/kubenest-io/kubenest/internal/plugins/manifest"
)

const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n"

func render(t *testing.T, contents map[string]string, request Request) ([]*manifest.Object, error) {
	t.Helper()
	request.Archive = files.File{Name: "app.tgz", Data: filestest.Chart(t, "app", "1.0.0", contents)}
	_, objects, err := Render(t.Context(), request, &Cluster{capabilities: &common.Capabilities{KubeVersion: common.KubeVersion{Version: "v1.34.3"}}})
	return objects, err
}

func TestValuesOverrideInHelmsOrder(t *testing.T) {
	objects, err := render(t, map[string]string{
		"values.yaml":         "{a: chart, b: chart, c: chart, sub: {enabled: true}}",
		"templates/a.yaml":    head + "  all: {{ omit .Values `sub` | toJson | quote }}",
		"templates/NOTES.txt": "Thank you",
		"Chart.yaml":          "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, condition: sub.enabled}]}",
		"charts/sub.tgz":      string(filestest.Chart(t, "sub", "1.0.0", map[string]string{"templates/b.yaml": head})),
	}, Request{
		ValuesFiles: []files.File{{Name: "values.yaml", Data: []byte("\ufeffb: {{ .word }}\r\nc: file\r\n")}},
		Values:      []string{"c=set,d={{ .n }},e={{ int .n }}", "sub.enabled={{ defaultValue .sub true }}", "f[0]=1"},
		Variables:   manifest.Variables{"word": "x=y", "n": "3", "sub": "false"},
	})
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %d objects and the error %v, want one", len(objects), err)
	}
	if diff := cmp.Diff(map[string]any{"all": `{"a":"chart","b":"x=y","c":"set","d":"3","e":3,"f":[1]}`}, objects[0].Object["data"]); diff != "" {
		t.Error(diff)
	}
}

func TestAnOptionStaysTextOrIsRefused(t *testing.T) {
	for _, c := range []struct{ template, option, refusal string }{
		{"{{ quote .Values.it }}", "a,other=b\nextra: \"key\"", ""},
		{"{{ .Values.it }}", "https://example.com/a", ""},
		{"{{ .Values.it }}", "a\n  extra: key", "makes structure"},
		{"{{ .Values.it }}", "a\n---\n" + head, "makes structure"},
		{"{{ .Values.it }}", "[a]", "makes structure"},
		{`"{{ .Values.it }}"`, "a\"\n  extra: \"key", "makes structure"},
		{"{{ tpl .Values.it . }}", "{{ .Release.Name }}", "has {{ in it"},
	} {
		objects, err := render(t, map[string]string{"templates/a.yaml": head + "  it: " + c.template},
			Request{Values: []string{"it={{ .it }}"}, Variables: manifest.Variables{"it": c.option}})
		switch {
		case c.refusal != "":
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%q in %s: got %v, want %q", c.option, c.template, err, c.refusal)
			}
		case err != nil || !cmp.Equal(objects[0].Object["data"], map[string]any{"it": c.option}):
			t.Errorf("%q in %s: got %v, %v", c.option, c.template, objects, err)
		}
	}
}

func TestValuesMayHoldTheirAuthorsOwnTemplate(t *testing.T) {
	objects, err := render(t, map[string]string{"templates/a.yaml": head + "  it: {{ tpl .Values.it . }}"}, Request{
		ValuesFiles: []files.File{{Data: []byte(`it: '{{"{{"}} .Chart.Name }}-{{ .it }}'`)}}, Variables: manifest.Variables{"it": "one"},
	})
	if err != nil || !cmp.Equal(objects[0].Object["data"], map[string]any{"it": "app-one"}) {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestAnOptionCannotRepeatAKey(t *testing.T) {
	const template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  role: reader\n  it: {{ .Values.it }}\n"
	_, err := render(t, map[string]string{"templates/a.yaml": template}, Request{Values: []string{"it={{ .it }}"}, Variables: manifest.Variables{"it": "a\n  role: admin"}})
	if err == nil || !strings.Contains(err.Error(), "structure") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestASchemaLoadsNothing(t *testing.T) {
	// Either would fail the values, if it were read.
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema's reference was followed") }))
	defer server.Close()
	for _, reference := range []string{"file://" + file, server.URL} {
		if _, err := render(t, map[string]string{"values.schema.json": fmt.Sprintf(`{"$ref": %q}`, reference)}, Request{}); err != nil {
			t.Errorf("%s: %v", reference, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	const chart = "{apiVersion: v2, name: app, version: 1.0.0, %s}"
	for want, contents := range map[string]map[string]string{
		`function "env" not defined`:       {"templates/a.yaml": `{{ env "HOME" }}`},
		`function "expandenv" not defined`: {"templates/a.yaml": `{{ expandenv "$HOME" }}`},
		"dependency sub is not in":         {"Chart.yaml": fmt.Sprintf(chart, `dependencies: [{name: sub, version: 1.0.0, repository: "file://../sub"}]`)},
		"needs Kubernetes >=1.99":          {"Chart.yaml": fmt.Sprintf(chart, `kubeVersion: ">=1.99"`)},
		"library chart":                    {"Chart.yaml": fmt.Sprintf(chart, "type: library")},
		"has version 2.0.0, not v1.0.0":    {"Chart.yaml": "{apiVersion: v2, name: app, version: 2.0.0}"},
		"missing property 'size'":          {"values.schema.json": `{"required": ["size"]}`},
	} {
		if _, err := render(t, contents, Request{Version: "v1.0.0"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFind(t *testing.T) {
	index := []byte("entries:\n  app:\n  - {version: v1.10, urls: [a.tgz], digest: abc}\n  - {version: 1.1, urls: [b.tgz]}\n")
	if got, err := Find(Search{Index: index, Name: "app", Version: "1.10"}); err != nil || got != (Location{URL: "a.tgz", SHA256: "abc"}) {
		t.Errorf("got %v, %v", got, err)
	}
	for name, want := range map[string]string{"app": "no version 2.0 of app; the first that it lists is v1.10", "other": "no chart other"} {
		if _, err := Find(Search{Index: index, Name: name, Version: "2.0"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
