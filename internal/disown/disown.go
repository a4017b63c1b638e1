// Package disown deletes from a copy of a cluster what belongs to its source alone. What can be made anew for the copy,
// as tokens can, is left to package rekey.
package disown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// Session reports once Run has succeeded.
func Session(tenant kubernetes.Interface, restored time.Time) observe.Session[struct{}] {
	return func(ctx context.Context, report func(struct{})) error {
		if err := Run(ctx, tenant, restored); err != nil {
			return err
		}
		report(struct{}{})
		<-ctx.Done()
		return nil
	}
}

// Run touches only what was made before the restore began, and may be repeated.
func Run(ctx context.Context, tenant kubernetes.Interface, restored time.Time) error {
	core := tenant.CoreV1()
	remove := func(resource string, selector fields.Set, list pager.ListPageFunc, ofSource func(client.Object) bool) error {
		pages := pager.New(list)
		// A tenant's objects may be large, and the operator's memory is shared.
		pages.PageSize, pages.PageBufferSize = 20, 1
		return pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector.String()}, func(item runtime.Object) error {
			object := item.(client.Object)
			if object.GetCreationTimestamp().After(restored) || !ofSource(object) {
				return nil
			}
			err := core.RESTClient().Delete().NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Resource(resource).Name(object.GetName()).
				Body(metav1.NewPreconditionDeleteOptions(string(object.GetUID()))).Do(ctx).Error()
			if client.IgnoreNotFound(err) != nil {
				// A webhook's answer could quote the Secret.
				return fmt.Errorf("%s %s cannot be deleted (%s)", resource, client.ObjectKeyFromObject(object), cmp.Or(apierrors.ReasonForError(err), "no answer"))
			}
			return nil
		})
	}
	secrets := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return core.Secrets(metav1.NamespaceAll).List(ctx, options)
	}
	nodes := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return core.Nodes().List(ctx, options)
	}
	return errors.Join(
		// Both clusters would accept these.
		remove("secrets", fields.Set{"type": string(corev1.SecretTypeBootstrapToken)}, secrets, func(client.Object) bool { return true }),
		// These cannot be given a token of the copy.
		remove("secrets", fields.Set{"type": string(corev1.SecretTypeServiceAccountToken)}, secrets, func(secret client.Object) bool {
			return ptr.Deref(secret.(*corev1.Secret).Immutable, false)
		}),
		// Those of lent machines follow the claims, as in any cluster.
		remove("nodes", nil, nodes, func(node client.Object) bool {
			_, lent := node.GetAnnotations()[v1alpha1.AnnotationGlobalNode]
			return !lent
		}))
}
