package virtualcluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func adopting(t *testing.T, format string) *pass {
	t.Helper()
	retained := fixture.Read[corev1.Secret](t, "testdata/format-2/retained.yaml")
	retained.Annotations[v1alpha1.AnnotationFormat] = format
	host := fake.NewClientBuilder().WithObjects(retained).Build()
	cluster := tenanttest.Cluster(t, "t1", "")
	cluster.Status.Pinned = nil
	p := (&reconciler{host: host, live: host, events: &events.FakeRecorder{}}).newPass(cluster)
	must(t, p.adoptRetained(t.Context()))
	return p
}

func TestAdoptsWhatWasRetainedInFormat2(t *testing.T) {
	p := adopting(t, "2")
	if pinned := p.heritage.pinned; pinned.KubernetesVersion != "v1.33.4" || pinned.EtcdReplicas != 1 || !p.cluster.Status.Datastore.Formed ||
		p.heritage.address.Port(v1alpha1.ExposureHostNetwork) != 20000 {
		t.Errorf("it inherits %+v at %+v", pinned, p.heritage.address)
	}
	secret, err := p.readSecret(t.Context(), "t1-ca")
	must(t, err)
	roots, err := pki.ParseRoots(secret.Data)
	must(t, err)
	if roots.CAHash() != "sha256:dd9f7f8c9f2c62c97f639896e5e0e2319b86c5d591e91c21a962083a71585c56" {
		t.Errorf("it has the CA %s", roots.CAHash())
	}
}

func TestRootsOfANewerFormatStallTheCluster(t *testing.T) {
	_, err := adopting(t, "3").ensureRoots(t.Context())
	if obstacle, _ := condition.Of(err); !obstacle.Stalled || obstacle.Reason != "UnknownFormat" || !strings.Contains(obstacle.Message, `t1-ca has format "3"`) {
		t.Errorf("got %+v", obstacle)
	}
}
