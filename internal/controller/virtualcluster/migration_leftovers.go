package virtualcluster

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controller/orphans"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// clearLeftovers removes a copy only while the one in use is seen to work: otherwise it may be the last.
func (p *pass) clearLeftovers(ctx context.Context) {
	status := &p.cluster.Status
	if record := status.Migration; migration.Frozen(record) && record.Stage != v1alpha1.MigrationCompleted {
		// A host that is silent would draw the freeze out.
		return
	}
	safe := p.etcdStarted || p.asleep || !status.Datastore.Formed && status.DataVersion() == ""
	var left []v1alpha1.Leftover
	for _, leftover := range status.Leftovers {
		var err error = condition.Waiting(reasonMigrating, "It is kept until etcd works on %s", hostName(status.Host))
		if safe {
			err = p.clear(ctx, p.siteOn(ctx, leftover.Host))
		} else if p.overall == nil && p.obstacles[v1alpha1.ConditionEtcdReady] == nil {
			err = observe.ErrPending
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, observe.ErrPending) {
			leftover.Reason = condition.Clip(p.note(err).Message, maxMigrationFailure)
		}
		left = append(left, leftover)
	}
	status.Leftovers = left
}

// clearForDeletion leaves a host that does not answer to package orphans.
func (p *pass) clearForDeletion(ctx context.Context) error {
	for _, leftover := range p.cluster.Status.Leftovers {
		site := p.siteOn(ctx, leftover.Host)
		err := p.clear(ctx, site)
		if obstacle, expected := condition.Of(err); expected && (site.Err != nil || obstacle.Stalled) {
			if err = nil; !p.sparesCopies {
				err = orphans.Condemn(ctx, p.reconciler.host, p.Namespace, site.Name, p.cluster)
			}
		} else if errors.Is(err, observe.ErrPending) {
			err = condition.Waiting("Checking", "Connecting to %s", hosts.Describe(site.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clear returns nil once a host that is not the cluster's has nothing of it. The root keeps the Secrets.
func (p *pass) clear(ctx context.Context, site *hosts.Site) error {
	status := &p.cluster.Status
	if site.Name == status.Host || migration.Involves(status.Migration, site.Name) {
		// Only an edit of the status can have listed it.
		return nil
	}
	if gone, _ := condition.Of(site.Err); gone.Reason == "NoSuchHost" {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "HostNotCleared", "Migrate",
			"Cluster %s is gone, and may still have keys and a fenced copy of the data in its namespace %s", site.Name, p.names.Namespace)
		return nil
	}
	if namespace, err := site.Namespace(ctx, p.names.Namespace); namespace == nil {
		return err
	}
	former := p.newPass(p.cluster)
	former.use(site)
	former.sparesCopies = p.sparesCopies
	return former.vacate(ctx)
}

func (p *pass) vacate(ctx context.Context) error {
	if err := p.objects.Prune(ctx, p.names.Namespace, &appsv1.DeploymentList{}, &policyv1.PodDisruptionBudgetList{}, &appsv1.StatefulSetList{}); err != nil {
		return err
	}
	if err := inOrder(ctx, p.removeAllReceivers, p.listPods); err != nil {
		return err
	}
	if slices.ContainsFunc(p.pods, func(pod corev1.Pod) bool { return hostnode.MayStillRun(&pod) }) {
		return condition.Waiting(reasonMigrating, "Waiting for its pods to end").RetryIn(hostnode.PodPatience)
	}
	if p.sparesCopies {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "CopyRetained", "Delete",
			"The cluster's host is given up, so the claims that a migration has left in %s stay. They have no write from after its freeze", hosts.Describe(p.site.Name))
	} else if err := p.removeClaims(ctx); err != nil {
		return err
	}
	if err := p.site.Share(ctx, *p.objects.Owner, p.names.Labels(), nil); err != nil {
		return err
	}
	if err := p.objects.Prune(ctx, p.names.Namespace, orphans.SupportingKinds()...); err != nil {
		return err
	}
	var services corev1.ServiceList
	if err := p.listOwn(ctx, &services); err != nil {
		return err
	}
	// A load balancer's takes its time, and would look like another cluster's to a move back.
	if slices.ContainsFunc(services.Items, func(service corev1.Service) bool { return service.DeletionTimestamp != nil }) {
		return condition.Waiting(reasonMigrating, "Waiting for its Services to go")
	}
	return nil
}

func (p *pass) removeAllReceivers(ctx context.Context) error { return p.removeReceivers(ctx, "") }
