package controlplane_test

import (
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestCloudControllerIsOutOfTheTenantsReach(t *testing.T) {
	plane := controlplane.Plane{Tenant: tenanttest.New(t, "a", "cloud: {account: prod}, imagePullSecrets: [{name: agents-ca}]"), Access: tenanttest.Access()}
	plane.Access.Balancer = []string{"203.0.113.9"}
	files, err := pki.NewRootFiles(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	roots, err := pki.ParseRoots(files)
	if err != nil {
		t.Fatal(err)
	}
	if plane.Credentials, err = roots.Ensure(plane.Tenant, plane.Access, nil, nil, time.Now()); err != nil {
		t.Fatal(err)
	}
	secret, deployment := plane.CloudControllerObjects(controlplane.CloudController{Namespace: "operator", Image: "image", CredentialsSecret: "keys"})

	for _, namespace := range []string{*secret.Namespace, *deployment.Namespace} {
		if namespace != "operator" {
			t.Errorf("an object is in the namespace %s", namespace)
		}
	}
	template := deployment.Spec.Template
	if _, found := template.Labels[v1alpha1.LabelVirtualCluster]; found || len(template.Spec.ImagePullSecrets) > 0 {
		t.Errorf("the pod has the labels %v and the pull secrets %v", template.Labels, template.Spec.ImagePullSecrets)
	}
	kubeconfig, err := clientcmd.RESTConfigFromKubeConfig(secret.Data[v1alpha1.KubeconfigKey])
	if err != nil || kubeconfig.Host != plane.Access.InternalURL() {
		t.Errorf("it reaches the tenant by %+v (%v), want %s and not the balancer", kubeconfig, err, plane.Access.InternalURL())
	}
}
