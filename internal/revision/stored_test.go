package revision

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/fixture"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

func TestOpensFormat1AndNoNewer(t *testing.T) {
	secret, names := fixture.Read[corev1.Secret](t, "testdata/format-1/revision.yaml"), tenant.Names{Namespace: "team", Name: "t1"}
	r, err := Load(names, tenant.PartAPIServer, secret.Labels[Label], secret.Data)
	must(t, err)
	fixture.Keeps(t, secret.Data["settings.json"], r.settings)
	pod, err := r.Over(base())
	must(t, err)
	container := pod.Spec.Containers[0]
	if !slices.Contains(container.Args, "--event-ttl=2h") || container.Resources.Limits.Memory().String() != "1Gi" ||
		!slices.Equal(pod.Spec.DNSConfig.Searches, []string{"a"}) || *pod.Spec.Volumes[0].Secret.SecretName != secret.Name {
		t.Errorf("got the flags %q in the pod %+v", container.Args, pod.Spec)
	}

	secret.Data["settings.json"] = []byte(`{"format":2}`)
	if _, err := Load(names, tenant.PartAPIServer, checksum.OfFiles(secret.Data), secret.Data); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("a newer format: got %v", err)
	}
}
