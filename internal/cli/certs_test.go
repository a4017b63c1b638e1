package cli_test

import (
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubenest-io/kubenest/internal/cli/internal/expiry"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// observeKeys writes the status of a settled cluster whose keys are from made.
func observeKeys(t *testing.T, h testHost, vc *v1alpha1.VirtualCluster, made metav1.Time, rotation *v1alpha1.RotationStatus) {
	t.Helper()
	fetch(t, h, vc).Status = v1alpha1.VirtualClusterStatus{
		ObservedGeneration: vc.Generation, Certificates: v1alpha1.CertificatesStatus{RenewTime: &made, Rotation: rotation},
	}
	for _, target := range v1alpha1.RotationTargets() {
		vc.Status.Certificates.Keys = append(vc.Status.Certificates.Keys, v1alpha1.KeyStatus{Target: target, CreationTime: made})
	}
	for _, kind := range []string{v1alpha1.ConditionControlPlaneReady, v1alpha1.ConditionCertificatesReady} {
		vc.Status.Conditions = append(vc.Status.Conditions, metav1.Condition{
			Type: kind, Status: metav1.ConditionTrue, Reason: "Test", ObservedGeneration: vc.Generation, LastTransitionTime: made,
		})
	}
	must(t, h.Status().Update(t.Context(), vc))
}

func TestCerts(t *testing.T) {
	h, vc := startHost(t), cluster("default", "demo")
	h.create(t, vc)
	kosmosctl(t, "certs renew demo").exits(1, "no certificates yet")
	kosmosctl(t, "certs check-expiration demo").exits(1, "no Secret demo-cert yet")
	// The operator's clock is ahead of this one.
	made := metav1.NewTime(time.Now().Add(time.Hour).Truncate(time.Second))
	observeKeys(t, h, vc, made, nil)

	t.Run("renew", func(t *testing.T) {
		renew := kosmosctl(t, "certs renew demo")
		eventually(t, "the request", func() bool { return fetch(t, h, vc).Spec.Certificates.RenewAt != nil })
		if at := vc.Spec.Certificates.RenewAt; !made.Before(at) {
			t.Fatalf("it asks for %s, which the certificates from %s satisfy", at, made)
		}
		made = *vc.Spec.Certificates.RenewAt
		observeKeys(t, h, vc, made, nil)
		renew.exits(0, "Renewed")
	})
	t.Run("rotate", func(t *testing.T) { testRotate(t, h, vc, made) })
	t.Run("a leak during an overlap", func(t *testing.T) { testLeakInOverlap(t, h, vc, metav1.NewTime(made.Add(time.Minute))) })
	t.Run("check", func(t *testing.T) { testCheckExpiration(t, h, vc) })
}

func testRotate(t *testing.T, h testHost, vc *v1alpha1.VirtualCluster, made metav1.Time) {
	kosmosctl(t, "certs rotate-ca demo --ca=false").exits(2, "needs --etcd-ca")
	kosmosctl(t, "certs rotate-ca demo --finish --encryption-key").exits(2, "goes with no flag")
	kosmosctl(t, "certs rotate-ca demo --finish").exits(1, "no rotation to finish")

	rotate := kosmosctl(t, "certs rotate-ca demo --encryption-key")
	eventually(t, "the request", func() bool { return fetch(t, h, vc).Spec.Certificates.RotateAt.CA != nil })
	asked := vc.Spec.Certificates
	if at := asked.RotateAt; !made.Before(at.CA) || !at.CA.Equal(at.EncryptionKey) || at.EtcdCA != nil || at.ServiceAccountKey != nil || asked.EndOverlapAt != nil {
		t.Fatalf("it asks for %+v", asked)
	}
	made, running := *asked.RotateAt.CA, &v1alpha1.RotationStatus{Targets: []v1alpha1.RotationTarget{v1alpha1.RotateCA, v1alpha1.RotateEncryptionKey}, Stage: v1alpha1.RotationSwitch}
	observeKeys(t, h, vc, made, running)
	rotate.says("Trust: accept")
	contains(t, kosmosctl(t, "certs rotate-ca demo --wait=false").exits(0), "under way already")
	kosmosctl(t, "certs rotate-ca demo --etcd-ca").exits(1, "at the stage Switch")
	running.Stage, running.OverlapEndTime = v1alpha1.RotationOverlap, new(metav1.NewTime(time.Date(2099, time.May, 1, 0, 0, 0, 0, time.UTC)))
	observeKeys(t, h, vc, made, running)
	rotate.exits(0, "Reissue", "work until 2099-05-01T00:00:00Z", "rotate-ca demo -n default --finish")
	lacks(t, rotate.stderr.String(), "Retire")

	kosmosctl(t, "certs rotate-ca demo").exits(1, "at the stage Overlap", "--no-overlap")
	if !fetch(t, h, vc).Spec.Certificates.RotateAt.CA.Equal(&made) {
		t.Error("a second rotation was asked for")
	}

	finish := kosmosctl(t, "certs rotate-ca demo --finish")
	eventually(t, "the end of the overlap", func() bool { return fetch(t, h, vc).Spec.Certificates.EndOverlapAt != nil })
	if cut := vc.Spec.Certificates.EndOverlapAt; cut.Before(&made) {
		t.Errorf("%s is before the rotation's request, and does not end it", cut)
	}
	observeKeys(t, h, vc, made, nil)
	finish.exits(0, "Retire", "no longer work")
}

func testLeakInOverlap(t *testing.T, h testHost, vc *v1alpha1.VirtualCluster, made metav1.Time) {
	running := &v1alpha1.RotationStatus{Targets: []v1alpha1.RotationTarget{v1alpha1.RotateCA}, Stage: v1alpha1.RotationOverlap}
	observeKeys(t, h, vc, made, running)
	fetch(t, h, vc).Spec.Certificates.RotateAt.CA = new(metav1.NewTime(made.Add(time.Second)))
	must(t, h.Update(t.Context(), vc))
	finish := kosmosctl(t, "certs rotate-ca demo --finish")
	finish.says("Reissue")
	if spec := fetch(t, h, vc).Spec.Certificates; !made.Before(spec.EndOverlapAt) || spec.EndOverlapAt.Equal(spec.RotateAt.CA) {
		t.Errorf("the cut at %s misses the running rotation, or is also for the queued one", spec.EndOverlapAt)
	}

	made = metav1.NewTime(made.Add(time.Minute))
	observeKeys(t, h, vc, made, running)
	// It does not follow the queued one.
	finish.exits(0, "Retire")

	rotate := kosmosctl(t, "certs rotate-ca demo --no-overlap")
	eventually(t, "a request for another CA", func() bool { return made.Before(fetch(t, h, vc).Spec.Certificates.RotateAt.CA) })
	kosmosctl(t, "certs rotate-ca demo --finish --wait=false").exits(0)
	spec := fetch(t, h, vc).Spec.Certificates
	if !spec.EndOverlapAt.Equal(spec.RotateAt.CA) {
		t.Errorf("the cut at %s is not for the request of %s", spec.EndOverlapAt, spec.RotateAt.CA)
	}
	observeKeys(t, h, vc, *spec.RotateAt.CA, nil)
	contains(t, rotate.exits(0, "no longer work"), "to follow the one under way")
}

func testCheckExpiration(t *testing.T, h testHost, vc *v1alpha1.VirtualCluster) {
	const year = 365 * 24 * time.Hour
	issued := time.Now().Add(-2 * year)
	files, err := pki.NewRootFiles(issued)
	must(t, err)
	roots, err := pki.ParseRoots(files)
	must(t, err)
	credentials, err := roots.Ensure(tenanttest.New(t, "demo", ""), tenanttest.Access(), nil, nil, issued)
	must(t, err)
	// The host stands in for the tenant.
	admin, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	must(t, err)
	h.create(t, &corev1.Secret{ObjectMeta: named("default", "demo-cert"), Data: credentials.Control},
		&corev1.Secret{ObjectMeta: named("default", "demo-etcd-cert"), Data: credentials.Etcd},
		&corev1.Secret{ObjectMeta: named("default", "demo-admin-config"), Data: map[string][]byte{"kubeconfig": admin}})

	switched := metav1.NewTime(time.Now().Add(-time.Hour))
	withCA := []corev1.Volume{{Name: "a", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
	}}}}}
	for name, c := range map[string]struct {
		age     time.Duration
		volumes []corev1.Volume
	}{"elder": {2 * time.Hour, withCA}, "younger": {0, withCA}, "unconcerned": {2 * time.Hour, nil}} {
		pod := &corev1.Pod{ObjectMeta: named("default", name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}, Volumes: c.volumes}}
		h.create(t, pod)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "a", State: corev1.ContainerState{
			Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-c.age))},
		}}}
		must(t, h.Status().Update(t.Context(), pod))
	}
	fetch(t, h, vc).Status.Certificates.CASwitchTime, vc.Status.Nodes = &switched, []v1alpha1.AssignedNode{{Name: "gone"}}
	must(t, h.Status().Update(t.Context(), vc))

	kosmosctl(t, "certs check-expiration demo -o xml").exits(2, "table, json or yaml")
	table := kosmosctl(t, "certs check-expiration demo").exits(0, "GlobalNode gone could not be read")
	contains(t, table, "apiserver-kubelet-client", "etcd-peer-ca", "EXPIRED", "EncryptionKey", "default/elder")
	lacks(t, table, "younger", "unconcerned", "BEGIN")
	for _, format := range []string{"json", "yaml"} {
		var report expiry.Report
		must(t, yaml.UnmarshalStrict([]byte(kosmosctl(t, "certs check-expiration demo -o", format).exits(0)), &report))
		if len(report.Certificates) != len(credentials.Control.Leaves())+2 || len(report.Authorities) != 5 || len(report.Machines) != 1 || len(report.PodsBeforeCA) != 1 ||
			!report.Certificates[0].ExpiryTime.Time.Equal(credentials.Expiry()) {
			t.Errorf("%s: got %+v", format, report)
		}
	}
}
