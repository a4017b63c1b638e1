package served

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// trim drops what is never read, before an object enters a cache.
func trim(item any) (any, error) {
	switch object := item.(type) {
	case *corev1.Node:
		// The metadata and the spec stay whole, since a Node is initialised by an update of the cached one.
		object.ManagedFields = nil
		object.Status = corev1.NodeStatus{
			Addresses: object.Status.Addresses,
			Conditions: slices.Clone(slices.DeleteFunc(object.Status.Conditions, func(condition corev1.NodeCondition) bool {
				return condition.Type != corev1.NodeReady && condition.Type != corev1.NodeNetworkUnavailable
			})),
		}
	case *corev1.Service:
		object.ManagedFields = nil
		delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
		if object.Spec.Type != corev1.ServiceTypeLoadBalancer {
			object.Labels, object.Annotations, object.OwnerReferences = nil, nil, nil
			object.Spec = corev1.ServiceSpec{Type: object.Spec.Type}
		}
	case *discoveryv1.EndpointSlice:
		object.ObjectMeta = metav1.ObjectMeta{
			Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion,
			Labels: map[string]string{discoveryv1.LabelServiceName: object.Labels[discoveryv1.LabelServiceName]},
		}
		for i, endpoint := range object.Endpoints {
			object.Endpoints[i] = discoveryv1.Endpoint{Addresses: endpoint.Addresses, Conditions: endpoint.Conditions, NodeName: endpoint.NodeName}
		}
	}
	return item, nil
}

// ServiceKey is the namespace/name of the Service that a slice belongs to.
func ServiceKey(slice *discoveryv1.EndpointSlice) string {
	return slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
}

func serviceKeys(slice *discoveryv1.EndpointSlice) ([]string, error) {
	return []string{ServiceKey(slice)}, nil
}
