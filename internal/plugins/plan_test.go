package plugins

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func specOf(t *testing.T, text string) v1alpha1.VirtualClusterPluginSpec {
	t.Helper()
	var spec v1alpha1.VirtualClusterPluginSpec
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestCheck(t *testing.T) {
	for spec, want := range map[string]string{
		"pluginSources: {yaml: {path: {configMap: {name: a}, hostPath: {}}}}":                    "",
		"pluginSources: {chart: {repo: 'oci://r.test/charts', name: a, version: 1.0.0-rc.1+b}}":  "",
		"pluginSources: {chart: {storage: {uri: 'https://r.test/a.tgz'}}}":                       "",
		"pluginSources: {yaml: {path: {pvPath: 'a:/b'}}}":                                        "path.pvPath is refused: it would read a volume that may be anyone's; put the files in a ConfigMap",
		"pluginSources: {chart: {storage: {hostPath: {path: /a}}}}":                              "storage.hostPath is refused",
		"pluginSources: {chart: {storage: {configMap: {name: a}}, valuesFile: {pvPath: 'a:/'}}}": "valuesFile.pvPath is refused",
		"pluginSources: {yaml: {path: {uri: 'file:///a'}}}":                                      "must start with https:// or oci://",
		"pluginSources: {chart: {repo: 'http://r.test', name: a, version: '1'}}":                 "repo is refused",
		"pluginSources: {yaml: {path: {uri: 'https://me:secret@r.test/a'}}}":                     "use pullSecret",
		"pluginSources: {chart: {repo: 'https://r.test', name: a, version: ^1}}":                 "not a range",
		"pluginSources: {chart: {repo: 'https://r.test', name: a}}":                              "repo, name and version",
		"pluginSources: {yaml: {path: {}}}":                                                      "either configMap or uri",
		"successStateCommand: 'true'":                                                            "readinessProbe",
		"certificateAuthority: words":                                                            "no PEM certificate",
		"":                                                                                       "either yaml or chart",
	} {
		if got := Check(specOf(t, spec)); (got == nil) != (want == "") || got != nil && !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %v, want %q", spec, got, want)
		}
	}
}

func TestChoose(t *testing.T) {
	var available []v1alpha1.VirtualClusterPlugin
	for _, name := range []string{"d", "c", "b", "a"} {
		available = append(available, v1alpha1.VirtualClusterPlugin{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: specOf(t, "pluginSources: {yaml: {path: {configMap: {name: a}}}}"),
		})
	}
	for set, want := range map[string]string{
		"": "",
		"enabled: [{name: b}, {name: x}, {name: a}, {name: b}]":    "b x(NotFound) a",
		"enabled: [{name: c}, {name: '*'}, {name: a}]":             "c b d a",
		"enabled: [{name: '*'}], disabled: [{name: b}, {name: y}]": "a c d",
	} {
		var got []string
		for _, plugin := range Choose(tenanttest.Spec(t, "pluginSet: {"+set+"}").PluginSet, available) {
			if plugin.Problem != nil {
				plugin.Name += "(" + plugin.Problem.Reason + ")"
			}
			got = append(got, plugin.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", set, got, want)
		}
	}
}
