package monitoring

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

type rule struct {
	Alert       string
	Annotations map[string]string
}

func rules(t *testing.T) (all []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	check(t, yaml.Unmarshal(shipped(t, "alerts.yaml"), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("there is no alert")
	}
	return all
}

func TestEachAlertLinksToItsRunbook(t *testing.T) {
	page, err := os.ReadFile("../../docs/runbooks.md")
	check(t, err)
	var sections, alerts []string
	for _, heading := range regexp.MustCompile(`(?m)^## (.+)$`).FindAllStringSubmatch(string(page), -1) {
		sections = append(sections, heading[1])
	}
	for _, rule := range rules(t) {
		alerts = append(alerts, rule.Alert)
		want := "https://github.com/kubenest-io/kubenest/blob/main/docs/runbooks.md#" + strings.ToLower(rule.Alert)
		if link := rule.Annotations["runbook_url"]; link != want {
			t.Errorf("%s links to %q, want %s", rule.Alert, link, want)
		}
	}
	if diff := cmp.Diff(alerts, sections); diff != "" {
		t.Errorf("-alerts +sections:\n%s", diff)
	}
}

// promtool passes a file that leaves alerts out.
func TestEachAlertFiresInARuleTest(t *testing.T) {
	content, err := os.ReadFile("alerts_test.yaml")
	check(t, err)
	var file struct {
		Tests []struct {
			Checks []struct {
				AlertName string
				Expected  []struct{} `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	check(t, yaml.Unmarshal(content, &file))
	var fired []string
	for _, test := range file.Tests {
		for _, one := range test.Checks {
			if len(one.Expected) > 0 {
				fired = append(fired, one.AlertName)
			}
		}
	}
	for _, rule := range rules(t) {
		if !slices.Contains(fired, rule.Alert) {
			t.Errorf("%s never does", rule.Alert)
		}
	}
}
