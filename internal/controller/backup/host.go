package backup

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// chooseSite settles where the Jobs run. A claim stays in the host that made it, and a bucket follows the cluster.
func (p *pass) chooseSite(ctx context.Context) {
	location := p.status.Location
	inBucket := location != nil && location.Storage.S3 != nil && p.backup.Ended()
	// The cluster's nodes and pull secrets may have changed since the backup.
	p.jobSite = p.status.Site
	if p.cluster != nil && p.cluster.Status.Pinned != nil && (location == nil || inBucket || p.cluster.Status.Host == p.jobSite.Host) {
		p.jobSite = backupjob.SiteOf(p.cluster)
	}
	root := hosts.RootSite(p.reconciler.host, p.reconciler.live)
	p.site = p.hosts.Site(ctx, root, p.jobSite.Host, p.backup.Namespace)
	if gone, ok := errors.AsType[*condition.Obstacle](p.site.Err); ok && gone.Stalled && inBucket {
		p.site, p.jobSite = root, v1alpha1.JobSite{ImagePullSecrets: p.jobSite.ImagePullSecrets}
	}
	p.host, p.live = p.site.Client, p.site.Live
}

// concernedBy returns the backups to which a change in a member matters.
func concernedBy(ctx context.Context, cache client.Reader, change hosts.Event) []reconcile.Request {
	object := change.Object()
	if object == nil {
		return index.Requests(ctx, cache, &v1alpha1.VirtualClusterBackupList{}, &client.ListOptions{})
	}
	return busy(ctx, cache, client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[backupjob.LabelJobFor]})
}
