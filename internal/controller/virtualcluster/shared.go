package virtualcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controller/sharedstore"
	"github.com/kubenest-io/kubenest/internal/datastore"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/tenant"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

type sharedState struct {
	// seats keeps each tenant's user as it should be, and at the end removes it. It goes on while a control plane is
	// stopped, since a restore needs the user then.
	seats *observe.Set[datastore.Seat]
}

// standing is how a tenant of a shared DataStore fares there.
type standing struct {
	// seat is empty unless it was found over endpoints and credentials that work.
	seat datastore.Seat
	// trouble is the store's own, or else what kept the seat from being found.
	trouble error
}

func (r *reconciler) setupShared(ctx context.Context, b *builder.Builder) {
	r.seats = observe.NewSet[datastore.Seat](ctx, r.observers.wake)
	using := func(ctx context.Context, store string) []reconcile.Request {
		return index.Requests(ctx, r.host, &v1alpha1.VirtualClusterList{}, index.UsingStore(store))
	}
	r.Stores.Subscribe(func(store string) {
		for _, request := range using(ctx, store) {
			r.observers.wake(request.NamespacedName)
		}
	})
	b.Watches(&v1alpha1.DataStore{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, store client.Object) []reconcile.Request {
		return using(ctx, store.GetName())
	}), builder.WithPredicates(predicate.Funcs{UpdateFunc: storeChanged}))
}

func (p *pass) tenancy() datastore.Tenancy {
	status := &p.cluster.Status
	return datastore.Tenancy{Names: p.names, UID: string(p.cluster.UID), Roots: status.CACertHash, Formed: status.Datastore.Formed}
}

// joinStore gives a tenant of a shared DataStore its user and prefix, and puts its certificate among the Credentials.
// current is the Secret with the control plane's certificates as it was. Once the tenant has joined, a store that is
// down or misconfigured changes nothing of it, and holds up nothing else.
func (p *pass) joinStore(ctx context.Context, current pki.Files) error {
	store, status := &p.plane.Store, &p.cluster.Status.Datastore
	if !store.Shared() {
		return nil
	}
	tenancy := p.tenancy()
	tenancy.Restoring = restoreplan.Holds(p.cluster.Status.Restore)
	view, err := p.findSeat(ctx, tenancy)
	if err != nil {
		return err
	}
	seat, joined := p.standing.seat, store.Prefix != ""
	// A cluster that finds its data lost needs an address all the same, to be restored.
	if seat.Usable() || seat.State == datastore.SeatLost && !joined {
		status.Endpoints, status.Prefix = view.Etcd.Endpoints, seat.Prefix
		*store = tenant.StoreOf(p.cluster)
		if err := p.save(ctx); err != nil {
			return err
		}
	} else if !joined || tenancy.Restoring {
		return p.notSeated()
	}
	if view.Trusted {
		issuer := view.Etcd.Credentials
		return p.plane.Credentials.JoinStore(issuer.ServerCA, issuer.ClientCA, pki.Client(tenancy.User(), p.plane.CertificateValidity), p.roots.SinceRenewal(current, time.Now()), time.Now())
	}
	if !p.plane.Credentials.StayInStore(current) {
		return p.notSeated()
	}
	return nil
}

// findSeat fills p.standing.
func (p *pass) findSeat(ctx context.Context, tenancy datastore.Tenancy) (sharedstore.View, error) {
	name, joined := p.plane.Store.Name, p.plane.Store.Prefix != ""
	var store v1alpha1.DataStore
	if err := p.host.Get(ctx, client.ObjectKey{Name: name}, &store); apierrors.IsNotFound(err) {
		p.seats.Stop(p.key)
		p.standing.trouble = condition.Stalled("DataStoreMissing", "DataStore %s is gone; an admin can create it again, with the same etcd and prefix", name)
		return sharedstore.View{}, nil
	} else if err != nil {
		return sharedstore.View{}, err
	}
	view, err := p.Stores.View(name)
	p.standing.trouble = cmp.Or(err, storeRefusal(name, view))
	if !joined && p.standing.trouble == nil && !controllerutil.ContainsFinalizer(&store, v1alpha1.Finalizer) {
		p.standing.trouble = observe.ErrPending
	}
	if !view.Trusted || !joined && p.standing.trouble != nil {
		p.seats.Stop(p.key)
		return view, nil //nolint:nilerr // The trouble is shown as EtcdReady, and the rest of the pass goes on.
	}
	p.standing.seat, err = p.seats.Ensure(p.key, fmt.Sprint(view.Etcd.ID, tenancy), sharedstore.Hold(view.Etcd, tenancy))
	if err != nil && !errors.Is(err, observe.ErrPending) {
		err = condition.Waiting("DataStoreFailed", "Cannot check the cluster's prefix and user in DataStore %s, and keeps trying: %v", name, err)
	}
	p.standing.trouble = cmp.Or(p.standing.trouble, err)
	return view, nil
}

