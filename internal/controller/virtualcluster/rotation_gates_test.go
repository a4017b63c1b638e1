package virtualcluster

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/podspec"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// rotatingPass returns a pass whose roots, made at some time, are at a stage of a rotation. Its control plane is ready.
func rotatingPass(t *testing.T, host client.Client, name string, made time.Time, stage v1alpha1.RotationStage, targets ...v1alpha1.RotationTarget) *pass {
	t.Helper()
	r := &reconciler{host: host, live: host, observers: &observers{ctx: t.Context(), wake: func(client.ObjectKey) {}}}
	r.setupRotation()
	cluster := tenanttest.Cluster(t, name, "")
	cluster.UID = "uid"
	p := passOf(t, r, cluster)
	p.roots = parsedRoots(t)(parsedRoots(t)(pki.NewRootFiles(made)).Begin(pki.Rotation{Targets: targets}, made))
	for p.roots.Rotation.Stage != stage {
		p.roots = parsedRoots(t)(p.roots.Advance(made))
	}
	var err error
	p.plane.Credentials, err = p.roots.Ensure(p.plane.Tenant, tenanttest.Access(), nil, nil, time.Now())
	must(t, err)
	p.seenToHold.Insert(v1alpha1.ConditionEtcdReady, v1alpha1.ConditionControlPlaneReady)
	return p
}

func TestRotationGates(t *testing.T) {
	server := apitest.Start(t)
	must(t, server.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenanttest.Namespace}}))
	t.Run("a supplied DNS rolls and is waited for", func(t *testing.T) { testSuppliedDNSRolls(t, server.Client) })
	t.Run("tokens are reissued ahead of the gates", func(t *testing.T) { testTokensComeFirst(t, server.Client, server.Config) })
	t.Run("an overlap gives way to a CA that has ended", func(t *testing.T) {
		testSleptThroughOverlap(t, newOperator(t, server, nil).host.(claimRecorder).Client)
	})
}

func testSuppliedDNSRolls(t *testing.T, host client.Client) {
	seen := map[string]bool{}
	for range 2 {
		p := rotatingPass(t, host, "dns", time.Now(), v1alpha1.RotationSwitch, v1alpha1.RotateCA)
		must(t, p.exposeSuppliedDNS(t.Context()))
		labels := map[string]string{"app": "dns"}
		p.connection, p.plane.Supplied.HostDNS = &remote.Connection{}, true
		p.supply.deployments = append(p.supply.deployments, appsac.Deployment("own-dns", p.names.Namespace).WithSpec(appsac.DeploymentSpec().WithSelector(podspec.Selector(labels)).
			WithTemplate(coreac.PodTemplateSpec().WithLabels(labels).WithSpec(coreac.PodSpec().WithContainers(coreac.Container().WithName("dns").WithImage("dns"))))))
		p.seenToHold.Insert(v1alpha1.ConditionAddonsReady)
		must(t, p.partsSettled())
		p.runSuppliedDNS(t.Context())
		if err := p.partsSettled(); err == nil || !strings.Contains(err.Error(), "Waiting for own-dns") {
			t.Errorf("while it has no pod, the rotation says: %v", err)
		}
		var deployment appsv1.Deployment
		must(t, host.Get(t.Context(), client.ObjectKey{Namespace: p.names.Namespace, Name: "own-dns"}, &deployment))
		seen[deployment.Spec.Template.Annotations[podspec.ChecksumAnnotation]] = true
	}
	if len(seen) != 2 {
		t.Error("its pods stay when their kubeconfig changes")
	}
}

// The host stands in for the tenant, which refuses the other part of the sweep.
func testTokensComeFirst(t *testing.T, host client.Client, config *rest.Config) {
	p := rotatingPass(t, host, "tokens", time.Now(), v1alpha1.RotationRetire, v1alpha1.RotateServiceAccountKey)
	secret := &corev1.Secret{ObjectMeta: p.meta("legacy"), Type: corev1.SecretTypeServiceAccountToken, StringData: map[string]string{
		corev1.ServiceAccountTokenKey: base64.RawURLEncoding.EncodeToString([]byte(`{"kid":"old"}`)) + ".a.b",
	}}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	named := metav1.ObjectMeta{Name: "only-secrets"}
	for _, object := range []client.Object{
		secret,
		&rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"list", "update"}}}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: named.Name}}},
	} {
		must(t, host.Create(t.Context(), object))
	}
	config = rest.CopyConfig(config)
	config.Impersonate.UserName = named.Name
	p.connection = &remote.Connection{Clientset: kubernetes.NewForConfigOrDie(config)}

	if err := p.stageReached(nil); err == nil || !strings.Contains(err.Error(), v1alpha1.ConditionAddonsReady) {
		t.Fatalf("got %v, want a wait for the add-ons", err)
	}
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var now corev1.Secret
		err := host.Get(ctx, client.ObjectKeyFromObject(secret), &now)
		return len(now.Data[corev1.ServiceAccountTokenKey]) == 0, err
	}))
}

func testSleptThroughOverlap(t *testing.T, host client.Client) {
	p := rotatingPass(t, host, "slept", time.Now().AddDate(-11, 0, 0), v1alpha1.RotationOverlap, v1alpha1.RotateServiceAccountKey, v1alpha1.RotateEncryptionKey)
	p.seenToHold.Clear()
	p.rootSecret = &corev1.Secret{ObjectMeta: p.meta(p.names.RootSecret()), Data: p.plane.Credentials.Roots}
	must(t, host.Create(t.Context(), p.rootSecret))
	for range 3 {
		if err := p.rotate(t.Context()); err == nil || !strings.Contains(err.Error(), "Handing out") {
			t.Fatalf("at %+v it says: %v", p.roots.Rotation, err)
		}
		p.roots = parsedRoots(t)(p.rootSecret.Data, nil)
	}
	credentials, err := p.roots.Ensure(p.plane.Tenant, tenanttest.Access(), nil, nil, time.Now())
	must(t, err)
	if expired(p.roots, v1alpha1.RotationTargets(), time.Now()) || len(p.roots.TokenKeyIDs()) != 1 {
		t.Error("a CA that has ended still signs, or the old token key is still accepted")
	}
	if keys := strings.Count(string(credentials.Control[pki.EncryptionConfigFile]), `"name"`); keys != 2 {
		t.Errorf("%d encryption keys are left, want the old and the new", keys)
	}
}
