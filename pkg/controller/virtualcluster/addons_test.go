package virtualcluster

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apitest"
	"github.com/kubenest-io/kubenest/internal/apply"
)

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
