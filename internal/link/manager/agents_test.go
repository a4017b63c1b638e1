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
