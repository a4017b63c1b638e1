package orphans

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOpensANoteOfFormat1AndNoNewer(t *testing.T) {
	note := fixture.Read[corev1.ConfigMap](t, "testdata/format-1/note.yaml")
	cluster := tenanttest.Cluster(t, "t1", "")
	if names, err := condemned(note); err != nil || names != tenant.NamesOf(cluster) || note.Labels[labelAbandonedIn] != "east" || note.Name != noteName(cluster, "east") {
		t.Errorf("got %v, %v from %v", names, err, note)
	}
	note.Annotations[v1alpha1.AnnotationFormat] = "2"
	if _, err := condemned(note); err == nil || !strings.Contains(err.Error(), `has format "2"`) {
		t.Errorf("a newer format: got %v", err)
	}
}
