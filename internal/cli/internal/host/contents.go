package host

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Contents names what would be lost with a namespace: all but what is dispensable, or in every namespace.
func (h *Host) Contents(ctx context.Context, namespace string, dispensable func(kind string, object *metav1.PartialObjectMetadata) bool) ([]string, error) {
	groups, err := h.Discovery.ServerPreferredNamespacedResourcesWithContext(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	// What cannot be deleted, such as pod metrics, is not stored either.
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" {
				continue
			}
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind+"List"))
			if err := h.List(ctx, &list, client.InNamespace(namespace)); err != nil {
				return nil, err
			}
			for _, item := range list.Items {
				if name := resource.Kind + " " + item.Name; name != "ServiceAccount default" && name != "ConfigMap kube-root-ca.crt" && !dispensable(resource.Kind, &item) {
					names = append(names, name)
				}
			}
		}
	}
	slices.Sort(names)
	return names, nil
}
