package cloudcontroller

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/cloudrights"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// renderHost returns the chart's objects for the host's controller.
func renderHost(t *testing.T, values string) ([]client.Object, error) {
	chart, err := loader.LoadDir("../../deploy/chart")
	must(t, err)
	overrides, err := loader.LoadValues(strings.NewReader("hostCloudController: {" + values + "}"))
	must(t, err)
	scope, err := chartutil.ToRenderValues(chart, overrides, common.ReleaseOptions{Name: "kubenest", Namespace: namespace}, nil)
	if err != nil {
		return nil, err
	}
	files, err := engine.Engine{}.RenderWithContext(t.Context(), chart, scope)
	var objects []client.Object
	for document := range strings.SplitSeq(files[chart.Name()+"/templates/host-cloud-controller.yaml"], "\n---\n") {
		if strings.TrimSpace(document) != "" {
			object, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
			must(t, err)
			objects = append(objects, object.(client.Object))
		}
	}
	return objects, err
}

func only[T client.Object](objects []client.Object) T {
	return objects[slices.IndexFunc(objects, func(object client.Object) bool { _, is := object.(T); return is })].(T)
}

func TestTheChartServesTheHostOnlyWhenAskedInFull(t *testing.T) {
	if objects, err := renderHost(t, ""); len(objects) > 0 || err != nil {
		t.Errorf("by default it has %v, %v", objects, err)
	}
	for values, want := range map[string]string{
		"account: a":                             "needs hostCloudController.clusterID",
		"account: a, clusterID: A":               "clusterID",
		"account: a, clusterID: a, routes: true": "needs hostCloudController.podCIDRs",
	} {
		if _, err := renderHost(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
	objects, err := renderHost(t, "account: a, clusterID: a")
	must(t, err)
	if diff := cmp.Diff(cloudrights.Rules(), only[*rbacv1.ClusterRole](objects).Rules[:len(cloudrights.Rules())]); diff != "" {
		t.Errorf("(-tenant's +host's):\n%s", diff)
	}
}

// testHost runs the command with the arguments and the rights that the chart gives it.
func testHost(w *world) {
	objects, err := renderHost(w.T, "account: main, clusterID: host, routes: true, podCIDRs: [10.244.0.0/16]")
	must(w.T, err)
	secret := &corev1.Secret{ObjectMeta: named("keys"), Data: w.Credentials()}
	account := &v1alpha1.CloudAccount{
		ObjectMeta: metav1.ObjectMeta{Name: "main"}, Spec: v1alpha1.CloudAccountSpec{CloudSettings: w.Settings(), CredentialsSecret: secret.Name},
	}
	for _, object := range append(objects, secret, account) {
		w.create(object)
	}
	pod := only[*appsv1.Deployment](objects).Spec.Template.Spec
	kubeconfig, err := clientcmd.LoadFromFile(w.server.Kubeconfig)
	must(w.T, err)
	for _, user := range kubeconfig.AuthInfos {
		user.Impersonate = "system:serviceaccount:" + namespace + ":" + pod.ServiceAccountName
	}
	path := filepath.Join(w.TempDir(), "kubeconfig")
	must(w.T, clientcmd.WriteToFile(*kubeconfig, path))
	command := NewCommand(w.open)
	command.SetArgs(append(pod.Containers[0].Args, "--kubeconfig="+path, "--bind-address=127.0.0.1:0", "--node-monitor-period=100ms"))
	w.background(command.ExecuteContext)

	first, second := w.boot("h1"), w.boot("h2")
	byAddress := w.register("h1", "10.244.1.0/24", first.Addresses[0], "")
	byID := w.register("h2", "10.244.2.0/24", second.Addresses[0], second.ProviderID)
	service := w.expose("web")
	w.answers(service, "h1")
	w.answers(service, "h2")
	w.shows(byAddress, "taints=[] unavailable=False")
	w.shows(byID, "taints=[] unavailable=False")

	w.create(&corev1.Secret{ObjectMeta: named("new-keys"), Data: w.RotateCredentials()})
	w.patch(account, `{"spec":{"credentialsSecret":"new-keys"}}`)
	w.RemoveMachine("h2")
	w.setReady(byID, corev1.ConditionUnknown)
	w.gone(byID)
	w.told(byID, "DeletedNode")
	w.holds(1, 1)
	w.answers(service, "h1")
}
