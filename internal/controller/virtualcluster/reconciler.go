// Package virtualcluster runs each tenant's control plane, installs its add-ons, and claims its machines.
package virtualcluster

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kubenest-io/kubenest/internal/agentapi"
	"github.com/kubenest-io/kubenest/internal/catchup"
	"github.com/kubenest-io/kubenest/internal/cloudjob"
	"github.com/kubenest-io/kubenest/internal/condition"
	"github.com/kubenest-io/kubenest/internal/controller/sharedstore"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/migration"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/plugins"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kosmos.io,resources=virtualclusters/status;virtualclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups=kosmos.io,resources=globalnodes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=secrets;configmaps;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=list;watch;delete
// +kubebuilder:rbac:groups="",resources=pods;nodes;namespaces,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch
// +kubebuilder:rbac:groups=kosmos.io,resources=machinequotas,verbs=list;watch
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// catchUpRate is how many tenants that are well an operator connects to after its start, for each second and core.
// With their machines that takes about a third of the processor.
const catchUpRate = 2

// Options are the operator's settings that concern VirtualClusters.
type Options struct {
	// Hosts are the root and the members.
	Hosts *hosts.Set
	// Shards says which tenants are this operator's.
	Shards shard.Set
	// Namespace is the operator's own, which holds the pools of host ports and virtual IPs.
	Namespace string
	// Defaults are pinned in each new VirtualCluster.
	Defaults v1alpha1.Pinned
	// Plugins installs plugins and supplied components.
	Plugins *plugins.Installer
	// AllowedRepositories may be named by a VirtualCluster, besides the default one.
	AllowedRepositories []string
	// AllowedTaints are the keys that a VirtualCluster may tolerate.
	AllowedTaints      []string
	AddressType        corev1.NodeAddressType
	FillSpecKubeconfig bool
	// Agents are asked whether a host port is busy.
	Agents agentapi.Finder
	// Clouds and CloudControllerImage serve the tenants that have a cloud account.
	Clouds               *cloudjob.Clouds
	CloudControllerImage string
	// Stores are the shared DataStores.
	Stores *sharedstore.Stores
	// BackupImage is that of kubenest-backup.
	BackupImage string
	// TreeImage is that of kubenest-clustertree.
	TreeImage string
	// NetworkPolicies gives each tenant one.
	NetworkPolicies bool
}

type reconciler struct {
	Options
	// host reads from the cache, and sees its own writes.
	host client.Client
	// live reads from the API server.
	live      client.Reader
	events    events.EventRecorder
	tenants   *remote.Cache
	tokenKeys tokenKeys
	leases    *shard.Leases
	// observers holds every set that watches a running control plane.
	observers *observers
	reloads   *observe.Set[struct{}]
	tunnels   *observe.Set[struct{}]

	etcdState
	sharedState
	rotationState
	restoreState
	migrationState

	catalog  *catalog
	installs *observe.Set[[]v1alpha1.PluginStatus]

	// cloudJobs are for API servers' balancers, and evictions for tenants that have lost their grant.
	cloudJobs, evictions *observe.Set[cloudjob.Result]

	// addresses is held from choosing a host, pod ranges, entries, ports or a virtual IP until they are saved, and claims from choosing machines
	// until they are claimed, so that no two tenants choose from the same view.
	addresses, claims sync.Mutex
}

// Setup adds the controller to mgr, whose cache must have the indexes of package index.
func Setup(ctx context.Context, mgr manager.Manager, tenants *remote.Cache, options Options) error {
	waker := &observe.Waker{Deferrable: true}
	tenants.Subscribe(func(event remote.Event) { waker.Wake(event.Tenant) })
	watching := &observers{ctx: ctx, wake: waker.Wake}
	r := &reconciler{
		Options: options,
		host:    mgr.GetClient(),
		live:    mgr.GetAPIReader(),
		events:  mgr.GetEventRecorder("kubenest-operator"),
		tenants: tenants,

		tokenKeys: stockTokenKeys(ctx),
		observers: watching,
		reloads:   newObserver[struct{}](watching),
		tunnels:   newObserver[struct{}](watching),

		cloudJobs: observe.NewSet[cloudjob.Result](ctx, waker.Wake),
		evictions: observe.NewSet[cloudjob.Result](ctx, waker.Wake),
	}
	supplied, suppliedChanges, err := newCatalog(mgr, options.Namespace)
	if err != nil {
		return err
	}
	r.catalog, r.installs = supplied, newObserver[[]v1alpha1.PluginStatus](watching)
	cache := mgr.GetCache()
	settled := catchup.Settled(ctx, cache, func(cluster *v1alpha1.VirtualCluster) bool {
		conditions := cluster.Status.Conditions
		return condition.Holds(conditions, cluster.Generation, v1alpha1.ConditionReady) || condition.Holds(conditions, cluster.Generation, v1alpha1.ConditionAsleep)
	})
	b := builder.ControllerManagedBy(mgr).For(&v1alpha1.VirtualCluster{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, ReconciliationTimeout: time.Minute, NewQueue: catchup.Queue(catchUpRate, settled)}).
		WithLogConstructor(logging.ForPasses(mgr, &v1alpha1.VirtualCluster{})).
		WatchesRawSource(waker).WatchesRawSource(suppliedChanges)
	watchHost(b, cache)
	r.setupHosts(b, cache)
	r.setupShards(ctx, cache)
	r.setupEtcd()
	r.setupShared(ctx, b)
	r.setupRotation()
	r.setupBackup(b)
	r.setupRestore(b)
	r.setupMigration(ctx)
	return b.Complete(r)
}

// LabelledKinds are the host kinds of which the cache needs only the objects that the operator made.
func LabelledKinds() []client.Object {
	return []client.Object{
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.ServiceAccount{},
		&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &discoveryv1.EndpointSlice{}, &policyv1.PodDisruptionBudget{}, &batchv1.Job{}, &networkingv1.NetworkPolicy{},
	}
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster := &v1alpha1.VirtualCluster{}
	if err := r.host.Get(ctx, request.NamespacedName, cluster); apierrors.IsNotFound(err) {
		if r.Shards.IsMain() {
			return reconcile.Result{}, r.forget(ctx, request.NamespacedName)
		}
		r.letGo(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p := r.newPass(cluster)
	if cluster.Status.Shard != r.Shards.Own {
		return p.standBy(ctx)
	}
	if !p.belongsHere() {
		return p.passOn(ctx, shard.Main)
	}
	p.use(p.siteOn(ctx, cluster.Status.Host))
	switch {
	case migration.Paused(cluster, time.Now()):
		p.pause(ctx)
		p.keepBackups(ctx)
	case p.interruptMigration():
	case p.awaitsHost():
		return reconcile.Result{}, nil
	case cluster.DeletionTimestamp != nil:
		if p.overall = p.note(p.remove(ctx)); p.overall == nil {
			return reconcile.Result{}, nil
		}
	default:
		p.converge(ctx)
		p.retryFor(p.releaseRetained(ctx))
		p.keepBackups(ctx)
		p.migrate(ctx)
		p.retryFor(p.settleShard())
	}
	return p.finish(ctx)
}
