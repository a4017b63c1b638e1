package tree

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kubenest-io/kubenest/internal/controller/cluster"
	"github.com/kubenest-io/kubenest/internal/members"
	"github.com/kubenest-io/kubenest/internal/rootmanager"
	"github.com/kubenest-io/kubenest/internal/tree/kubelet"
	"github.com/kubenest-io/kubenest/internal/tree/leaf"
	"github.com/kubenest-io/kubenest/internal/treecrds"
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
	mgr, rootID, err := rootmanager.New(ctx, root, managerOptions(options))
	if err != nil {
		return err
	}
	tree, err := leaf.NewTree(ctx, mgr, rootID, append([]string{options.Namespace}, options.ReservedNamespaces...))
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

func managerOptions(options Options) manager.Options {
	given := func(d time.Duration) *time.Duration {
		if d == 0 {
			return nil
		}
		return &d
	}
	return manager.Options{
		Cache: cache.Options{SyncPeriod: given(options.SyncPeriod)},

		LeaderElection:   options.LeaderElect,
		LeaderElectionID: options.LeaseName, LeaderElectionNamespace: cmp.Or(options.LeaseNamespace, options.Namespace),
		LeaseDuration: given(options.LeaseDuration), RenewDeadline: given(options.RenewDeadline), RetryPeriod: given(options.RetryPeriod),

		HealthProbeBindAddress: options.ProbeAddress,
		Metrics:                metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
	}
}
