package manager

import (
	"testing"

	"github.com/kubenest-io/kubenest/internal/link/names"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/test/pods"
)

func TestAgentsHaveOnlyThePrivilegesExcused(t *testing.T) {
	s := session{Member: &members.Member{Cluster: &v1alpha1.Cluster{}}, root: &root{}}
	pods.Audit(t, names.Agent, pods.Of(t, s.daemonSet().Spec.Template))
}

func TestAgentsArePulledFromTheClustersRepository(t *testing.T) {
	for repository, want := range map[string]string{
		"":                  "root.test/kubenest/link:v1",
		"east.test/mirror":  "east.test/mirror/link:v1",
		"east.test/mirror/": "east.test/mirror/link:v1",
	} {
		cluster := &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{ImageRepository: repository}}
		s := session{Member: &members.Member{Cluster: cluster}, root: &root{Options: Options{Image: "root.test/kubenest/link:v1"}}}
		if got := *s.daemonSet().Spec.Template.Spec.Containers[0].Image; got != want {
			t.Errorf("with the repository %q the image is %s, want %s", repository, got, want)
		}
	}
}
