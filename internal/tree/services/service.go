package services

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1alpha1 "sigs.k8s.io/mcs-api/pkg/apis/v1alpha1"

	"github.com/kubenest-io/kubenest/internal/apply"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
)

// annotationCopyOf holds the namespace and name, so that what a member's user makes from a copy's YAML is not taken for one.
const annotationCopyOf = "kosmos.io/copy-of"

func marked(l *leaf.Leaf, key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: l.Marks(), Annotations: map[string]string{annotationCopyOf: key.String()}}
}

func hasMarks(l *leaf.Leaf, object client.Object) bool {
	return l.Made(object) && object.GetAnnotations()[annotationCopyOf] == client.ObjectKeyFromObject(object).String()
}

// isCopy is false once the member's users have applied their own Service over one, which keeps the marks and adds a selector.
func isCopy(l *leaf.Leaf, service *corev1.Service) bool {
	return hasMarks(l, service) && len(service.Spec.Selector) == 0
}

// keepService returns the copy if there is one, even with an error.
func (c *copier) keepService(ctx context.Context, d demand) (*corev1.Service, error) {
	found, err := leaf.Get[corev1.Service](ctx, c.member, d.key)
	if err == nil && found == nil {
		found, err = leaf.Get[corev1.Service](ctx, c.leaf.Manager.GetAPIReader(), d.key)
	}
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return c.createService(ctx, d)
	case !isCopy(c.leaf, found):
		return nil, condition.Stalled("NameTaken", "The member has a Service %s of its own, which is left alone; delete that, or rename one of the two", d.key).RetryIn(retryRefused)
	case found.DeletionTimestamp != nil || !canBecome(found, d.original):
		if err := discard(ctx, c.member, found); err != nil {
			return nil, err
		}
		return nil, condition.Waiting("Replacing", "The copy is made anew once the old one is gone")
	}
	changed := found.DeepCopy()
	if err := apply.Edit(ctx, c.member, changed, func() { c.shape(changed, d) }); err != nil {
		return found, err
	}
	return changed, nil
}

func (c *copier) shape(copied *corev1.Service, d demand) {
	var exported mcsv1alpha1.ServiceExportSpec
	if d.export != nil {
		exported = d.export.Spec
	}
	shapeSpec(&copied.Spec, &d.original.Spec)
	shapeMeta(&copied.ObjectMeta, exported, marked(c.leaf, d.key))
}

func (c *copier) createService(ctx context.Context, d demand) (*corev1.Service, error) {
	if _, err := c.leaf.EnsureNamespace(ctx, d.key.Namespace); err != nil {
		return nil, err
	}
	// Only the member's answer tells which families it has. The copy gets the first of the original's that it can.
	families := d.original.Spec.IPFamilies
	for i := 0; ; i++ {
		copied := &corev1.Service{ObjectMeta: marked(c.leaf, d.key)}
		if i < len(families) {
			copied.Spec.IPFamilies = []corev1.IPFamily{families[i]}
		}
		c.shape(copied, d)
		switch err := c.member.Create(ctx, copied); {
		case err == nil:
			return copied, nil
		case !refusesFamily(err):
			return nil, err
		case i >= len(families)-1:
			return nil, condition.Stalled(string(mcsv1alpha1.ServiceImportReasonIPFamilyNotSupported),
				"The member has no range for %v Services; give the Service a family that it has, with ipFamilyPolicy: PreferDualStack", families).RetryIn(retell)
		}
	}
}

func refusesFamily(err error) bool {
	cause, found := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return found && strings.HasPrefix(cause.Field, "spec.ipFamilies")
}

func (c *copier) dropService(ctx context.Context, key client.ObjectKey) error {
	found, err := leaf.Get[corev1.Service](ctx, c.member, key)
	if found == nil || !isCopy(c.leaf, found) {
		return err
	}
	return discard(ctx, c.member, found)
}
