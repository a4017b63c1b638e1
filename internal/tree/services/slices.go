package services

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/checksum"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

const (
	slicesByService = "services.kosmos.io/name"
	// sliceManager keeps the member's controllers off the copies.
	sliceManager = "clustertree.kosmos.io"
)

func serviceOf(slice client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: slice.GetNamespace(), Name: slice.GetLabels()[discoveryv1.LabelServiceName]}
}

func indexByService(slice client.Object) []string { return []string{serviceOf(slice).Name} }

func slicesOf(ctx context.Context, cache client.Reader, service client.ObjectKey) ([]discoveryv1.EndpointSlice, error) {
	var found discoveryv1.EndpointSliceList
	err := cache.List(ctx, &found, client.InNamespace(service.Namespace), client.MatchingFields{slicesByService: service.Name}, client.UnsafeDisableDeepCopy)
	return found.Items, err
}

// keepSlices gives the member the slices of the families that the copy has, or none if that is nil. The new come before
// the old go, and one that fails does not hold up the others.
func (c *copier) keepSlices(ctx context.Context, key client.ObjectKey, copied *corev1.Service) error {
	originals, rootErr := slicesOf(ctx, c.root, key)
	present, err := slicesOf(ctx, c.member, key)
	if err = cmp.Or(rootErr, err); err != nil {
		return err
	}
	wanted := map[string]bool{}
	for i := range originals {
		if original := &originals[i]; copied != nil && slices.Contains(copied.Spec.IPFamilies, corev1.IPFamily(original.AddressType)) {
			name := key.Name + "-" + checksum.Of([]byte(c.leaf.RootID), []byte(original.Name), []byte(original.AddressType))[:10]
			wanted[name] = true
			err = cmp.Or(err, c.keepSlice(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, original, copied))
		}
	}
	for i := range present {
		if slice := &present[i]; !wanted[slice.Name] && hasMarks(c.leaf, slice) {
			err = cmp.Or(err, discard(ctx, c.member, slice))
		}
	}
	return err
}

func (c *copier) keepSlice(ctx context.Context, key client.ObjectKey, original *discoveryv1.EndpointSlice, service *corev1.Service) error {
	found, err := leaf.Get[discoveryv1.EndpointSlice](ctx, c.member, key)
	if err == nil && found == nil {
		found, err = leaf.Get[discoveryv1.EndpointSlice](ctx, c.leaf.Manager.GetAPIReader(), key)
	}
	toMember, rootErr := c.leaf.ToMember(ctx)
	switch err = cmp.Or(err, rootErr); {
	case err != nil:
		return err
	case found == nil:
		found = &discoveryv1.EndpointSlice{ObjectMeta: marked(c.leaf, key)}
		shapeSlice(found, original, service, toMember)
		return c.member.Create(ctx, found)
	case !hasMarks(c.leaf, found):
		return condition.Stalled("NameTaken", "The member's EndpointSlice %s is no longer marked as a copy, and is left alone; delete it", key).RetryIn(retryRefused)
	}
	return apply.Edit(ctx, c.member, found, func() { shapeSlice(found, original, service, toMember) })
}

// shapeSlice leaves out pods, nodes and zones: the member may have others of the same names.
func shapeSlice(copied, original *discoveryv1.EndpointSlice, service *corev1.Service, toMember func(string) string) {
	original = original.DeepCopy()
	copied.OwnerReferences, copied.AddressType, copied.Ports, copied.Endpoints = ownedBy(service), original.AddressType, original.Ports, nil
	for _, endpoint := range original.Endpoints {
		for i, address := range endpoint.Addresses {
			endpoint.Addresses[i] = toMember(address)
		}
		copied.Endpoints = append(copied.Endpoints, discoveryv1.Endpoint{Addresses: endpoint.Addresses, Conditions: endpoint.Conditions, Hostname: endpoint.Hostname})
	}
	maps.Copy(copied.Labels, map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: sliceManager})
	if delete(copied.Labels, corev1.IsHeadlessService); headless(&service.Spec) {
		copied.Labels[corev1.IsHeadlessService] = ""
	}
}
