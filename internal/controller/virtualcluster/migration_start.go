package virtualcluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// repointPatience is how long the former host is kept for machines and add-ons that do not follow.
const repointPatience = 10 * time.Minute

// mindFence sets etcdStarted, and returns an obstacle while etcd may take no write. Only it lifts fences, and it lifts any:
// a killed operator's may arrive late, and a backup or a retained volume may hold one.
func (e *etcdPass) mindFence() error {
	record := e.cluster.Status.Migration
	sealed := migration.Sealed(record)
	if migration.Frozen(record) && record.Stage == v1alpha1.MigrationStarting {
		// Further members would slow the API server's start.
		e.facts.Wanted = e.facts.Size
	}
	if e.etcdStarted = false; !e.facts.Quorate() {
		return nil
	}
	via := e.facts.Via()
	switch {
	case sealed:
		e.sealedCopy = &via.Answer
		return condition.Waiting(reasonMigrating, "etcd takes no write until a migration has checked its data")
	case len(via.Answer.Fences) == 0:
		e.etcdStarted = true
		return nil
	}
	if e.report.Usable() {
		e.report.Give(datastore.Lift(via.Name, via.Answer.Fences), func(error) {}) // The next report tells.
	}
	if e.report.Failure != nil {
		return condition.Waiting("Fenced", "The fence of a migration keeps etcd from taking writes, and the last attempt to lift it met: %v", e.report.Failure)
	}
	return condition.Waiting("Fenced", "Lifting the fence with which a migration has kept etcd from taking writes")
}

// checkCopy is the last look before the target may take writes. In a shared DataStore there is only one copy, so the way
// back stays open until the target's API server works with it.
func (p *pass) checkCopy() error {
	record, found := p.cluster.Status.Migration, p.sealedCopy
	switch {
	case p.cluster.Status.Pinned.DataStore != "" && p.connection != nil:
		return nil
	case found == nil:
		return p.notServing()
	case !slices.Contains(found.Fences, datastore.Fence(migration.Fence(record))) || found.Revision != record.Revision || found.Corrupt:
		return migration.Fail("The target's etcd, at revision %d, is not the fenced copy of revision %d", found.Revision, record.Revision)
	}
	return nil
}

// thawed lets a cluster whose API server cannot run in the target leave again, which needs only its etcd.
func (p *pass) thawed() error {
	if leaving := !migration.Requested(p.cluster) && p.etcdStarted; migration.Frozen(p.cluster.Status.Migration) && !leaving {
		return p.notServing()
	}
	return nil
}

func (p *pass) notServing() error {
	part := v1alpha1.ConditionEtcdReady
	if p.etcdStarted {
		part = v1alpha1.ConditionControlPlaneReady
	}
	return cmp.Or[error](p.holdUp(part), condition.Waiting(reasonMigrating, "Waiting for the API server"))
}

// repointed keeps the source, with its data and its CoreDNS, until the target has all its members and the machines use it.
// The add-ons' pods hold the address, so they are up to date only where the kubelet has followed too.
func (p *pass) repointed() error {
	if err := p.holdUp(v1alpha1.ConditionEtcdReady); err != nil {
		return err
	}
	if p.connection == nil {
		return p.notServing()
	}
	status := &p.cluster.Status
	waiting := p.holdUp(v1alpha1.ConditionControlPlaneReady, v1alpha1.ConditionAddonsReady, v1alpha1.ConditionTunnelReady)
	if slices.ContainsFunc(status.Nodes, func(node v1alpha1.AssignedNode) bool { return !node.Ready && !node.Returning }) {
		waiting = cmp.Or(p.holdUp(v1alpha1.ConditionMachinesReady), waiting)
	}
	if operation := status.Operation(v1alpha1.OperationMigration); waiting != nil && operation != nil {
		if !p.elapsed(operation.StageTime.Time, repointPatience) {
			return waiting
		}
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "NotRepointed", "Migrate", "After %s the migration ends without waiting for this: %s",
			repointPatience, condition.Clip(waiting.Error(), maxMigrationFailure))
	}
	return nil
}
