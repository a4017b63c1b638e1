package virtualcluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/tenant"
)

// found settles the first size. It is saved before the StatefulSet exists, so claims that are there earlier are
// somebody's data. Even an unbound one may be, as when it is to be filled from a snapshot.
func (e *etcdPass) found(ctx context.Context) error {
	status := &e.cluster.Status.Datastore
	switch {
	case status.Size == 0:
		status.Size = e.plane.Etcd.Members
		status.Formed = status.Formed || e.cluster.Status.FirstReadyTime != nil
		for ordinal, claim := range e.memberClaims {
			if claim != nil {
				status.Formed, status.Size = true, int32(ordinal)+1
			}
		}
		return e.save(ctx)
	case !status.Formed && status.Size != e.plane.Etcd.Members:
		return e.foundAnew(ctx)
	default:
		return nil
	}
}

// foundAnew follows a spec that has changed before there was a quorum, perhaps because the host has no room for one.
// No API server has run, so there is nothing to keep.
func (e *etcdPass) foundAnew(ctx context.Context) error {
	e.etcds.Stop(e.key)
	if err := e.recallScout(ctx); err != nil {
		return err
	}
	if err := e.objects.Remove(ctx, &appsv1.StatefulSet{ObjectMeta: e.meta(e.names.Workload(tenant.PartEtcd))}); err != nil {
		return err
	}
	for _, claim := range e.memberClaims {
		if claim != nil && claim.DeletionTimestamp == nil {
			if err := e.deleteExactly(ctx, claim); err != nil {
				return err
			}
		}
	}
	if e.memberPods != [len(e.memberPods)]*corev1.Pod{} || e.memberClaims != [len(e.memberClaims)]*corev1.PersistentVolumeClaim{} {
		return condition.Waiting("Resizing", "etcd has never had a quorum, and starts anew with %d members when its pods and claims are gone", e.plane.Etcd.Members)
	}
	e.cluster.Status.Datastore.Size = e.plane.Etcd.Members
	return e.save(ctx)
}
