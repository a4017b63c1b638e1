package monitoring

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// render takes the content of the block monitoring as YAML on one line, and returns the templates by their names.
func render(t *testing.T, block string) (func(template string) string, error) {
	t.Helper()
	chart, err := loader.Load("../../deploy/chart")
	check(t, err)
	values, err := loader.LoadValues(strings.NewReader("monitoring: {" + block + "}"))
	check(t, err)
	scope, err := chartutil.ToRenderValues(chart, values, common.ReleaseOptions{Name: "kubenest", Namespace: "ops"}, common.DefaultCapabilities)
	if err != nil {
		return nil, err
	}
	files, err := engine.Engine{}.RenderWithContext(t.Context(), chart, scope)
	return func(template string) string { return strings.TrimSpace(files[chart.Name()+"/templates/"+template]) }, err
}

// only decodes the one object that an option adds.
func only[T any](t *testing.T, option, kind string) (metav1.ObjectMeta, T) {
	t.Helper()
	rendered, err := render(t, option+": true, labels: {release: '123', app.kubernetes.io/part-of: other}")
	check(t, err)
	text := strings.TrimPrefix(rendered("monitoring.yaml"), "---")
	var object metav1.PartialObjectMetadata
	var content T
	check(t, yaml.Unmarshal([]byte(text), &object))
	check(t, yaml.Unmarshal([]byte(text), &content))
	if labels := object.Labels; object.Kind != kind || object.Namespace != "ops" || labels["release"] != "123" || labels["app.kubernetes.io/part-of"] != "kubenest" || strings.Contains(text, "\n---") {
		t.Errorf("%s gives:\n%s", option, text)
	}
	return object.ObjectMeta, content
}

func TestChartAddsNothingUnasked(t *testing.T) {
	rendered, err := render(t, "")
	check(t, err)
	if objects, operator := rendered("monitoring.yaml"), rendered("deployment.yaml"); objects != "" || strings.Contains(operator, "--log-format") {
		t.Errorf("it gives:\n%s\n%s", objects, operator)
	}
}

func TestChartShipsTheFilesUnchanged(t *testing.T) {
	_, alerts := only[struct{ Spec json.RawMessage }](t, "prometheusRule", "PrometheusRule")
	want, err := yaml.YAMLToJSON(shipped(t, "alerts.yaml"))
	check(t, err)
	if diff := cmp.Diff(string(want), string(alerts.Spec)); diff != "" {
		t.Error(diff)
	}

	meta, configMap := only[struct{ Data map[string]string }](t, "dashboard", "ConfigMap")
	if diff := cmp.Diff(string(shipped(t, "dashboard.json")), configMap.Data["kubenest.json"]); diff != "" || meta.Labels["grafana_dashboard"] != "1" {
		t.Errorf("the labels are %v, and the difference is %s", meta.Labels, diff)
	}

	_, monitor := only[struct {
		Spec struct {
			PodMetricsEndpoints []struct{ Relabelings json.RawMessage }
		}
	}](t, "podMonitor", "PodMonitor")
	asInTheCRD := strings.NewReplacer(`"source_labels"`, `"sourceLabels"`, `"target_label"`, `"targetLabel"`)
	if diff := cmp.Diff(asInTheCRD.Replace(string(relabelings(t))), string(monitor.Spec.PodMetricsEndpoints[0].Relabelings)); diff != "" {
		t.Error(diff)
	}
}

func TestChartSetsTheLogFormat(t *testing.T) {
	rendered, err := render(t, "logFormat: json")
	check(t, err)
	if operator := rendered("deployment.yaml"); !strings.Contains(operator, "- --log-format=json\n") {
		t.Errorf("it gives:\n%s", operator)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for block, cause := range map[string]string{
		"logFormat: xml": "logFormat", "podMonitor: 'no'": "podMonitor", "serviceMonitor: true": "serviceMonitor",
		"labels: {release: 'a: b'}": "release", "labels: {'a b': c}": "a b",
	} {
		if _, err := render(t, block); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %v", block, err)
		}
	}
}
