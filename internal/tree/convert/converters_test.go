package convert

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	diff "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func parse[T any](t *testing.T, format string, args ...any) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{"+format+"}", args...), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestEachConverterLooksAtItsOwnFieldOnly(t *testing.T) {
	fields := []struct{ converter, own, given string }{
		{"schedulerName", "schedulerName: own", "schedulerName: given"},
		{"nodeName", "nodeName: own", "nodeName: given"},
		{"nodeSelector", "nodeSelector: {own: a}", "nodeSelector: {given: a}"},
		{"toleration", "tolerations: [{key: own}]", "tolerations: [{key: given}]"},
		{"affinity", "affinity: {podAffinity: {}}", "affinity: {podAntiAffinity: {}}"},
		{"topologySpreadConstraints", "topologySpreadConstraints: [{topologyKey: own}]", "topologySpreadConstraints: [{topologyKey: given}]"},
		{"hostAliases", "hostAliases: [{ip: 192.0.2.1}]", "hostAliases: [{ip: 192.0.2.2}]"},
	}
	for _, field := range fields {
		var others string
		for _, other := range fields {
			if other != field {
				others += other.own + ", "
			}
		}
		for _, c := range []struct{ how, before, after string }{
			{"add", "", field.given}, {"add", field.own, field.own},
			{"replace", "", field.given}, {"replace", field.own, field.given},
			{"remove", "", ""}, {"remove", field.own, ""},
		} {
			for _, rest := range []string{"", others} {
				pod := parse[corev1.PodSpec](t, "%s%s", rest, c.before)
				convert(parse[v1alpha1.Converters](t, "%sConverter: {convertType: %s, %s}", field.converter, c.how, field.given), pod, leaf.Model{})
				if wrong := diff.Diff(parse[corev1.PodSpec](t, "%s%s", rest, c.after), pod); wrong != "" {
					t.Errorf("%s %s on {%s%s}: %s", c.how, field.converter, rest, c.before, wrong)
				}
			}
		}
	}
}

func TestWhatKubernetesFillsInIsNotThePodsOwn(t *testing.T) {
	pod := parse[corev1.PodSpec](t, `schedulerName: default-scheduler, tolerations: [{key: node.kubernetes.io/not-ready}, {key: node.kubernetes.io/unreachable}]`)
	convert(parse[v1alpha1.Converters](t, `schedulerNameConverter: {convertType: add, schedulerName: given},
		tolerationConverter: {convertType: add, tolerations: [{key: node.kubernetes.io/unreachable, tolerationSeconds: 5}]}`), pod, leaf.Model{})
	want := parse[corev1.PodSpec](t, `schedulerName: given, tolerations: [{key: node.kubernetes.io/unreachable, tolerationSeconds: 5}, {key: node.kubernetes.io/not-ready}]`)
	if wrong := diff.Diff(want, pod); wrong != "" {
		t.Error(wrong)
	}
}

func TestAPodWithoutItsNodeNameStaysOnItsNode(t *testing.T) {
	pod := &corev1.PodSpec{NodeName: "a"}
	convert(parse[v1alpha1.Converters](t, `nodeNameConverter: {convertType: remove}, affinityConverter: {convertType: remove}`), pod, leaf.Model{Name: "a", Mode: leaf.PerNode})
	want := parse[corev1.PodSpec](t, `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}}}`)
	if wrong := diff.Diff(want, pod); wrong != "" {
		t.Error(wrong)
	}
}

func TestChoose(t *testing.T) {
	const converters = ", converters: {affinityConverter: {convertType: remove}}"
	for spec, want := range map[string]string{
		`labelSelector: {}` + converters: "first",
		`labelSelector: {}`:              "second",
		`converters: {}`:                 "second",
		`labelSelector: {matchLabels: {app: web, tier: front}}` + converters:                                "second",
		`labelSelector: {matchExpressions: [{key: app, operator: In, values: [db, web]}]}` + converters:     "first",
		`leafNodeSelector: {matchLabels: {zone: a}}` + converters:                                           "first",
		`leafNodeSelector: {matchLabels: {app: web}}` + converters:                                          "second",
		`labelSelector: {matchLabels: {"a b": c}}` + converters:                                             "Correct or delete the Kind first",
		`labelSelector: {matchLabels: {app: db}}, leafNodeSelector: {matchLabels: {"a b": c}}` + converters: "second",
	} {
		chosen, err := choose([]policy{
			{"Kind", "first", parse[v1alpha1.PodConvertPolicySpec](t, "%s", spec)},
			{"Kind", "second", parse[v1alpha1.PodConvertPolicySpec](t, "labelSelector: {}%s", converters)},
		}, labels.Set{"app": "web"}, labels.Set{"zone": "a"})
		if got := cmp.Or(cmp.Or(chosen, &policy{}).name, fmt.Sprint(err)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
