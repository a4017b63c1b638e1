package globalnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// maxMemberMachines bounds what a member can make the root store.
const maxMemberMachines = 5000

// registrar gives each machine of a host a GlobalNode. A request has the name of a host.
type registrar struct {
	Options
	root   client.Client
	events events.EventRecorder
}

func setupRegistrar(ctx context.Context, mgr manager.Manager, options Options) error {
	waker := &observe.Waker{}
	options.Hosts.Subscribe(func(e hosts.Event) {
		after, isNode := e.New.(*corev1.Node)
		if e.Old == nil && (e.New == nil || isNode) || isNode && isMachine(e.Host, after) != isMachine(e.Host, e.Old.(*corev1.Node)) {
			waker.Wake(client.ObjectKey{Name: e.Host})
		}
	})
	host := func(name func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name(object)}}}
		})
	}
	// A pass looks at every machine, so those that are known bring none.
	unknown := func(node client.Object) bool {
		return len(index.Requests(ctx, mgr.GetCache(), &v1alpha1.GlobalNodeList{}, index.OnNode(node.GetName()))) == 0
	}
	went := predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return e.IsInInitialList }, UpdateFunc: func(event.UpdateEvent) bool { return false }}
	return builder.ControllerManagedBy(mgr).Named("machines").
		WithOptions(controller.Options{MaxConcurrentReconciles: 8, ReconciliationTimeout: time.Minute}).
		For(&v1alpha1.Cluster{}, builder.WithPredicates(lendingChanged)).
		Watches(&corev1.Node{}, host(func(client.Object) string { return hosts.Root }), builder.WithPredicates(predicate.LabelChangedPredicate{}, predicate.NewPredicateFuncs(unknown))).
		Watches(&v1alpha1.GlobalNode{}, host(func(machine client.Object) string { return machine.(*v1alpha1.GlobalNode).Spec.HomeCluster }), builder.WithPredicates(went)).
		WatchesRawSource(waker).
		Complete(&registrar{Options: options, root: mgr.GetClient(), events: mgr.GetEventRecorder("kubenest-operator")})
}

// isMachine is false for a leaf Node, and for a machine that a member has only borrowed.
func isMachine(home string, node *corev1.Node) bool {
	return !hostnode.Leaf(node) && (home == hosts.Root || !metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationGlobalNode))
}

func (r *registrar) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster, lends, err := lender(ctx, r.root, request.Name)
	// A member that does not answer has no home here, and wakes this controller when it does.
	if home, _ := r.Hosts.Get(ctx, request.Name); lends && home != nil {
		err = r.register(ctx, home, cluster)
	}
	return reconcile.Result{}, err
}

func (r *registrar) register(ctx context.Context, home *hosts.Host, cluster *v1alpha1.Cluster) error {
	known, knownErr := index.Scan(ctx, r.root, &v1alpha1.GlobalNode{}, &v1alpha1.GlobalNodeList{})
	nodes, err := index.Scan(ctx, home.Client, &corev1.Node{}, &corev1.NodeList{})
	if err := errors.Join(knownErr, err); err != nil {
		return err
	}
	registered := sets.New[string]()
	for _, machine := range known {
		if machine.Spec.HomeCluster == home.Name {
			registered.Insert(machine.NodeName())
		}
	}
	var failure error
	for _, node := range nodes {
		switch {
		case registered.Has(node.Name) || !isMachine(home.Name, node):
		case home.Name != hosts.Root && registered.Len() >= maxMemberMachines:
			r.events.Eventf(cluster, nil, corev1.EventTypeWarning, "TooManyMachines", "Register",
				"Only %d of its machines get a GlobalNode; delete those of machines that are gone", maxMemberMachines)
			return failure
		default:
			registered.Insert(node.Name)
			failure = cmp.Or(failure, r.create(ctx, home.Name, node))
		}
	}
	return failure
}

func (r *registrar) create(ctx context.Context, home string, node *corev1.Node) error {
	machine := &v1alpha1.GlobalNode{Spec: v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeReserved, HomeCluster: home}}
	if home != hosts.Root {
		machine.Labels = map[string]string{v1alpha1.LabelCluster: home}
	}
	r.describe(machine, node)
	for _, machine.Name = range pool.Names(home, node.Name) {
		// The cache decides, so that a GlobalNode that it has yet to see is not taken for another machine's.
		var other v1alpha1.GlobalNode
		if err := r.root.Get(ctx, client.ObjectKeyFromObject(machine), &other); apierrors.IsNotFound(err) {
			return r.root.Create(ctx, machine)
		} else if err != nil || other.Spec.HomeCluster == home && other.NodeName() == node.Name {
			return err
		}
	}
	return fmt.Errorf("the Node %s gets no GlobalNode, since other machines have its names; delete GlobalNode %s", node.Name, machine.Name)
}

func (o Options) describe(machine *v1alpha1.GlobalNode, node *corev1.Node) {
	machine.Spec.NodeName = node.Name
	setLabels(machine, node.Labels)
	if addresses := hostnode.Addresses(node.Status.Addresses, o.AddressType); len(addresses) > 0 {
		machine.Spec.NodeIP = addresses[0].String()
	}
}

// setLabels adds the machine's home, whatever labels say of that.
func setLabels(machine *v1alpha1.GlobalNode, labels map[string]string) {
	machine.Spec.Labels = map[string]string{}
	maps.Copy(machine.Spec.Labels, labels)
	machine.Spec.Labels[v1alpha1.LabelHomeCluster] = cmp.Or(machine.Spec.HomeCluster, v1alpha1.RootCluster)
}
