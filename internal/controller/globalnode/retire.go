package globalnode

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=globalnodes,verbs=delete

// lender tells whether a host's machines belong in the pool. The root's always do, and it has no Cluster here.
func lender(ctx context.Context, root client.Reader, host string) (cluster *v1alpha1.Cluster, lends bool, err error) {
	if host == hosts.Root {
		return nil, true, nil
	}
	cluster = &v1alpha1.Cluster{}
	err = root.Get(ctx, client.ObjectKey{Name: host}, cluster)
	return cluster, lendsMachines(cluster), client.IgnoreNotFound(err)
}

// lendsMachines is false for a second name of a host, whose machines would each have two GlobalNodes.
func lendsMachines(cluster *v1alpha1.Cluster) bool {
	ready := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionMachinesReady)
	return cluster.Spec.HostOptions.Machines && cluster.DeletionTimestamp == nil && (ready == nil || ready.Reason != "Duplicate")
}

var lendingChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return lendsMachines(e.ObjectOld.(*v1alpha1.Cluster)) != lendsMachines(e.ObjectNew.(*v1alpha1.Cluster))
}}

// retiring tells that the GlobalNode was made for a member that lends no more, and that the machine is back there.
func (p *pass) retiring(ctx context.Context) (bool, error) {
	home := p.machine.Spec.HomeCluster
	_, lends, err := lender(ctx, p.root, home)
	return err == nil && !lends && !p.machine.Away() && p.machine.Labels[v1alpha1.LabelCluster] == home && p.machine.DeletionTimestamp == nil, err
}

// retire deletes the GlobalNode. The Node loses its label first, if the member still answers and allows that.
func (p *pass) retire(ctx context.Context) error {
	if errors.Is(p.homeProblem, observe.ErrPending) {
		return nil
	}
	if err := p.editHostNode(ctx, func() { delete(p.node.Labels, v1alpha1.LabelNodeState) }); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	return client.IgnoreNotFound(p.root.Delete(ctx, p.machine, client.Preconditions{ResourceVersion: &p.machine.ResourceVersion}))
}
