package chart_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/deploy"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
)

func render(t *testing.T, namespace string, values chart.Values) (chart.Manifests, corev1.PodTemplateSpec) {
	t.Helper()
	manifests, err := chart.Render(t.Context(), namespace, values)
	must(t, err)
	pod, err := manifests.OperatorPod()
	must(t, err)
	return manifests, pod
}

func find[T any](t *testing.T, manifests chart.Manifests, kind string) (typed T) {
	t.Helper()
	for _, object := range manifests.All() {
		if object.GetKind() == kind && !strings.HasPrefix(object.GetName(), "kubenest-node-") {
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
			return typed
		}
	}
	t.Fatalf("the chart has no %s", kind)
	return typed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRolesHaveTheGeneratedRules(t *testing.T) {
	manifests, _ := render(t, "elsewhere", chart.Values{})
	generated, err := deploy.Files.ReadFile(deploy.ChartDir + "/files/role.yaml")
	must(t, err)
	for document := range strings.SplitSeq(string(generated), "\n---\n") {
		var want rbacv1.Role
		must(t, yaml.Unmarshal([]byte(document), &want))
		if diff := cmp.Diff(want.Rules, find[rbacv1.Role](t, manifests, want.Kind).Rules); diff != "" {
			t.Errorf("%s (-want +got):\n%s", want.Kind, diff)
		}
		binding := find[rbacv1.RoleBinding](t, manifests, want.Kind+"Binding")
		if diff := cmp.Diff([]rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "elsewhere", Name: chart.Operator}}, binding.Subjects); diff != "" {
			t.Errorf("%s (-want +got):\n%s", binding.Kind, diff)
		}
	}
}

func TestEachShardHasAnOperator(t *testing.T) {
	manifests, main := render(t, "ns", chart.Values{Config: json.RawMessage(`{"Shards": ["east", " 7 "]}`)})
	got := []string{main.Labels["app"] + " " + main.Spec.Containers[0].Args[1]}
	for _, object := range manifests.Shards {
		pod, err := chart.Manifests{Operator: object}.OperatorPod()
		must(t, err)
		got = append(got, pod.Labels["app"]+" "+pod.Spec.Containers[0].Args[1])
	}
	want := []string{chart.Operator + " --leader-elect-resource-namespace=ns", chart.Operator + "-east --shard=east", chart.Operator + "-7 --shard=7"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, shards := range []string{`"a,b"`, `["a b"]`, `[""]`} {
		if _, err := chart.Render(t.Context(), "ns", chart.Values{Config: json.RawMessage(`{"shards": ` + shards + `}`)}); err == nil || !strings.Contains(err.Error(), "config.shards") {
			t.Errorf("%s gives %v", shards, err)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	for _, text := range []string{"yes", "1e3", "a: b\n---\nkind: Secret\n", `"{{ fail }}" #`, "<no value>"} {
		config, err := json.Marshal(map[string]string{"kubeNestType": text})
		must(t, err)
		manifests, pod := render(t, "123", chart.Values{Config: config, ImagePullSecrets: []corev1.LocalObjectReference{{Name: text}}})
		configMap := find[corev1.ConfigMap](t, manifests, "ConfigMap")
		var stored map[string]string
		must(t, yaml.Unmarshal([]byte(configMap.Data[chart.ConfigKey]), &stored))
		got := []string{configMap.Namespace, stored["kubeNestType"], pod.Spec.ImagePullSecrets[0].Name}
		if diff := cmp.Diff([]string{"123", text, text}, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestOnlyANewConfigurationRollsThePods(t *testing.T) {
	checksum := func(document string) string {
		_, pod := render(t, "default", chart.Values{Config: []byte(document)})
		return fmt.Sprint(pod.Annotations)
	}
	first := checksum(`{"kubernetesVersion":"v1.34.3","fillSpecKubeconfig":true}`)
	if checksum(`{"fillSpecKubeconfig":true,"kubernetesVersion":"v1.34.3"}`) != first {
		t.Error("the order of keys changes the checksum")
	}
	if checksum(`{"kubernetesVersion":"v1.34.3"}`) == first {
		t.Error("a change leaves the checksum as it was")
	}
}

// Helm upgrades only what is a template, and would delete that with the release.
func TestHelmUpgradesAndKeepsEveryCRD(t *testing.T) {
	manifests, _ := render(t, "ns", chart.Values{})
	files, err := deploy.Files.ReadDir(deploy.CRDDir)
	must(t, err)
	if len(files) == 0 || len(manifests.CRDs) != len(files) {
		t.Errorf("the templates give %d CRDs of %d", len(manifests.CRDs), len(files))
	}
	for _, crd := range manifests.CRDs {
		if crd.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
			t.Errorf("helm uninstall would delete %s", crd.GetName())
		}
	}
}
