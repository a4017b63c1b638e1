package virtualcluster

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func TestAnUpgradeWaitsForKubeProxyOnEveryReadyNode(t *testing.T) {
	ready := corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	nodes := []corev1.Node{ready, ready, ready, {}}
	upgrading := v1alpha1.VirtualClusterStatus{
		Operations: []v1alpha1.Operation{{Kind: v1alpha1.OperationUpgrade}},
		Upgrade:    v1alpha1.UpgradeStatus{APIServer: "v1.34.3", Controllers: "v1.34.3", Addons: "v1.34.3", To: "v1.34.3"},
	}
	for name, c := range map[string]struct {
		status         v1alpha1.VirtualClusterStatus
		updated, ready int32
		waits          bool
	}{
		"one new pod that is not ready": {upgrading, 1, 2, true},
		"all but the Node that is down": {upgrading, 3, 3, false},
		"no upgrade":                    {updated: 1, ready: 2},
	} {
		p := &pass{cluster: &v1alpha1.VirtualCluster{Status: c.status}}
		proxy := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "kube-proxy"}, Status: appsv1.DaemonSetStatus{UpdatedNumberScheduled: c.updated, NumberReady: c.ready}}
		if err := addonRolledOut(proxy, p.awaitedNodes(proxy, nodes[:1], nodes)); (err != nil) != c.waits {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASliceOfTheWrongFamilyIsReplaced(t *testing.T) {
	tenant := apitest.Start(t, apitest.WithoutCRDs()).Client
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes"}, AddressType: discoveryv1.AddressTypeIPv4}
	must(t, tenant.Create(t.Context(), slice))

	_, err := applyAddon(t.Context(), &apply.Applier{Client: tenant}, discoveryac.EndpointSlice(slice.Name, slice.Namespace).
		WithAddressType(discoveryv1.AddressTypeIPv6).WithEndpoints(discoveryac.Endpoint().WithAddresses("2001:db8::1")))
	must(t, err)
	must(t, tenant.Get(t.Context(), client.ObjectKeyFromObject(slice), slice))
	if slice.AddressType != discoveryv1.AddressTypeIPv6 || len(slice.Endpoints) != 1 {
		t.Errorf("the slice is %s with %v", slice.AddressType, slice.Endpoints)
	}
}
