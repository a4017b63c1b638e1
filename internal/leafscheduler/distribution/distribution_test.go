package distribution_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/leafscheduler/distribution"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func parse[T any](t *testing.T, format string, args ...any) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// policies makes one of each list of selectors, named p0, p1 and so on. Each has the terms win and lose.
func policies[T any](t *testing.T, selectors []string) (made []T) {
	for i, list := range selectors {
		made = append(made, parse[T](t, "{metadata: {name: p%d}, spec: {resourceSelectors: [%s], policyTerms: [{name: lose}, {name: win}]}}", i, list))
	}
	return made
}

func TestPrecedence(t *testing.T) {
	const (
		web             = "name: web-1, labels: {app: web, tier: front}"
		name, prefix    = "name: web-1", "namePrefix: web"
		anyPod, partial = "labelSelector: {}", "labelSelector: {matchLabels: {app: web, tier: back}}"
	)
	win := func(selector string) string { return "{policyName: win, " + selector + "}" }
	lose := func(selector string) string { return "{policyName: lose, " + selector + "}" }
	expression := func(text string) string { return "labelSelector: {matchExpressions: [{" + text + "}]}" }
	for title, c := range map[string]struct {
		pod                     string
		namespaced, clusterWide []string
		want                    string
	}{
		"no policy":                          {web, nil, nil, ""},
		"the first of several policies":      {web, []string{win(name), lose("name: other")}, nil, "win"},
		"the last of several policies":       {web, nil, []string{lose("name: other"), win(name)}, "win"},
		"namespaced labels over a name":      {web, []string{win(anyPod)}, []string{lose(name)}, "win"},
		"past a namespaced one that misses":  {web, []string{lose("name: other")}, []string{win(anyPod)}, "win"},
		"name over prefix":                   {web, []string{lose("namePrefix: web-1"), win(name)}, nil, "win"},
		"prefix over labels":                 {web, []string{lose(anyPod) + "," + win("namePrefix: w")}, nil, "win"},
		"the longer prefix":                  {web, []string{lose(prefix), win("namePrefix: web-")}, nil, "win"},
		"a tie goes to the first name":       {web, []string{win(prefix), lose(prefix)}, nil, "win"},
		"and then to the first selector":     {web, []string{win(anyPod) + "," + lose(anyPod)}, nil, "win"},
		"a name is matched whole":            {web, []string{lose("name: web")}, nil, ""},
		"one label of two is not enough":     {web, []string{lose(partial)}, nil, ""},
		"an expression that holds":           {web, []string{win(expression("key: tier, operator: In, values: [front]"))}, nil, "win"},
		"an expression that does not":        {web, []string{lose(expression("key: tier, operator: DoesNotExist"))}, nil, ""},
		"any one field of a selector":        {web, []string{win("name: other, " + anyPod)}, nil, "win"},
		"a name that is still to be made up": {"generateName: web-5d-", []string{win(prefix)}, nil, "win"},
		"a DaemonSet's pod":                  {web + ", ownerReferences: [{kind: DaemonSet, controller: true}]", []string{lose(name)}, nil, ""},
	} {
		t.Run(title, func(t *testing.T) {
			pod := parse[corev1.Pod](t, "metadata: {%s}", c.pod)
			namespaced, clusterWide := policies[v1alpha1.DistributionPolicy](t, c.namespaced), policies[v1alpha1.ClusterDistributionPolicy](t, c.clusterWide)
			for range 2 {
				if got := distribution.For(&pod, namespaced, clusterWide); got.Term.Name != c.want {
					t.Errorf("got %+v, want the term %q", got, c.want)
				}
				slices.Reverse(namespaced)
				slices.Reverse(clusterWide)
			}
		})
	}
}

func TestNodeTypes(t *testing.T) {
	nodes := parse[[]corev1.Node](t, `
- metadata: {name: plain, labels: {disk: ssd}}
- {metadata: {name: gpu, labels: {disk: ssd, zone: a}}, spec: {taints: [{key: gpu, value: big, effect: NoSchedule}]}}
- {metadata: {name: leaf, labels: {kosmos.io/node: "true"}}, spec: {taints: [{key: kosmos.io/node, value: "true", effect: NoSchedule}]}}`)
	adv := func(term string) string { return "nodeType: adv, advancedTerm: {" + term + "}" }
	for term, want := range map[string]string{
		"":                    "plain gpu leaf",
		"nodeType: mix":       "plain gpu leaf",
		"nodeType: host":      "plain gpu",
		"nodeType: leaf":      "leaf",
		adv("nodeName: leaf"): "leaf",
		adv("nodeSelector: {disk: ssd, zone: a}"):                     "gpu",
		adv("tolerations: [{key: gpu, operator: Exists}]"):            "gpu",
		adv("tolerations: [{key: gpu, value: small}]"):                "",
		adv("nodeName: plain, tolerations: [{key: gpu, value: big}]"): "plain gpu",
	} {
		rule := distribution.Rule{Policy: "DistributionPolicy p", Term: parse[v1alpha1.PolicyTerm](t, "{name: t, %s}", term)}
		var admitted []string
		for _, node := range nodes {
			if refusal := rule.Refusal(&node); refusal == "" {
				admitted = append(admitted, node.Name)
			} else if !strings.HasSuffix(refusal, `term "t" of DistributionPolicy p`) {
				t.Errorf("%q does not name its cause", refusal)
			}
		}
		if got := strings.Join(admitted, " "); got != want {
			t.Errorf("{%s} admits %q, want %q", term, got, want)
		}
	}
}
