package controlplane

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/revision"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

func planeWithTree(t *testing.T, spec string) Plane {
	p := newPlane(t, "a123456789b123456789c123456789d123456789", spec)
	p.Tree = true
	return issued(t, p, now)
}

func treeOf(t *testing.T, p Plane, account types.UID) Tree {
	_, apiServer, err := p.APIServerObjects()
	must(t, err)
	settings, err := revision.Wanted(p.Tenant, tenant.PartAPIServer, nil)
	must(t, err)
	template, err := settings.Over(apiServer.Spec.Template)
	must(t, err)
	return Tree{Image: "tree", TunnelAccount: account, APIServer: template}
}

// One API server plays the host, and the tenant with an issuer of its own.
func TestTheTreeIsAccepted(t *testing.T) {
	const issuer = "https://tokens.test/$team"
	p := planeWithTree(t, `controlPlane: {apiServer: {extraArgs: ["--service-account-issuer=`+issuer+`"]}}`)
	verifiers := filepath.Join(t.TempDir(), "sa.pub")
	must(t, os.WriteFile(verifiers, p.Credentials.Control[pki.TokenVerifiersFile], 0o600))
	server := apitest.Start(t, apitest.WithoutCRDs(), func(env *envtest.Environment) {
		env.ControlPlane.GetAPIServer().Configure().Set("service-account-key-file", verifiers).Set("service-account-issuer", issuer)
	}).Client
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: tenant.TunnelAgent}}
	must(t, server.Create(t.Context(), account))
	must(t, server.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: p.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))

	var deployment *appsv1.Deployment
	var token *corev1.Secret
	for _, host := range []client.Client{server, atRest{server}} {
		secret, desired, err := p.TreeObjects(treeOf(t, p, account.UID))
		must(t, err)
		objects := &apply.Applier{Client: host, Labels: p.Labels()}
		token, err = apply.Apply[*corev1.Secret](t.Context(), objects, secret)
		must(t, err)
		deployment, err = apply.Apply[*appsv1.Deployment](t.Context(), objects, desired)
		must(t, err)
	}
	must(t, server.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: "tree"}, Spec: deployment.Spec.Template.Spec}, client.DryRunAll))

	userFor := func(audiences ...string) string {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: string(token.Data["token"]), Audiences: audiences}}
		must(t, server.Create(t.Context(), review))
		return review.Status.User.Username
	}
	if got := userFor(tenant.TunnelAudience); got != "system:serviceaccount:kube-system:"+tenant.TunnelAgent {
		t.Errorf("the tunnel would take the token for that of %q", got)
	}
	if got := userFor(); got != "" {
		t.Errorf("the token opens the API, as %s", got)
	}
}

func TestTheTreeHoldsOnlyItsOwnKeysAndFollowsThem(t *testing.T) {
	p := planeWithTree(t, "")
	inputs := func(p Plane, account types.UID) string {
		_, deployment, err := p.TreeObjects(treeOf(t, p, account))
		must(t, err)
		pod, err := json.Marshal(deployment.Spec.Template.Spec)
		must(t, err)
		for _, foreign := range []string{p.RootSecret(), pki.Admin.Key(), pki.Operator.Key(), pki.APIServer.Key(), `"automountServiceAccountToken":true`} {
			if strings.Contains(string(pod), foreign+`"`) || strings.Contains(string(pod), foreign+",") {
				t.Errorf("the pod has %s", foreign)
			}
		}
		return deployment.Spec.Template.Annotations[podspec.ChecksumAnnotation]
	}
	first := inputs(p, "a")
	if inputs(issued(t, p, now.Add(time.Hour)), "a") != first {
		t.Error("the pod is replaced although nothing is due")
	}
	if inputs(p, "b") == first || inputs(issued(t, p, p.Credentials.Due), "a") == first {
		t.Error("the pod keeps the token of a deleted account, or a certificate that is due")
	}
}
