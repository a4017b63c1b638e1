package cli_test

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/mcs"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestLongExportAndImport(t *testing.T) {
	root, east := startHost(t), apitest.Start(t, apitest.WithoutCRDs())
	member := testHost{east.Client}
	must(t, mcsv1alpha1.Install(member.Scheme()))
	kubeconfig, err := os.ReadFile(east.Kubeconfig)
	must(t, err)
	service := func(namespace string) *corev1.Service {
		return &corev1.Service{ObjectMeta: named(namespace, "web"), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 8080}}}}
	}
	root.create(t, defaultClass(), &corev1.Namespace{ObjectMeta: named("", "shop")}, service("shop"), service("default"),
		&v1alpha1.Cluster{ObjectMeta: named("", "east"), Spec: v1alpha1.ClusterSpec{Kubeconfig: kubeconfig, ClusterTreeOptions: &v1alpha1.ClusterTreeOptions{}}},
		&v1alpha1.Cluster{ObjectMeta: named("", "west"), Spec: v1alpha1.ClusterSpec{Kubeconfig: kubeconfig}})

	kosmosctl(t, "export service web").exits(1, "does not have the ServiceExport API", "install -m clustertree")
	kosmosctl(t, "install --wait-time 0 --version v9 -m clustertree").exits(0)
	kosmosctl(t, "export service").exits(2, "takes one NAME")
	kosmosctl(t, "import service web").exits(2, "--to-leafcluster")
	kosmosctl(t, "export service wed").exits(1, "no Service wed in the namespace default")
	kosmosctl(t, "export service web -n kube-system").exits(1, "nothing of the namespace kube-system")
	kosmosctl(t, "import service web --to-leafcluster north").exits(1, "no Cluster north")
	kosmosctl(t, "import service web --to-leafcluster west").exits(1, "not a leaf")
	kosmosctl(t, "import service web --to-leafcluster east").exits(1, "east does not have the ServiceImport API")
	must(t, mcs.Require(t.Context(), east.Config, member.RESTMapper(), mcsv1alpha1.ServiceImportKindName))

	contains(t, kosmosctl(t, "import svc web -n shop --to-leafcluster east").exits(0, "not exported yet", "have no effect until"), "serviceimport.multicluster.x-k8s.io/web created")
	if spec := fetch(t, member, &mcsv1alpha1.ServiceImport{ObjectMeta: named("shop", "web")}).Spec; spec.Type != mcsv1alpha1.Headless || spec.Ports[0].Port != 8080 {
		t.Errorf("the import has %+v", spec)
	}
	kosmosctl(t, "install --wait-time 0 --set clusterTree.multiClusterService=true").exits(0)
	contains(t, kosmosctl(t, "export services web -n shop").exits(0), "serviceexport.multicluster.x-k8s.io/web created")
	for _, line := range []string{"export service web -n shop", "import service web -n shop --to-leafcluster east"} {
		again := kosmosctl(t, line)
		contains(t, again.exits(0), "web unchanged")
		lacks(t, again.stderr.String(), "warning")
	}

	member.create(t, service("default"))
	kosmosctl(t, "import service web --to-leafcluster east").exits(0, "east has a Service default/web of its own")
}
