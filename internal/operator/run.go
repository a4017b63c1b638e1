package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	controllerconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/agents"
	"github.com/kubenest-io/kubenest/internal/cloudjob"
	"github.com/kubenest-io/kubenest/internal/clouds"
	"github.com/kubenest-io/kubenest/internal/config"
	"github.com/kubenest-io/kubenest/internal/controller/backup"
	"github.com/kubenest-io/kubenest/internal/controller/cloudaccount"
	"github.com/kubenest-io/kubenest/internal/controller/cluster"
	"github.com/kubenest-io/kubenest/internal/controller/globalnode"
	"github.com/kubenest-io/kubenest/internal/controller/nodeaccess"
	"github.com/kubenest-io/kubenest/internal/controller/orphans"
	"github.com/kubenest-io/kubenest/internal/controller/plugin"
	"github.com/kubenest-io/kubenest/internal/controller/restore"
	"github.com/kubenest-io/kubenest/internal/controller/sharedstore"
	"github.com/kubenest-io/kubenest/internal/controller/virtualcluster"
	"github.com/kubenest-io/kubenest/internal/controller/warmpool"
	"github.com/kubenest-io/kubenest/internal/footprint"
	"github.com/kubenest-io/kubenest/internal/hosts"
	"github.com/kubenest-io/kubenest/internal/index"
	"github.com/kubenest-io/kubenest/internal/logging"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/monitoring"
	"github.com/kubenest-io/kubenest/internal/observe"
	"github.com/kubenest-io/kubenest/internal/plugins"
	"github.com/kubenest-io/kubenest/internal/plugins/fetch"
	"github.com/kubenest-io/kubenest/internal/plugins/sandbox"
	"github.com/kubenest-io/kubenest/internal/pool"
	"github.com/kubenest-io/kubenest/internal/readiness"
	"github.com/kubenest-io/kubenest/internal/remote"
	"github.com/kubenest-io/kubenest/internal/restoreplan"
	"github.com/kubenest-io/kubenest/internal/shard"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,namespace=kosmos-system
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=kosmos-system

