package logging

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// TenantKey has NAMESPACE/NAME of the VirtualCluster that a line is about, as the metrics' label of the same name does.
const TenantKey = "tenant"

// WithTenant adds nothing for a key that lacks a part, which is no tenant's.
func WithTenant(logger logr.Logger, tenant client.ObjectKey) logr.Logger {
	if tenant.Namespace == "" || tenant.Name == "" {
		return logger
	}
	return logger.WithValues(TenantKey, tenant.String())
}

// tenantOf returns the tenant that an object is for. It lacks a name if there is none.
func tenantOf(object client.Object) client.ObjectKey {
	key := client.ObjectKey{Namespace: object.GetNamespace()}
	switch object := object.(type) {
	case *v1alpha1.GlobalNode:
		key = cmp.Or(object.Spec.ClaimRef, &v1alpha1.ClaimRef{}).Key()
	case *v1alpha1.VirtualClusterBackup:
		key.Name = object.Spec.VirtualCluster
	case *v1alpha1.VirtualClusterRestore:
		key.Name = object.Spec.VirtualCluster
	case *v1alpha1.VirtualClusterClaim:
		key = client.ObjectKey{Namespace: object.PoolKey().Namespace, Name: object.Status.VirtualCluster}
	}
	return key
}

// ForPasses returns the LogConstructor of the controller of a kind. One that a reconciler made for itself would miss
// the line in which controller-runtime reports its error.
func ForPasses(mgr manager.Manager, kind client.Object) func(*reconcile.Request) logr.Logger {
	name := reflect.TypeOf(kind).Elem().Name()
	_, isTenant := kind.(*v1alpha1.VirtualCluster)
	logger := mgr.GetLogger().WithValues("controller", strings.ToLower(name))
	return func(request *reconcile.Request) logr.Logger {
		switch {
		case request == nil:
			return logger
		case isTenant:
			return WithTenant(logger, request.NamespacedName)
		}
		object, named := kind.DeepCopyObject().(client.Object), logger.WithValues(name, klog.KRef(request.Namespace, request.Name))
		// The cache is full before any pass, so this does not wait.
		if mgr.GetCache().Get(context.Background(), request.NamespacedName, object, client.UnsafeDisableDeepCopy) != nil {
			return named
		}
		return WithTenant(named, tenantOf(object))
	}
}

type keyedByTenant struct{}

// KeyedByTenant tells ForWorker that the background work under ctx is known by its tenant.
func KeyedByTenant(ctx context.Context) context.Context {
	return context.WithValue(ctx, keyedByTenant{}, true)
}

// ForWorker returns the context for the background work on a key.
func ForWorker(ctx context.Context, key client.ObjectKey) context.Context {
	if ctx.Value(keyedByTenant{}) == nil {
		return ctx
	}
	return log.IntoContext(ctx, WithTenant(log.FromContext(ctx), key))
}
