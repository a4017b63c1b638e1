package v1alpha1_test

import (
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/backupplan"
)

func (a *api) testBackups(t *testing.T) {
	for schedule, field := range map[string]string{
		"30 2 * * *": "", "*/15 0-6,22 1,15 JAN-jun mon-FRI": "", " 0  0 * * 0 ": "", "5/10 * * * *": "", "@daily": "",
		"60 * * * *": "schedule", "* 24 * * *": "schedule", "* * 0 * *": "schedule", "* * * 13 *": "schedule", "* * * * 7": "schedule", "*/0 * * * *": "schedule",
		"* * * *": "schedule", "* * * * * *": "schedule", "@DAILY": "schedule", "@every 1s": "schedule", "TZ=Asia/Tokyo 0 0 * * *": "schedule",
	} {
		wantVerdict(t, schedule, a.Create(t.Context(), a.cluster(t, "backup: {schedule: '"+schedule+"'}")), field)
		if _, err := backupplan.ParseSchedule(schedule, ""); field == "" && err != nil {
			t.Errorf("%q is accepted, and then: %v", schedule, err)
		}
	}
	for backup, field := range map[string]string{
		"retention: {keep: 3}":                          "needs a schedule",
		"schedule: '@daily', retention: {keep: 0}":      "retention.keep",
		"schedule: '@daily', retention: {maxAge: 30d}":  "retention.maxAge",
		"schedule: '@daily', retention: {maxAge: 0s}":   "retention.maxAge",
		"schedule: '@daily', retention: {maxAge: 720h}": "",
	} {
		wantVerdict(t, backup, a.Create(t.Context(), a.cluster(t, "backup: {"+backup+"}")), field)
	}
	file, err := os.ReadFile("../../../../examples/backups.yaml")
	must(t, err)
	var object *unstructured.Unstructured
	for document := range strings.SplitSeq(string(file), "\n---\n") {
		object = &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), object))
		object.SetNamespace("default")
		must(t, a.Create(t.Context(), object))
	}
	wantVerdict(t, "another cluster", a.Patch(t.Context(), object, specPatch(t, "virtualCluster: other")), "is immutable")
}
