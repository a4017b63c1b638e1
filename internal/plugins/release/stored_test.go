package release

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOpensFormat1AndNoNewer(t *testing.T) {
	secret := fixture.Read[corev1.Secret](t, "testdata/format-1/inventory.yaml")
	s := &story{T: t, Client: fake.NewClientBuilder().WithObjects(secret).Build(), name: "web"}
	names, err := Names(t.Context(), s)
	s.check(err)
	release := s.open()
	if !slices.Equal(names, []string{"web"}) || release.Revision != 2 || release.Chart != "web-1.2.0" {
		t.Errorf("got the releases %q, and %+v", names, release.inventory)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(secret.Data["inventory.json.gz"]))
	s.check(err)
	content, err := io.ReadAll(unzipped)
	s.check(err)
	fixture.Keeps(t, content, release.inventory)

	release.secret.Annotations[v1alpha1.AnnotationFormat] = "2"
	s.check(s.Update(t.Context(), release.secret))
	if _, err := Open(t.Context(), s, "web"); err == nil || !strings.Contains(err.Error(), `has format "2"`) {
		t.Errorf("a newer format: got %v", err)
	}
}
