package virtualcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/migration/transfer"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// stopPatience is how long the API servers may take to see their clients out. The fence does not need them stopped.
const stopPatience = 6 * time.Second

// freeze leaves CoreDNS running, which answers from what it knows.
func (p *pass) freeze(ctx context.Context) error {
	if !p.halted {
		return p.overall
	}
	p.observers.stop(p.key)
	p.tenants.Disconnect(p.key)
	var deployments appsv1.DeploymentList
	if err := p.listOwn(ctx, &deployments); err != nil {
		return err
	}
	for _, deployment := range deployments.Items {
		if part := tenant.Part(deployment.Labels[v1alpha1.LabelComponent]); part == tenant.PartDNS || part == partSuppliedDNS {
			continue
		}
		if err := p.objects.Remove(ctx, &deployment); err != nil {
			return err
		}
	}
	record := p.cluster.Status.Migration
	if slices.ContainsFunc(p.pods, servesAPI) && !p.elapsed(record.FreezeStart.Time, stopPatience) {
		return condition.Waiting(reasonMigrating, "The API servers are stopping")
	}
	if p.plane.Store.Shared() {
		return nil
	}
	source, digest, err := p.source()
	if err != nil {
		return err
	}
	record.Revision, err = p.fencings.Ensure(p.key, digest, source.Freeze())
	return inProgress(err, "Fencing etcd")
}

func servesAPI(pod corev1.Pod) bool {
	return pod.Labels[v1alpha1.LabelComponent] == string(tenant.PartAPIServer) && pod.Status.Phase == corev1.PodRunning
}

// source returns the etcd that the cluster leaves, and a digest of what it takes to reach that.
func (p *pass) source() (transfer.Source, string, error) {
	record := p.cluster.Status.Migration
	servers, digest, err := p.etcdServers()
	return transfer.Source{Servers: servers, Fence: datastore.Fence(migration.Fence(record))}, record.ID + digest, err
}

// copyData needs the source only until the snapshot has arrived.
func (p *pass) copyData(ctx context.Context) error {
	target := p.standby(ctx)
	found, err := target.readReceiver(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return migration.Fail("Job %s has been deleted", migration.JobName(p.cluster))
	case err != nil:
		return err
	case found.Result.Failure != "":
		return migration.Fail("%s", found.Result.Message)
	case found.Waiting == nil:
		return nil
	case found.listening == nil:
		p.deliveries.Stop(p.key)
		return found.Waiting
	case !p.halted:
		return p.overall
	}
	source, digest, err := p.source()
	if err != nil {
		return err
	}
	send := source.Send(p.cluster.Status.Migration.Revision, found.at(target, source.Identity))
	switch _, err := p.deliveries.Ensure(p.key, fmt.Sprint("send ", digest, found.listening.UID), send); {
	case errors.Is(err, datastore.ErrWrittenSince):
		return migration.Fail("Somebody has lifted the fence of the source's etcd, which has taken writes since")
	case err != nil:
		return inProgress(err, "Sending the snapshot to pod "+found.listening.Name)
	}
	return condition.Waiting(reasonMigrating, "Pod %s has the snapshot, and makes etcd's data from it", found.listening.Name)
}

// inProgress describes work in the background that has not succeeded yet.
func inProgress(err error, work string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, observe.ErrPending):
		return condition.Waiting(reasonMigrating, "%s", work)
	}
	return condition.Waiting(reasonMigrating, "%s; the last attempt met: %v", work, err)
}
