package pods

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubenest-io/kubenest/internal/airgap"
	"github.com/kubenest-io/kubenest/internal/config"
)

func everyPod(t *testing.T) []inventory {
	t.Helper()
	chart, plane := ofChart(t), newPlane(t, "oak", nodePort)
	onNodes := ofControlPlane(t, chart, newPlane(t, "elm", ""))
	onNodes["hostNetwork apiserver"] = onNodes["apiserver"]
	delete(onNodes, "apiserver")
	return []inventory{chart, ofControlPlane(t, chart, plane), onNodes, ofJobs(t, chart, plane), ofAddons(t)}
}

func TestPodsAreRestrictedWhereTheirJobAllows(t *testing.T) {
	// The link's agent is audited in the package that builds it.
	unused := sets.KeySet(exceptions).Delete("clusterlink-agent")
	for _, pods := range append(everyPod(t), ofInstaller(t)) {
		for name, pod := range pods {
			Audit(t, name, pod)
			unused.Delete(name)
		}
	}
	if len(unused) > 0 {
		t.Errorf("no pod has the name of the exceptions %q", sets.List(unused))
	}
}

func TestOnlyOneStepOfTheInstallerIsPrivileged(t *testing.T) {
	pod := ofInstaller(t)["node-agent-installer"]
	pod.Spec.HostNetwork, pod.Spec.HostPID, pod.Spec.InitContainers = false, false, pod.Spec.InitContainers[:len(pod.Spec.InitContainers)-1]
	Audit(t, "the installer's other steps", pod)
}

func TestAirGappedSitesGetExactlyThePodsImages(t *testing.T) {
	defaults := config.Default()
	carried := sets.New(slices.Concat(airgap.Own(airgap.DefaultRegistry, tag), airgap.OfTenants(defaults.Images.Images, defaults.KubernetesVersion))...)
	// kosmosctl gives the installer this one, which the story of a release runs.
	used := sets.New(airgap.DefaultRegistry + "/node-agent:" + tag)
	for _, pods := range everyPod(t) {
		for name, pod := range pods {
			for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				if used.Insert(container.Image); !carried.Has(container.Image) {
					t.Errorf("%s runs %s, which `kosmosctl image pull` leaves out", name, container.Image)
				}
			}
		}
	}
	if spare := carried.Difference(used); len(spare) > 0 {
		t.Errorf("no pod runs %q", sets.List(spare))
	}
}
