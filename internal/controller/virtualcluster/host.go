package virtualcluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/backupjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

func (r *reconciler) setupHosts(b *builder.Builder, cache client.Reader) {
	clusters := func(ctx context.Context, selections ...client.ListOption) (requests []reconcile.Request) {
		for _, selection := range selections {
			requests = append(requests, index.Requests(ctx, cache, &v1alpha1.VirtualClusterList{}, selection)...)
		}
		return requests
	}
	b.Watches(&v1alpha1.Cluster{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, host client.Object) []reconcile.Request {
		return clusters(ctx, index.UsingHost(host.GetName()), index.WantingHost())
	}), builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})))
	b.WatchesRawSource(r.Hosts.Source(func(ctx context.Context, change hosts.Event) []reconcile.Request {
		switch object := change.Object().(type) {
		case nil:
			return clusters(ctx, index.UsingHost(change.Host), index.WantingHost())
		case *corev1.Namespace:
			return clusters(ctx, client.InNamespace(object.Name))
		case *corev1.Node:
			if change.Old != nil && change.New != nil && !hostnode.Changed().Update(event.UpdateEvent{ObjectOld: change.Old, ObjectNew: change.New}) {
				return nil
			}
			return clusters(ctx, index.OnNodeOf(change.Host, object.Name), index.WantingEntries())
		default:
			return append(byLabel(ctx, object), backupjob.ToCluster(ctx, object)...)
		}
	}))
}

func (r *reconciler) rootSite() *hosts.Site { return hosts.RootSite(r.host, r.live) }

// siteOn returns the tenant's namespace as it is on any host.
func (p *pass) siteOn(ctx context.Context, host string) *hosts.Site {
	return p.Hosts.Site(ctx, p.rootSite(), host, p.names.Namespace)
}

// use has all later steps of the pass work on site. What earlier ones have found, such as the pods, stays as it is.
func (p *pass) use(site *hosts.Site) {
	p.site, p.host, p.live = site, site.Client, site.Live
	p.objects.Client, p.objects.Live = site.Client, site.Live
}

// enterHost lets nothing be concluded from a host that does not answer, or from a namespace that is another's.
func (p *pass) enterHost(ctx context.Context) error {
	if p.site.Name != p.cluster.Status.Host {
		p.use(p.siteOn(ctx, p.cluster.Status.Host))
	}
	err := p.site.Prepare(ctx)
	if errors.Is(err, observe.ErrPending) {
		return condition.Waiting("Checking", "Connecting to %s", hosts.Describe(p.site.Name))
	}
	_, p.hostLost = errors.AsType[*condition.Obstacle](err)
	return err
}

// awaitsHost tells that it is too early to say anything new, as after the operator's start. The host's news brings the next pass.
// The limit of a freeze holds all the same.
func (p *pass) awaitsHost() bool {
	return errors.Is(p.site.Err, observe.ErrPending) && !migration.Sealed(p.cluster.Status.Migration)
}

// loseHost ends a pass that cannot see the control plane, which may well be running. Machines that are not wanted can still go back.
func (p *pass) loseHost(ctx context.Context) {
	p.observers.stop(p.key)
	p.tenants.Disconnect(p.key)
	for _, part := range p.parts() {
		p.record(part.condition, condition.Waiting(v1alpha1.ReasonNotChecked, "Not checked while %s cannot be used", hosts.Describe(p.site.Name)))
	}
	if p.cluster.Status.Pinned != nil && !p.cluster.Spec.Sleep && p.resolve(ctx) == nil {
		p.retryFor(p.assignMachines(ctx))
	}
}

// enterHostToLeave comes before a deletion. Where the host is given up, the deletion goes on in the root, which has the rest.
func (p *pass) enterHostToLeave(ctx context.Context) error {
	_, err := p.site.Namespace(ctx, p.names.Namespace)
	obstacle, expected := errors.AsType[*condition.Obstacle](err)
	switch {
	case !expected:
		return err
	case p.cluster.Status.Pinned == nil:
		// It has made nothing there.
	case p.cluster.Annotations[v1alpha1.AnnotationAbandonHost] == "true":
		p.abandoned = p.site.Name
	default:
		if p.cluster.Spec.DeletionPolicy != v1alpha1.DeletionBackup {
			p.retryFor(p.returnMachines(ctx))
		}
		held := *obstacle
		held.Message = "The deletion waits for the cluster's host; if that is lost for good, set the annotation " + v1alpha1.AnnotationAbandonHost + "=true. " + obstacle.Message
		return &held
	}
	p.use(p.rootSite())
	return nil
}
