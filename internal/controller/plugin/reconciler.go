// Package plugin tells in each VirtualClusterPlugin's status whether its spec can be installed.
package plugin

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/plugins"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterplugins,verbs=list;watch
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusterplugins/status,verbs=update

type reconciler struct{ host client.Client }

// Setup adds the controller to mgr.
func Setup(mgr manager.Manager) error {
	host := mgr.GetClient()
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.VirtualClusterPlugin{}).Complete(reconcile.AsReconciler(host, reconciler{host}))
}

func (r reconciler) Reconcile(ctx context.Context, plugin *v1alpha1.VirtualClusterPlugin) (reconcile.Result, error) {
	before, status := plugin.Status.DeepCopy(), &plugin.Status
	status.ObservedGeneration = plugin.Generation
	if problem := plugins.Check(plugin.Spec); problem != nil {
		condition.Set(&status.Conditions, plugin.Generation, v1alpha1.ConditionAccepted, false, problem.Reason, problem.Message)
	} else {
		condition.Set(&status.Conditions, plugin.Generation, v1alpha1.ConditionAccepted, true, "Accepted", "A VirtualCluster of this namespace can list it in spec.pluginSet.enabled")
	}
	if equality.Semantic.DeepEqual(before, status) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.host.Status().Update(ctx, plugin))
}
