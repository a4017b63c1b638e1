package withhold_test

import (
	"slices"
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/withhold"
)

// step is one pass of an operator that wants pods with a flag and with files.
type step struct {
	version, flag, files string
	changed, open        bool
	// runs is the flag that the workload has afterwards.
	runs string
}

func TestWhenANewOperatorReplacesPods(t *testing.T) {
	host := apitest.Start(t, apitest.WithoutCRDs()).Client
	first := step{version: "v1", flag: "old", runs: "old"}
	held := step{version: "v2", flag: "new", runs: "old"}
	for name, steps := range map[string][]step{
		"same-operator":     {first, {version: "v1", flag: "new", runs: "new"}},
		"nothing-new":       {first, {version: "v2", flag: "old", runs: "old"}, {version: "v2", flag: "edited", runs: "edited"}},
		"unasked":           {first, held, {version: "v2", flag: "new", changed: true, runs: "old"}},
		"two-upgrades":      {first, held, {version: "v3", flag: "newer", runs: "old"}},
		"downgrade":         {first, held, first},
		"asked":             {first, held, {version: "v2", flag: "new", open: true, runs: "new"}, {version: "v2", flag: "new", runs: "new"}},
		"edited-later":      {first, held, {version: "v2", flag: "edited", runs: "edited"}, {version: "v2", flag: "new", runs: "new"}},
		"edited-meanwhile":  {first, {version: "v2", flag: "edited", changed: true, runs: "edited"}},
		"renewed-later":     {first, held, {version: "v2", flag: "new", files: "renewed", runs: "new"}},
		"renewed-meanwhile": {first, {version: "v2", flag: "new", files: "renewed", runs: "new"}},
	} {
		for _, kind := range []string{"deployment", "statefulset", "daemonset"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				for i, s := range steps {
					object, withheld := s.apply(t, host, kind, name)
					if flag := flagOf(object); flag != s.runs || slices.Contains(withheld, name) != (s.runs != s.flag) {
						t.Fatalf("step %d: it runs %s, and %v are withheld; want %s", i, flag, withheld, s.runs)
					}
					// Taking over a kept template may cost one more write.
					settled, _ := s.apply(t, host, kind, name)
					if again, _ := s.apply(t, host, kind, name); again.GetResourceVersion() != settled.GetResourceVersion() || flagOf(again) != s.runs {
						t.Fatalf("step %d: it is written at rest", i)
					}
				}
			})
		}
	}
}

func TestDemandsThatDoNotConcernADeploymentLeaveItsGeneration(t *testing.T) {
	host := apitest.Start(t, apitest.WithoutCRDs()).Client
	step{version: "v1"}.apply(t, host, "deployment", "calm")
	if after, _ := (step{version: "v1", changed: true}).apply(t, host, "deployment", "calm"); after.GetGeneration() != 1 {
		t.Errorf("it is at generation %d", after.GetGeneration())
	}
}

func (s step) apply(t *testing.T, host client.Client, kind, name string) (client.Object, []string) {
	t.Helper()
	labels := map[string]string{"app": name}
	template := podspec.Template(labels, s.files, podspec.Restricted().WithContainers(coreac.Container().WithName("main").WithImage("image").WithArgs(s.flag)))
	desired := map[string]runtime.ApplyConfiguration{
		"deployment":  appsac.Deployment(name, "default").WithSpec(appsac.DeploymentSpec().WithSelector(podspec.Selector(labels)).WithTemplate(template)),
		"statefulset": appsac.StatefulSet(name, "default").WithSpec(appsac.StatefulSetSpec().WithSelector(podspec.Selector(labels)).WithTemplate(template)),
		"daemonset":   appsac.DaemonSet(name, "default").WithSpec(appsac.DaemonSetSpec().WithSelector(podspec.Selector(labels)).WithTemplate(template)),
	}[kind]
	gate := &withhold.Gate{Version: s.version, Demands: func() string { return strconv.FormatBool(s.changed) }, Open: s.open}
	object, err := apply.Apply[client.Object](t.Context(), &apply.Applier{Client: host, Amend: gate.Amend}, desired)
	if err != nil {
		t.Fatal(err)
	}
	return object, gate.Withheld
}

func flagOf(object client.Object) string {
	switch workload := object.(type) {
	case *appsv1.Deployment:
		return workload.Spec.Template.Spec.Containers[0].Args[0]
	case *appsv1.StatefulSet:
		return workload.Spec.Template.Spec.Containers[0].Args[0]
	default:
		return object.(*appsv1.DaemonSet).Spec.Template.Spec.Containers[0].Args[0]
	}
}
