package restore

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubenest-io/kubenest/internal/controlplane"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// judgeVolumes keeps a cluster from being stopped for a Job that no node could run.
func (p *pass) judgeVolumes(ctx context.Context) error {
	storage, cluster := p.restore.Status.Source.Location.Storage.Volume, p.target.Cluster
	// A cluster with no way back is stopped already, and can give its volume up.
	if storage == nil || cluster == nil || cluster.Status.Restore != nil && cluster.Status.Restore.NoWayBack {
		return nil
	}
	member := controlplane.EtcdClaimName(tenant.NamesOf(cluster), 0)
	var volumes [2]corev1.PersistentVolume
	for i, name := range []string{storage.ClaimName, member} {
		var claim corev1.PersistentVolumeClaim
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, &claim); err != nil || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
			return client.IgnoreNotFound(err)
		}
		if err := p.host.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volumes[i]); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	var nodes corev1.NodeList
	if err := p.host.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil || !restoreplan.Apart(&volumes[0], &volumes[1], nodes.Items) {
		return err
	}
	return restoreplan.Refuse("VolumesApart", "No node can mount both PersistentVolumeClaim %s, with the backup, and %s, and nothing was changed; "+
		"copy the file to a bucket and restore it from there, or restore into a new cluster", storage.ClaimName, member)
}