// Run is the operator. It returns when ctx ends, or when it loses its lease.
func Run(ctx context.Context, host *rest.Config, process Process, settings config.Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	shards := shard.Set{Own: process.Shard, Names: settings.Shards, MainLease: client.ObjectKey{Namespace: process.Namespace, Name: process.LeaseName}}
	if !shards.IsMain() && !slices.Contains(shards.Names, shards.Own) {
		return fmt.Errorf("--shard: %q is none of the configuration's shards, %q", shards.Own, shards.Names)
	}
	mgr, err := newManager(ctx, host, process, shards.Lease(shards.Own))
	if err != nil {
		return fmt.Errorf("connect to the host: %w", err)
	}
	direct, err := client.New(host, client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	agentCA, err := agents.EnsureAuthority(ctx, direct, process.Namespace)
	if err != nil {
		return err
	}
	if err := index.Register(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("find Kubenest's API in the host; `kosmosctl install` adds it: %w", err)
	}
	core, err := corev1client.NewForConfigAndClient(host, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	joined, err := members.NewRegistry(mgr, process.Namespace)
	if err != nil {
		return err
	}
	allHosts, err := hosts.NewSet(ctx, mgr, joined)
	if err != nil {
		return err
	}
	portPool, err := index.WatchConfigMap(mgr, process.Namespace, pool.PortsConfigMap)
	if err != nil {
		return err
	}
	installer := &plugins.Installer{Host: core, Policy: fetch.Policy(settings.Plugins), Sandbox: sandbox.NewPool()}
	perTenant := logging.KeyedByTenant(ctx)
	tenants, machines := remote.NewCache(perTenant), settings.Machines
	findAgent, err := globalnode.Setup(ctx, mgr, tenants, globalnode.Options{
		Hosts: allHosts, Shards: shards, PortPool: portPool,
		Namespace: process.Namespace, AgentCA: agentCA, AgentPort: machines.AgentPort, AddressType: machines.AddressType,
		ControlPlaneLabel: machines.ControlPlaneLabel, MaxParallelMoves: machines.MaxParallelMoves,
		JoinTimeout: machines.JoinTimeout, AlwaysDrainHost: machines.AlwaysDrainHost, KubeletSource: settings.Kubelets.Find,
	})
	if err != nil {
		return err
	}
	setupStores := sharedstore.SetupOnlooker
	if shards.IsMain() {
		setupStores = sharedstore.Setup
	}
	stores, err := setupStores(ctx, mgr, process.Namespace)
	if err != nil {
		return err
	}
	accounts := &cloudjob.Clouds{Secrets: mgr.GetAPIReader(), Namespace: process.Namespace, Open: clouds.Open}
	if err := errors.Join(
		virtualcluster.Setup(perTenant, mgr, tenants, virtualcluster.Options{
			Hosts: allHosts, Shards: shards, Plugins: installer,
			Namespace: process.Namespace, Defaults: settings.TenantDefaults(), AllowedRepositories: settings.Images.AllowedRepositories, AllowedTaints: settings.Placement.AllowedTaints,
			AddressType: machines.AddressType, FillSpecKubeconfig: settings.FillSpecKubeconfig, Agents: findAgent, NetworkPolicies: settings.NetworkPolicies,
			Stores: stores, Clouds: accounts, CloudControllerImage: process.CloudControllerImage, TreeImage: process.TreeImage, BackupImage: process.BackupImage,
		}),
		mgr.Add(manager.RunnableFunc(shedAfterStart)),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", readiness.CacheSynced(mgr.GetCache())),
	); err != nil {
		return err
	}
	if shards.IsMain() {
		if err := errors.Join(
			backup.Setup(mgr, allHosts, process.BackupImage),
			restore.Setup(mgr, restore.Options{
				Hosts: allHosts,
				Host:  restoreplan.Host{Defaults: settings.TenantDefaults(), AllowedRepositories: settings.Images.AllowedRepositories}, BackupImage: process.BackupImage,
			}),
			cluster.Setup(ctx, mgr, joined, cluster.Options{}),
			cloudaccount.Setup(ctx, mgr, accounts),
			orphans.Setup(mgr, allHosts, process.Namespace),
			plugin.Setup(mgr),
			warmpool.Setup(mgr),
			nodeaccess.Setup(mgr, nodeaccess.Options{AgentCA: agentCA, AgentPort: machines.AgentPort}),
		); err != nil {
			return err
		}
	}
	if process.MetricsAddress != "0" {
		if err := monitoring.Setup(mgr, metrics.Registry, shards, process.Namespace, portPool); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

// startUp is about how long a leader takes to list what it watches.
const startUp = 10 * time.Second

func shedAfterStart(ctx context.Context) error {
	if !observe.Pause(ctx, startUp) {
		return nil
	}
	if err := footprint.Shed(); err != nil {
		log.FromContext(ctx).V(1).Info("Keeping the memory that the start needed", "error", err)
	}
	return nil
}

func newManager(ctx context.Context, host *rest.Config, process Process, lease client.ObjectKey) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	selections := map[client.Object]cache.ByObject{}
	for _, kind := range slices.Concat(virtualcluster.LabelledKinds(), globalnode.LabelledKinds()) {
		selections[kind] = cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy})}
	}
	return manager.New(host, manager.Options{
		Scheme: scheme,
		Cache:  cache.Options{ByObject: selections, DefaultTransform: remote.Slim},
		NewCache: func(host *rest.Config, options cache.Options) (cache.Cache, error) {
			objects, err := cache.New(host, options)
			if err != nil {
				return nil, err
			}
			return index.ByOwnerLabels(ctx, objects, virtualcluster.LabelledKinds()...)
		},
		// Otherwise a pass could miss the claim, the port or the key that the pass before it has just made.
		Client:     client.Options{Cache: &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}},
		Controller: controllerconfig.Controller{SkipNameValidation: new(true)},

		LeaderElection:                process.LeaderElect,
		LeaderElectionID:              lease.Name,
		LeaderElectionNamespace:       lease.Namespace,
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        process.ProbeAddress,
		PprofBindAddress:              process.ProfileAddress,
		Metrics:                       metricsserver.Options{BindAddress: process.MetricsAddress},
	})
}
