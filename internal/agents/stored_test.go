package agents_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestOpensTheCAOfFormat1AndNoNewer(t *testing.T) {
	secret := fixture.Read[corev1.Secret](t, "testdata/format-1/agent-ca.yaml")
	open := func() (*pki.Authority, error) {
		return agents.EnsureAuthority(t.Context(), fake.NewClientBuilder().WithObjects(secret.DeepCopy()).Build(), "kosmos-system")
	}
	if pin := agentapi.PinOf(must(open()).Certificate); pin != "sha256:f2ec55e1b2a4d499240239bed0f53702b6009bb8e64d7dd1a8a6d8f26659d09d" {
		t.Errorf("got the CA %s", pin)
	}
	secret.Annotations[v1alpha1.AnnotationFormat] = "2"
	if _, err := open(); err == nil || !strings.Contains(err.Error(), `Secret kubenest-agent-ca has format "2"`) {
		t.Errorf("a newer format: got %v", err)
	}
}
