package installer

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/fixture"
)

func TestOpensOptionsOfFormat1AndNoNewer(t *testing.T) {
	stored := fixture.Read[corev1.ConfigMap](t, "testdata/format-1/config.yaml")
	open := func() (settings, error) {
		return lastSettings(t.Context(), fake.NewClientBuilder().WithObjects(stored.DeepCopy()).Build(), "kosmos-system")
	}
	last, err := open()
	if err != nil {
		t.Fatal(err)
	}
	fixture.Keeps(t, []byte(stored.Annotations["kosmos.io/install-options"]), last.record)
	next, _, err := last.with(Options{Registry: new("other.example.com")})
	if want := `{"datastore":{"replicas":1},"images":{"keepalived":"other.example.com/osixia/keepalived:2.0.20","repository":"other.example.com"}}`; err != nil || string(next.config) != want || !slices.Equal(next.PullSecrets, []string{"pull"}) {
		t.Errorf("an upgrade gets %s and %+v, %v", next.config, next.record, err)
	}
	stored.Annotations[recordAnnotation] = `{"version":2}`
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format: got %v", err)
	}
}
