// Package globalnode keeps a GlobalNode for each machine, and moves the machine to where its claim says it belongs.
package globalnode

import (
	"context"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/catchup"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/pki"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=globalnodes,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=globalnodes/status,verbs=update
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups=certificates.k8s.io,resources=certificatesigningrequests,verbs=list;watch;create
// +kubebuilder:rbac:groups=certificates.k8s.io,resources=certificatesigningrequests/approval,verbs=update
// +kubebuilder:rbac:groups=certificates.k8s.io,resources=signers,resourceNames=kubernetes.io/kube-apiserver-client-kubelet,verbs=approve
// +kubebuilder:rbac:groups=apps,resources=daemonsets,verbs=get

// catchUpRate is how many agents of machines that are well an operator connects to after its start, for each second and core.
const catchUpRate = 10

// Options are the operator's settings that concern machines.
type Options struct {
	// Hosts are the root and the members.
	Hosts *hosts.Set
	// Shards says which machines are this operator's: those of its tenants, and for the main one all others.
	Shards shard.Set
	// Namespace is the operator's own.
	Namespace string
	// PortPool has the ConfigMap with the pool of host ports, from index.WatchConfigMap.
	PortPool cache.Cache
	// AgentCA signs the certificates of the agents and of the operator.
	AgentCA     *pki.Authority
	AgentPort   int
	AddressType corev1.NodeAddressType
	// ControlPlaneLabel marks the host's own control-plane nodes.
	ControlPlaneLabel string
	MaxParallelMoves  int
	// JoinTimeout is how long a machine may take from leaving the host to reporting to its tenant.
	JoinTimeout time.Duration
	// AlwaysDrainHost keeps a VirtualCluster's forceDestroy from overriding the host's disruption budgets.
	AlwaysDrainHost bool
	// KubeletSource says where machines of an architecture get the kubelet of a version.
	KubeletSource func(version, architecture string) (agentapi.Kubelet, error)
}

type reconciler struct {
	Options
	// root reads from the cache, and sees its own writes.
	root client.Client
	// cache never waits.
	cache client.Reader
	// live reads from the root's API server.
	live     client.Reader
	ports    *portsInUse
	events   events.EventRecorder
	tenants  *remote.Cache
	agents   *agents.Fleet
	moves    *slots
	restarts pacer
	// leading returns when this operator began its work.
	leading func() time.Time
}

// LabelledKinds are the host kinds of which the cache needs only the objects that the operator made.
func LabelledKinds() []client.Object {
	return []client.Object{&certificatesv1.CertificateSigningRequest{}}
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index. It returns the way to the
// agents that the controller is linked to.
func Setup(ctx context.Context, mgr manager.Manager, tenants *remote.Cache, options Options) (agentapi.Finder, error) {
	if options.Shards.IsMain() {
		if err := setupRegistrar(ctx, mgr, options); err != nil {
			return nil, err
		}
	}
	ports := &portsInUse{pool: options.PortPool, clusters: mgr.GetCache(), namespace: options.Namespace}
	waker, route := &observe.Waker{Deferrable: true}, router{mgr.GetCache()}
	tenants.Subscribe(func(event remote.Event) {
		for _, request := range route.tenantEvent(ctx, event) {
			waker.Wake(request.NamespacedName)
		}
	})
	options.Hosts.Subscribe(func(event hosts.Event) {
		for _, request := range route.memberEvent(ctx, event) {
			waker.Wake(request.NamespacedName)
		}
	})
	inRoot := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return route.object(ctx, hosts.Root, object)
	})
	fleet := agents.NewFleet(ctx, options.AgentCA, options.AgentPort, waker.Wake)
	return fleet.Find, builder.ControllerManagedBy(mgr).For(&v1alpha1.GlobalNode{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, ReconciliationTimeout: time.Minute, NewQueue: catchup.Queue(catchUpRate, catchup.Settled(ctx, mgr.GetCache(), settled))}).
		WithLogConstructor(logging.ForPasses(mgr, &v1alpha1.GlobalNode{})).
		WatchesRawSource(waker).
		Owns(&certificatesv1.CertificateSigningRequest{}).
		Watches(&corev1.Node{}, inRoot, builder.WithPredicates(hostnode.Changed())).
		Watches(&corev1.Pod{}, inRoot, builder.WithPredicates(predicate.Funcs{UpdateFunc: podTieChanged})).
		Watches(&corev1.PersistentVolume{}, inRoot).
		Watches(&v1alpha1.Cluster{}, handler.EnqueueRequestsFromMapFunc(route.member), builder.WithPredicates(lendingChanged)).
		Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(route.claimed)).
		Watches(&v1alpha1.VirtualCluster{}, ports.changedBy(route.entries), builder.WithPredicates(predicate.Funcs{UpdateFunc: entriesChanged})).
		Watches(&v1alpha1.VirtualCluster{}, ports.changedBy(route.externalPort), builder.WithPredicates(predicate.Funcs{UpdateFunc: externalPortChanged})).
		WatchesRawSource(source.Kind[client.Object](options.PortPool, &corev1.ConfigMap{}, ports.changedBy(route.all))).
		Complete(&reconciler{
			Options: options,
			root:    mgr.GetClient(),
			cache:   mgr.GetCache(),
			live:    mgr.GetAPIReader(),
			ports:   ports,
			events:  mgr.GetEventRecorder("kubenest-operator"),
			tenants: tenants,
			agents:  fleet,
			moves:   newSlots(options.MaxParallelMoves, waker.Wake),
			leading: sync.OnceValue(time.Now),
		})
}

// settled is false for a machine that stays in the host and has an agent, which a new tenant may ask about ports.
func settled(machine *v1alpha1.GlobalNode) bool {
	conditions := machine.Status.Conditions
	stays := machine.Spec.ClaimRef == nil && !condition.Holds(conditions, machine.Generation, v1alpha1.ConditionLendable)
	return condition.Holds(conditions, machine.Generation, v1alpha1.ConditionReady) && (!stays || machine.Status.AgentVersion == "")
}

// shardOf follows the tenant. Two operators may overlap for a moment, which the epochs of orders allow for.
func (r *reconciler) shardOf(ctx context.Context, machine *v1alpha1.GlobalNode) string {
	var cluster v1alpha1.VirtualCluster
	if claim := machine.Spec.ClaimRef; claim == nil || r.cache.Get(ctx, claim.Key(), &cluster, client.UnsafeDisableDeepCopy) != nil || cluster.UID != claim.UID {
		return shard.Main
	}
	return cluster.Status.Shard
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.leading()
	// It may have been woken for its turn, and end without taking it.
	defer r.moves.offer()
	machine := &v1alpha1.GlobalNode{}
	if err := r.root.Get(ctx, request.NamespacedName, machine); apierrors.IsNotFound(err) || err == nil && r.shardOf(ctx, machine) != r.Shards.Own {
		r.agents.Forget(request.Name)
		r.moves.release(request.Name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{reconciler: r, machine: machine, saved: *machine.Status.DeepCopy()}
	if err := p.observe(ctx); err != nil {
		return outcome(0, err)
	}
	if retiring, err := p.retiring(ctx); err != nil {
		return outcome(0, err)
	} else if retiring {
		return outcome(0, p.retire(ctx))
	}
	result, err := p.finish(ctx, p.rollBackLateJoin(ctx, p.converge(ctx)))
	if err != nil {
		return result, err
	}
	// This comes last, so that an agent too old for it still moves.
	if err := p.reservePorts(ctx); err != nil {
		return outcome(0, err)
	}
	return result, nil
}
