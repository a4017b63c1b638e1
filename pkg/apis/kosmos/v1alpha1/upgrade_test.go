package v1alpha1_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/config"
)

func (a *api) testVersionChanges(t *testing.T) {
	const down, skip = "cannot go down", "one minor version at a time"
	for name, c := range map[string]struct {
		status string
		// edits are made in order. Each has a version and a part of its refusal.
		edits [][2]string
	}{
		"before it has run": {"", [][2]string{{"v1.32.2", ""}, {"v1.31.9", down}, {"v1.34.0", skip}, {"v1.33.0", ""}, {"v1.32.10", ""}}},
		"from an older operator": {"kubernetesVersion: v1.32.11", [][2]string{
			{"v1.32.9", down}, {"v1.32.11-fix.1", ""}, {"v1.32.10", down}, {"v1.32.100", ""}, {"v1.34.0", skip}, {"v1.33.0", ""},
		}},
		"a mistake is taken back": {"upgrade: {apiServer: v1.32.10, to: v1.33.99}", [][2]string{{"v1.33.99", ""}, {"v1.34.0", skip}, {"v1.33.4", ""}, {"v1.32.10", ""}}},
		"the API servers have moved": {"kubernetesVersion: v1.32.10, upgrade: {apiServer: v1.33.4}", [][2]string{
			{"v1.33.4", ""}, {"v1.32.10", down}, {"v1.33.3", down}, {"null", ""}, {"v1.32.10", down}, {"v1.34.3", ""},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, err := a.pin(t, "kubernetesVersion: v1.32.10", config.Default())
			must(t, err)
			must(t, yaml.UnmarshalStrict([]byte("{"+c.status+"}"), &cluster.Status))
			must(t, a.Status().Update(t.Context(), cluster))
			// A version that the status has left behind must not lock the rest of the spec.
			must(t, a.Patch(t.Context(), cluster, specPatch(t, "paused: true")))
			for _, edit := range c.edits {
				wantVerdict(t, edit[0], a.Patch(t.Context(), cluster, specPatch(t, "kubernetesVersion: "+edit[0])), edit[1])
			}
		})
	}
}
