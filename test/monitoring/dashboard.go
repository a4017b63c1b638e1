// Package monitoring tests the alerts, the dashboard and the scrape configuration that the chart ships, and runs a
// real Prometheus with them for the stories.
package monitoring

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/kubenest-io/kubenest/deploy"
)

// Panel is a part of the dashboard.
type Panel struct {
	Title, Type string
	Targets     []struct{ Expr string }
}

// Panels returns the dashboard's, without the headings of its rows.
func Panels(t *testing.T) []Panel {
	t.Helper()
	var dashboard struct{ Panels []Panel }
	check(t, json.Unmarshal(shipped(t, "dashboard.json"), &dashboard))
	panels := slices.DeleteFunc(dashboard.Panels, func(panel Panel) bool { return panel.Type == "row" })
	if len(panels) == 0 {
		t.Fatal("the dashboard has no panel")
	}
	return panels
}

func shipped(t *testing.T, name string) []byte {
	t.Helper()
	content, err := deploy.Files.ReadFile(deploy.ChartDir + "/files/monitoring/" + name)
	check(t, err)
	return content
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
