package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/readiness"
	"github.com/kubenest-io/kubenest/internal/tree/kubelet"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/internal/treecrds"
	"github.com/kubenest-io/kubenest/pkg/apis/kosmos/v1alpha1"
	"github.com/kubenest-io/kubenest/pkg/controller/cluster"
	"github.com/kubenest-io/kubenest/pkg/remote"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get,resourceNames=kube-system
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch,namespace=kosmos-system
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,namespace=kosmos-system
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=kosmos-system

// Run is the manager. It returns when ctx ends, or when it loses its lease.
func Run(ctx context.Context, root *rest.Config, options Options, makeParts Parts) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if options.InstallCRDs {
		if err := treecrds.Install(ctx, root); err != nil {
			return err
		}
	}
	mgr, err := newManager(root, options)
	if err != nil {
		return fmt.Errorf("connect to the root: %w", err)
	}
	var system corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return fmt.Errorf("identify the root: %w", err)
	}
	tree, err := leaf.NewTree(ctx, mgr, string(system.UID), append([]string{options.Namespace}, options.ReservedNamespaces...))
	if err != nil {
		return err
	}
	parts, err := makeParts(ctx, tree, options)
	if err != nil {
		return err
	}
	joined, err := members.NewRegistry(mgr, options.Namespace)
	if err != nil {
		return err
	}
	if options.ClusterController {
		if err := cluster.Setup(ctx, mgr, joined, cluster.Options{TreeOnly: true}); err != nil {
			return err
		}
	}
	work := &sessions{tree: tree, parts: parts}
	if err := errors.Join(
		followClusters(ctx, joined, work),
		kubelet.Setup(tree, kubelet.Options{Address: options.NodeAddress, Port: options.ListenPort, Keys: options.KubeletKeys}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("cache", readiness.CacheSynced(mgr.GetCache())),
	); err != nil {
		return err
	}
	err = mgr.Start(ctx)
	stop()
	if err == nil { // Without the lease there is no time to wait.
		work.wait()
	}
	return err
}

func newManager(root *rest.Config, options Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	given := func(d time.Duration) *time.Duration {
		if d == 0 {
			return nil
		}
		return &d
	}
	return manager.New(root, manager.Options{
		Scheme:     scheme,
		Cache:      cache.Options{DefaultTransform: remote.Slim, SyncPeriod: given(options.SyncPeriod)},
		Controller: config.Controller{SkipNameValidation: new(true)},

		LeaderElection: options.LeaderElect, LeaderElectionReleaseOnCancel: true,
		LeaderElectionID: options.LeaseName, LeaderElectionNamespace: cmp.Or(options.LeaseNamespace, options.Namespace),
		LeaseDuration: given(options.LeaseDuration), RenewDeadline: given(options.RenewDeadline), RetryPeriod: given(options.RetryPeriod),

		HealthProbeBindAddress: options.ProbeAddress,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
	})
}
