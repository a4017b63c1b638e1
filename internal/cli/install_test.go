package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/cli/internal/chart"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

const system = "kosmos-system"

func defaultClass() *storagev1.StorageClass {
	class := &storagev1.StorageClass{ObjectMeta: named("", "standard"), Provisioner: "example.test/local"}
	class.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	return class
}

func operator(namespace string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(namespace, chart.Operator)}
}

func operatorPod(t *testing.T, h testHost) *corev1.Pod {
	template := fetch(t, h, operator(system)).Spec.Template
	template.Namespace, template.Name = system, "operator-1"
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func operatorConfig() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(system, chart.ConfigMap)}
}

// chartObjects returns the resourceVersion of each object of the chart that the host has.
func chartObjects(t *testing.T, h testHost) map[string]string {
	manifests, err := chart.Render(t.Context(), system, chart.Values{})
	must(t, err)
	versions := map[string]string{}
	for _, object := range manifests.All() {
		if h.has(t, object) {
			versions[object.GetKind()+" "+object.GetName()] = object.GetResourceVersion()
		}
	}
	return versions
}

func TestInstall(t *testing.T) {
	h := startHost(t, apitest.WithoutCRDs())
	h.create(t, defaultClass())

	t.Run("other commands say that it is missing", func(t *testing.T) {
		for _, line := range []string{"get vc", "node list", "node free n2", "join token n2", "create vc demo", "get kubeconfig demo"} {
			kosmosctl(t, line).exits(1, "does not have Kubenest installed", "kosmosctl install")
		}
		contains(t, kosmosctl(t, "version").exits(0, "operator's version is unknown"), "kosmosctl: ")
	})

	t.Run("dry run", func(t *testing.T) {
		contains(t, kosmosctl(t, "install --dry-run --version v9").exits(0, "✓ Checking the host"),
			"kind: Namespace", "kind: CustomResourceDefinition", "image: ghcr.io/kubenest-io/kubenest-operator:v9")
		if made := chartObjects(t, h); len(made) > 0 || h.has(t, &corev1.Namespace{ObjectMeta: named("", system)}) {
			t.Errorf("a dry run made the namespace or %v", made)
		}
	})

	t.Run("waits for the operator and names what holds it up", func(t *testing.T) {
		install := kosmosctl(t, "install --version v9")
		pod := operatorPod(t, h)
		h.create(t, pod)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/3 nodes are available"}}
		must(t, h.Status().Update(t.Context(), pod))
		install.says("0/3 nodes are available")

		pod.Status.Conditions = nil
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "operator", Image: pod.Spec.Containers[0].Image,
			State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such tag"}},
		}}
		must(t, h.Status().Update(t.Context(), pod))
		install.says("cannot pull ghcr.io/kubenest-io/kubenest-operator:v9")
		kosmosctl(t, "install --version v9 --timeout 500ms").exits(1, "timed out after 1s while waiting for the operator to roll out", "describe pod")

		deployment := fetch(t, h, operator(system))
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		must(t, h.Status().Update(t.Context(), deployment))
		install.says("✓ Starting the operator")
		lacks(t, install.stderr.String(), "Kubenest is installed")

		h.create(t, &corev1.ConfigMap{ObjectMeta: named(system, agentapi.CAConfigMap), Data: map[string]string{agentapi.CAKey: "certificate"}})
		if stdout := install.exits(0, "Kubenest is installed"); stdout != "" {
			t.Errorf("progress on stdout: %s", stdout)
		}
		lacks(t, install.stderr.String(), "warning")
		contains(t, kosmosctl(t, "version -o json").exits(0), `"operator": "v9"`)
		digest := "sha256:" + strings.Repeat("a", 64)
		for image, want := range map[string]string{"operator:v8@" + digest: "v8", "operator@" + digest: digest, "operator": "latest"} {
			deployment.Spec.Template.Spec.Containers[0].Image = "lab.test:5000/" + image
			must(t, h.Update(t.Context(), deployment, client.FieldOwner("test")))
			contains(t, kosmosctl(t, "version").exits(0), "operator: "+want+"\n")
		}
	})

	t.Run("repeating it writes nothing", func(t *testing.T) {
		file := writeFile(t, "datastore: {replicas: 1}")
		kosmosctl(t, "install --wait-time 0 --private-image-registry lab.test/k --image-pull-secret login --config", file).exits(0)
		before := chartObjects(t, h)
		kosmosctl(t, "install --wait-time 0 --private-image-registry lab.test/k --image-pull-secret login --config", file).exits(0)
		kosmosctl(t, "install --wait-time 0").exits(0, "Keeping from the last installation", "lab.test/k", "login")
		if diff := cmp.Diff(before, chartObjects(t, h)); diff != "" {
			t.Errorf("objects were written (-before +after):\n%s", diff)
		}
	})

	t.Run("options carry over", func(t *testing.T) { testOptionsCarryOver(t, h) })
	t.Run("deletion protection", func(t *testing.T) { testDeletionProtection(t, h) })

	t.Run("one installation for each host", func(t *testing.T) {
		kosmosctl(t, "install -n elsewhere").exits(1, "[installation]", "Pass -n kosmos-system")
		deployment := fetch(t, h, operator(system))
		deployment.Annotations = map[string]string{"meta.helm.sh/release-name": "nest"}
		must(t, h.Update(t.Context(), deployment))
		kosmosctl(t, "install").exits(1, "[installation]", "helm upgrade")
		kosmosctl(t, "uninstall").exits(1, "helm uninstall nest -n kosmos-system")
	})
}