// notSeated says what the whole pass waits for.
func (p *pass) notSeated() error {
	err := cmp.Or(seatRefusal(p.standing.seat, p.plane.Store.Name, p.names), p.standing.trouble)
	if err == nil || errors.Is(err, observe.ErrPending) {
		return condition.Waiting("JoiningDataStore", "Waiting for the cluster's prefix and user in DataStore %s", p.plane.Store.Name)
	}
	return err
}

func seatRefusal(seat datastore.Seat, store string, names tenant.Names) error {
	switch seat.State {
	case datastore.SeatTaken:
		return condition.Stalled("PrefixTaken", "Another cluster of this name has its data in DataStore %s. If that is of another host, the hosts need different prefixes; "+
			"if it is gone for good, an admin can release the data with `etcdctl user delete %s`", store, seat.Holder)
	case datastore.SeatLeftover:
		return condition.Stalled("DataWithoutRoots", "DataStore %s holds the data of an earlier cluster of this name, which had other roots. Delete this cluster, restore "+
			"the earlier Secret %s and create it again; or an admin can remove the data with `etcdctl del --prefix %s`", store, names.RootSecret(), seat.Prefix)
	case datastore.SeatLost:
		return condition.Stalled("DataLost", "DataStore %s no longer has the cluster's data, so its API server is stopped. An admin can check the store's endpoints, or "+
			"restore its etcd; or restore a backup with `kosmosctl restore`, or delete the cluster", store)
	}
	return nil
}

// checkStore stands in for runEtcd in a tenant of a shared DataStore.
func (p *pass) checkStore(ctx context.Context) error {
	seat := p.standing.seat
	if refusal := seatRefusal(seat, p.plane.Store.Name, p.names); refusal != nil {
		// Left running, it would make a new, empty cluster there.
		return cmp.Or(p.objects.Remove(ctx, &appsv1.Deployment{ObjectMeta: p.meta(p.names.Workload(tenant.PartAPIServer))}), refusal)
	}
	p.etcdStarted = seat.Usable() && p.standing.trouble == nil
	if seat.State == datastore.SeatFilled {
		p.cluster.Status.Datastore.Formed = true
	}
	return p.standing.trouble
}

// leaveStore removes a deleted tenant's user from its shared DataStore, and its keys unless they are to be kept.
func (p *pass) leaveStore(ctx context.Context, keep bool) error {
	name, tenancy := tenant.StoreOf(p.cluster).Name, p.tenancy()
	// A cluster without roots has not come as far as joining.
	if name == "" || tenancy.Roots == "" {
		return nil
	}
	if err := p.host.Get(ctx, client.ObjectKey{Name: name}, &v1alpha1.DataStore{}); apierrors.IsNotFound(err) {
		p.events.Eventf(p.cluster, nil, corev1.EventTypeWarning, "DataStoreMissing", "Delete",
			"DataStore %s is gone, so the cluster's keys and its user %s are left in its etcd", name, tenancy.User())
		return nil
	} else if err != nil {
		return err
	}
	view, err := p.Stores.View(name)
	switch {
	case err != nil:
	case view.Trusted:
		_, err = p.seats.Ensure(p.key, fmt.Sprint(view.Etcd.ID, tenancy, "leave", keep), sharedstore.Leave(view.Etcd, tenancy, keep))
	default:
		err = view.Refusal
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, observe.ErrPending):
		return condition.Waiting("LeavingDataStore", "Removing the cluster from DataStore %s", name)
	}
	return condition.Waiting("LeavingDataStore", "Cannot remove the cluster from DataStore %s, and keeps trying. If its etcd is lost for good, an admin can "+
		"delete the DataStore and remove its finalizer, which lets its clusters go. %v", name, err)
}
