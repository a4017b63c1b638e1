package virtualcluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	discoveryac "k8s.io/client-go/applyconfigurations/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// handoverRetry is short, since no watch tells when an API server has emptied the endpoints.
const handoverRetry = 300 * time.Millisecond

var apiService = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// awaitEndpoints leaves those of the kubernetes Service to an old API server that keeps them, until it has emptied them
// on its way out. Otherwise the new address would come, go and come again, after which kube-proxy's nftables mode has
// no rule for it.
func (p *pass) awaitEndpoints(ctx context.Context, desired []runtime.ApplyConfiguration) ([]runtime.ApplyConfiguration, error) {
	if !slices.ContainsFunc(desired, leadsToAPIServer) {
		return desired, nil
	}
	var keepers []corev1.Pod
	for _, pod := range p.podsOf(tenant.PartAPIServer) {
		if pod.Status.Phase == corev1.PodRunning && hostnode.MayStillRun(&pod) && controlplane.PublishesItself(&pod) {
			keepers = append(keepers, pod)
		}
	}
	// The cache has only a slice that is the operator's already.
	if len(keepers) == 0 || p.connection.Client.Get(ctx, apiService, &discoveryv1.EndpointSlice{}) == nil {
		return desired, nil
	}
	slice, err := p.connection.Clientset.DiscoveryV1().EndpointSlices(apiService.Namespace).Get(ctx, apiService.Name, metav1.GetOptions{})
	if err != nil || len(slice.Endpoints) == 0 {
		return desired, client.IgnoreNotFound(err)
	}
	if slices.ContainsFunc(keepers, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		p.retry = condition.Soonest(p.retry, handoverRetry)
	}
	return slices.DeleteFunc(desired, leadsToAPIServer), nil
}

func leadsToAPIServer(object runtime.ApplyConfiguration) bool {
	switch object := object.(type) {
	case *discoveryac.EndpointSliceApplyConfiguration:
		return client.ObjectKey{Namespace: *object.Namespace, Name: *object.Name} == apiService
	case *coreac.EndpointsApplyConfiguration: //nolint:staticcheck // The API server still writes these too.
		return client.ObjectKey{Namespace: *object.Namespace, Name: *object.Name} == apiService
	}
	return false
}