func testOptionsCarryOver(t *testing.T, h testHost) {
	check := func(want string, flags ...string) {
		t.Helper()
		kosmosctl(t, "install --wait-time 0 --version v9", flags...).exits(0)
		settings, err := config.Parse([]byte(fetch(t, h, operatorConfig()).Data[chart.ConfigKey]))
		must(t, err)
		pod := fetch(t, h, operator(system)).Spec.Template.Spec
		got := fmt.Sprintf("operator=%s tenants=%s etcd=%d secrets=%v",
			strings.TrimSuffix(pod.Containers[0].Image, "/kubenest-operator:v9"), settings.Images.Repository, settings.Datastore.Replicas, pod.ImagePullSecrets)
		if got != want {
			t.Errorf("after install %q:\n got %s\nwant %s", flags, got, want)
		}
	}
	check("operator=a.test tenants=a.test etcd=1 secrets=[{one}]",
		"--private-image-registry=a.test/", "--image-pull-secret=one", "--config", writeFile(t, "datastore: {replicas: 1}"))
	check("operator=b.test tenants=b.test etcd=1 secrets=[{one}]", "--private-image-registry=b.test")
	check("operator=b.test tenants=b.test etcd=5 secrets=[{one}]", "--config", writeFile(t, "datastore: {replicas: 5}"))
	check("operator=b.test tenants=registry.k8s.io etcd=3 secrets=[{one}]", "--config",
		writeFile(t, "\ufeff---\r\nApiVersion: kosmos.io/v1alpha1\r\nImages:\r\n  Repository: registry.k8s.io\r\n---\r\n"))
	check("operator=c.test tenants=registry.k8s.io etcd=3 secrets=[]", "--private-image-registry=c.test", "--image-pull-secret=")
	check("operator=c.test tenants=c.test etcd=3 secrets=[]", "--config=")

	edited := fetch(t, h, operatorConfig())
	edited.Data[chart.ConfigKey] += "datastore: {replicas: 5}\n"
	must(t, h.Update(t.Context(), edited))
	check("operator=ghcr.io/kubenest-io tenants=registry.k8s.io etcd=5 secrets=[]", "--private-image-registry=")
}

func testDeletionProtection(t *testing.T, h testHost) {
	home, empty := &corev1.Namespace{ObjectMeta: named("", "precious")}, &corev1.Namespace{ObjectMeta: named("", "empty")}
	guarded := &v1alpha1.VirtualCluster{ObjectMeta: named(home.Name, "guarded"), Spec: v1alpha1.VirtualClusterSpec{DeletionProtection: true}}
	plain := &v1alpha1.VirtualCluster{ObjectMeta: named(home.Name, "plain")}
	h.create(t, home, empty, guarded, plain)

	for _, object := range []client.Object{guarded, home} {
		var refusal error
		eventually(t, "a refusal to delete "+object.GetName(), func() bool {
			refusal = h.Delete(t.Context(), object, client.DryRunAll)
			return refusal != nil
		})
		contains(t, refusal.Error(), `kubectl patch vc guarded -n precious --type=merge -p '{"spec":{"deletionProtection":false}}'`)
	}
	kosmosctl(t, "delete vc guarded -n precious").exits(1, "kubectl patch vc guarded -n precious")
	h.delete(t, plain, empty)
	if err := h.DeleteAllOf(t.Context(), guarded, client.InNamespace(home.Name)); err == nil {
		t.Fatal("deleting the collection took the protected cluster")
	}

	guarded.Spec.DeletionProtection = false
	must(t, h.Update(t.Context(), guarded))
	eventually(t, "the namespace to be deletable", func() bool { return h.Delete(t.Context(), home, client.DryRunAll) == nil })
	guarded.Spec.DeletionPolicy = v1alpha1.DeletionRetain
	must(t, h.Update(t.Context(), guarded))
	eventually(t, "a refusal for the sake of the deletion policy", func() bool {
		refusal := h.Delete(t.Context(), home, client.DryRunAll)
		return refusal != nil && strings.Contains(refusal.Error(), "guarded, whose deletionPolicy Retain")
	})
	h.delete(t, guarded)

	must(t, apiextensionsv1.AddToScheme(h.Scheme()))
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", "virtualclusters.kosmos.io")}
	h.create(t, &v1alpha1.VirtualCluster{ObjectMeta: named(home.Name, "last"), Spec: v1alpha1.VirtualClusterSpec{DeletionProtection: true}})
	h.delete(t, crd)
	eventually(t, "the CRD to go", func() bool { return !h.has(t, crd) })
	eventually(t, "the namespace to be deletable without the CRD", func() bool { return h.Delete(t.Context(), home) == nil })
}
