// Package globalnode keeps a GlobalNode for each machine, and moves the machine to where its claim says it belongs.
package globalnode

import (
	"context"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/hostnode"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/pkg/agentapi"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/pki"
	"github.com/kubenest-io/kubenest/pkg/remote"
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

// Options are the operator's settings that concern machines.
type Options struct {
	// Namespace is the operator's own.
	Namespace string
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
}

type reconciler struct {
	Options
	// host reads from the cache, and sees its own writes.
	host client.Client
	// live and clientset read from the API server.
	live      client.Reader
	clientset kubernetes.Interface
	// portPool holds the ConfigMap of host ports.
	portPool client.Reader
	events   events.EventRecorder
	tenants  *remote.Cache
	agents   *agents.Fleet
	moves    *slots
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
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	portPool, err := watchPortPool(mgr, options.Namespace)
	if err != nil {
		return nil, err
	}
	waker, route := &observe.Waker{}, router{mgr.GetCache()}
	tenants.Subscribe(func(event remote.Event) {
		for _, request := range route.tenantEvent(ctx, event) {
			waker.Wake(request.NamespacedName)
		}
	})
	fleet := agents.NewFleet(ctx, options.AgentCA, options.AgentPort, waker.Wake)
	return fleet.Find, builder.ControllerManagedBy(mgr).For(&v1alpha1.GlobalNode{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, ReconciliationTimeout: time.Minute}).
		WatchesRawSource(waker).
		Owns(&certificatesv1.CertificateSigningRequest{}).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(route.node), builder.WithPredicates(hostnode.Changed())).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(route.pod)).
		Watches(&corev1.PersistentVolume{}, handler.EnqueueRequestsFromMapFunc(route.volume)).
		Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(route.cluster)).
		Watches(&v1alpha1.VirtualCluster{}, handler.EnqueueRequestsFromMapFunc(route.externalPort), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(source.Kind[client.Object](portPool, &corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(route.all))).
		Complete(&reconciler{
			Options:   options,
			host:      mgr.GetClient(),
			live:      mgr.GetAPIReader(),
			clientset: clientset,
			portPool:  portPool,
			events:    mgr.GetEventRecorder("kubenest-operator"),
			tenants:   tenants,
			agents:    fleet,
			moves:     newSlots(options.MaxParallelMoves, waker.Wake),
			leading:   sync.OnceValue(time.Now),
		})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.leading()
	machine := &v1alpha1.GlobalNode{}
	if err := r.host.Get(ctx, request.NamespacedName, machine); apierrors.IsNotFound(err) {
		r.agents.Forget(request.Name)
		r.moves.release(request.Name)
		return reconcile.Result{}, r.register(ctx, request.Name)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{reconciler: r, machine: machine, saved: *machine.Status.DeepCopy()}
	if err := p.observe(ctx); err != nil {
		return outcome(0, err)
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

// register makes the GlobalNode of a host Node that has none.
func (r *reconciler) register(ctx context.Context, name string) error {
	var node corev1.Node
	if err := r.host.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return client.IgnoreNotFound(err)
	}
	var existing v1alpha1.GlobalNodeList
	if err := r.host.List(ctx, &existing, index.OnNode(name)); err != nil || len(existing.Items) > 0 {
		return err
	}
	machine := &v1alpha1.GlobalNode{Spec: v1alpha1.GlobalNodeSpec{State: v1alpha1.NodeReserved}}
	machine.Name = name
	r.describe(machine, &node)
	return client.IgnoreAlreadyExists(r.host.Create(ctx, machine))
}
