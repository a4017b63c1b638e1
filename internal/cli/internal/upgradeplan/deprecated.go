package upgradeplan

import (
	"bufio"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	deprecatedMetric = "apiserver_requested_deprecated_apis{"
	maxMetricsBytes  = 64 << 20
)

var metricLabel = regexp.MustCompile(`(\w+)="([\w./-]*)"`)

// DeprecatedAPI is one that a client has used since the API server started.
type DeprecatedAPI struct {
	APIVersion string `json:"apiVersion"`
	Resource   string `json:"resource"`
	// RemovedIn is a minor version such as 1.32, if the removal is planned.
	RemovedIn string `json:"removedIn,omitempty"`
}

func (d DeprecatedAPI) String() string { return d.APIVersion + " " + d.Resource }

// ReadDeprecated finds them in an API server's metrics, of which a parser would hold megabytes.
func ReadDeprecated(metrics io.Reader) ([]DeprecatedAPI, error) {
	var found []DeprecatedAPI
	lines := bufio.NewScanner(io.LimitReader(metrics, maxMetricsBytes))
	for lines.Scan() {
		if !strings.HasPrefix(lines.Text(), deprecatedMetric) {
			continue
		}
		labels := map[string]string{}
		for _, match := range metricLabel.FindAllStringSubmatch(lines.Text(), -1) {
			labels[match[1]] = match[2]
		}
		found = append(found, DeprecatedAPI{
			APIVersion: path.Join(labels["group"], labels["version"]), Resource: path.Join(labels["resource"], labels["subresource"]), RemovedIn: labels["removed_release"],
		})
	}
	slices.SortFunc(found, func(a, b DeprecatedAPI) int { return strings.Compare(a.String(), b.String()) })
	return found, lines.Err()
}
