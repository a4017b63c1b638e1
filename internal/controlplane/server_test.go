package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/tenant/tenanttest"
)

// atRest refuses to apply anything.
type atRest struct{ client.Client }

func (atRest) Apply(context.Context, runtime.ApplyConfiguration, ...client.ApplyOption) error {
	return errors.New("a write at rest")
}

// One tenant goes through every mode, so each is also accepted as an edit of the one before.
func TestTheHostAcceptsEveryMode(t *testing.T) {
	host := apitest.Start(t, apitest.WithoutCRDs()).Client
	must(t, host.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: tenanttest.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	const longestName = "a123456789b123456789c123456789d123456789"
	const tuned = everySetting + `, imagePullSecrets: [{name: pull}], datastore: {resources: {requests: {cpu: "0.0001"}, limits: {memory: 1.5Gi}}}`
	for _, exposure := range []string{"hostNetwork", "nodePort", "loadBalancer", "hostNetwork"} {
		for _, tunnel := range []string{"tcp", "uds"} {
			for _, tenantDNS := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s,%s,tenantDNS=%t", exposure, tunnel, tenantDNS), func(t *testing.T) {
					p := newPlane(t, longestName, fmt.Sprintf("%s, kubeInKubeConfig: {apiServerServiceType: %s, anpMode: %s, useTenantDNS: %t}", tuned, exposure, tunnel, tenantDNS))
					must(t, apply.All(t.Context(), &apply.Applier{Client: host, Labels: p.Labels()}, configurations(t, p)...))
					must(t, apply.All(t.Context(), &apply.Applier{Client: atRest{host}, Labels: p.Labels()}, configurations(t, p)...))
					checkAccess(t, host, p)
					checkPodSecurity(t, host, p)
				})
			}
		}
	}
}

func checkAccess(t *testing.T, host client.Client, p Plane) {
	t.Helper()
	var services []*corev1.Service
	for _, desired := range Services(p.Tenant) {
		service := &corev1.Service{}
		must(t, host.Get(t.Context(), client.ObjectKey{Namespace: p.Namespace, Name: *desired.Name}, service))
		services = append(services, service)
	}
	access, err := AccessFrom(p.Tenant, services)
	must(t, err)
	nodePorts := sets.New[int32]()
	for _, port := range access.Ports.Map() {
		nodePorts.Insert(port)
	}
	want := 5
	if p.onHostNetwork() {
		want = 0
	}
	if nodePorts.Delete(0).Len() != want || (access.DNS.UDP != 0 && access.DNS.TCP != 0) != p.DNSOnHost {
		t.Errorf("got %+v, want %d node ports, and those of a DNS on the host", access, want)
	}
}

func checkPodSecurity(t *testing.T, host client.Client, p Plane) {
	t.Helper()
	for name, template := range pods(t, p) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name}, Spec: template.Spec}
		// The StatefulSet's controller adds this to etcd's pods.
		pod.Spec.Volumes = slices.Concat(pod.Spec.Volumes, []corev1.Volume{{Name: etcdVolume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}})
		err := host.Create(t.Context(), pod, client.DryRunAll)
		if p.onHostNetwork() && name == p.Name+"-apiserver" {
			if !apierrors.IsForbidden(err) {
				t.Errorf("%s on the host's network: got %v, so the level is not enforced", name, err)
			}
		} else if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
